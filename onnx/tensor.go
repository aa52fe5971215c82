package onnx

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// tensorProto is a TensorProto without its data.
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
func (d *decoder) tensor(message field) (name string, value any) {
	p := tensorProto{message: message}
	for f := range d.fields(message) {
		switch f.number {
		case tensorName:
			p.name = d.text(f)
		case tensorDims:
			p.dims = d.appendDims(p.dims, f)
		case tensorDataType:
			p.dataType = d.integer(f)
		case tensorSegment:
			p.isSegment = true
		case tensorRawData:
			p.raw = f
			d.expect(f, protowire.BytesType)
		case tensorFloatData, tensorInt32Data, tensorStringData, tensorInt64Data, tensorDoubleData, tensorUint64Data:
			p.lastList = f
			p.listFields++
		case tensorDataLocation:
			p.location = d.integer(f)
		case tensorExternalData:
			p.external.set(d.pair(f))
		}
	}
	return p.name, d.valueOf(&p)
}

func (d *decoder) valueOf(p *tensorProto) any {
	const locationExternal = 1
	shape, count := d.shapeOf(p.dims)
	if p.dataType <= 0 {
		d.damaged("the tensor has no data type")
	}
	switch {
	case d.err != nil:
		return nil
	case p.dataType >= int64(len(elements)):
		return d.unreadable(p, tensor.Bits8, shape, codec.Errorf(errors.ErrUnsupported, "the data type %d is not known", p.dataType))
	}
	e := elements[p.dataType]
	items := list{message: p.message, field: e.list, element: e}
	if e.dtype == "" {
		return d.readList(items, shape, count)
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
		return d.externalTensor(p.external, layout, size)
	case p.raw.size() > 0:
	case p.listFields == 0 && count > 0: // as in a model that was stripped of its weights
		return d.unreadable(p, e.dtype, shape, codec.Errorf(codec.ErrDamaged, "the model has no data for this tensor"))
	case p.listFields == 1 && p.lastList.number == e.list && p.lastList.kind == protowire.BytesType && kind != protowire.VarintType:
		stored = p.lastList // packed floats are the same bytes as raw data
	default:
		return d.readList(items, shape, count)
	}
	if stored.size() != size {
		d.damaged("%s of shape %v needs %d bytes, but has %d", e.dtype, shape, size, stored.size())
	}
	layout.Offset = stored.start
	return d.made(d.src.TensorAt(layout))
}

func (d *decoder) unreadable(p *tensorProto, dtype tensor.DType, shape []int, why error) any {
	return d.made(d.src.Unreadable(dtype, shape, codec.AtKey(why, p.name)))
}

func (d *decoder) appendDims(dims []int64, f field) []int64 {
	d.numbers(f, protowire.VarintType, func(dim uint64) {
		dims = append(dims, int64(dim))
		d.check(d.budget.CheckRank(len(dims)))
	})
	return dims
}

// maxElements leaves room to count the bits of the widest elements.
const maxElements = math.MaxInt64 / 256

// shapeOf checks dims, and returns them with their product.
func (d *decoder) shapeOf(dims []int64) (shape []int, count int64) {
	shape = make([]int, len(dims))
	count = 1
	for i, dim := range dims {
		switch {
		case dim < 0:
			d.damaged("the shape %v has a negative dimension", dims)
		case dim > math.MaxInt:
			d.check(codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", dim))
		case dim > 0 && count > maxElements/dim:
			d.damaged("the shape %v has more elements than any file", dims)
		}
		shape[i] = int(dim)
		count *= dim
	}
	return shape, count
}

// bytes returns the size of count elements as raw data.
func (e element) bytes(count int64) int64 { return (count*int64(e.bits) + 7) / 8 }
