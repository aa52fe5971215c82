package onnx

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// tensorProto is a TensorProto, less its data.
type tensorProto struct {
	message   field
	name      string
	dims      []int64
	dataType  int64
	isSegment bool

	raw        field // its number is 0 if there is none
	lastList   field
	listFields int

	location int64 // TensorProto.DataLocation
	external externalData
}

// tensor reads a TensorProto. The value is a tensor, or strings.
func (d *decoder) tensor(message field) (name string, value any, err error) {
	p := tensorProto{message: message}
	if err := d.fields(message, func(f field) error { return d.tensorField(&p, f) }); err != nil {
		return p.name, nil, err
	}
	value, err = d.valueOf(&p)
	return p.name, value, err
}

func (d *decoder) tensorField(p *tensorProto, f field) (err error) {
	switch f.number {
	case tensorName:
		p.name, err = d.text(f)
	case tensorDims:
		p.dims, err = d.appendDims(p.dims, f)
	case tensorDataType:
		p.dataType, err = f.integer()
	case tensorSegment:
		p.isSegment = true
	case tensorRawData:
		p.raw = f
		err = f.expect(protowire.BytesType)
	case tensorFloatData, tensorInt32Data, tensorStringData, tensorInt64Data, tensorDoubleData, tensorUint64Data:
		p.lastList = f
		p.listFields++
	case tensorDataLocation:
		p.location, err = f.integer()
	case tensorExternalData:
		var key, value string
		key, value, err = d.pair(f)
		p.external.set(key, value)
	}
	return err
}

func (d *decoder) valueOf(p *tensorProto) (any, error) {
	const locationExternal = 1
	shape, count, err := shapeOf(p.dims)
	switch {
	case err != nil:
		return nil, err
	case p.dataType <= 0:
		return nil, damaged("the tensor has no data type")
	case p.dataType >= int64(len(elements)):
		return d.unreadable(p, tensor.Bits8, shape, codec.Errorf(errors.ErrUnsupported, "the data type %d is not known", p.dataType))
	}
	e := elements[p.dataType]
	items := list{message: p.message, field: e.list, element: e}
	if e.dtype == "" {
		return d.readList(items, shape)
	}
	layout := codec.Layout{DType: e.dtype, Shape: shape, Name: p.name}
	if e.bits < 8 {
		layout.Bits = e.bits
	}
	size := e.bytes(count)
	kind, _ := e.item()
	stored := p.raw
	switch {
	case p.isSegment:
		return d.unreadable(p, e.dtype, shape, codec.Errorf(errors.ErrUnsupported, "the tensor is stored in segments"))
	case p.location == locationExternal:
		return d.external.tensor(d.src, p.external, layout, size)
	case p.raw.size() > 0:
	case p.listFields == 0 && count > 0: // as in a model that was stripped of its weights
		return d.unreadable(p, e.dtype, shape, damaged("the model has no data for this tensor"))
	case p.listFields == 1 && p.lastList.number == e.list && p.lastList.kind == protowire.BytesType && kind != protowire.VarintType:
		stored = p.lastList // packed floats are the same bytes as raw data
	default:
		return d.readList(items, shape)
	}
	if stored.size() != size {
		return nil, damaged("%s of shape %v needs %d bytes, but has %d", e.dtype, shape, size, stored.size())
	}
	layout.Offset = stored.start
	return d.src.TensorAt(layout)
}

func (d *decoder) unreadable(p *tensorProto, dtype tensor.DType, shape []int, why error) (any, error) {
	return d.src.Unreadable(dtype, shape, codec.AtKey(why, p.name))
}

func (d *decoder) appendDims(dims []int64, f field) ([]int64, error) {
	err := d.numbers(f, protowire.VarintType, func(dim uint64) error {
		dims = append(dims, int64(dim))
		return d.budget.CheckRank(len(dims))
	})
	return dims, err
}

// maxElements leaves room to count the bits of the widest elements.
const maxElements = math.MaxInt64 / 256

// shapeOf checks dims, and returns them with their product.
func shapeOf(dims []int64) (shape []int, count int64, err error) {
	shape = make([]int, len(dims))
	count = 1
	for i, dim := range dims {
		switch {
		case dim < 0:
			return nil, 0, damaged("the shape %v has a negative dimension", dims)
		case dim > math.MaxInt:
			return nil, 0, codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", dim)
		case dim > 0 && count > maxElements/dim:
			return nil, 0, damaged("the shape %v has more elements than any file", dims)
		}
		shape[i] = int(dim)
		count *= dim
	}
	return shape, count, nil
}

// bytes returns the size of count elements as raw data.
func (e element) bytes(count int64) int64 { return (count*int64(e.bits) + 7) / 8 }
