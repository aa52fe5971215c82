package netcdf

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// The tags of the header's lists.
const (
	dimensionTag = 10
	variableTag  = 11
	attributeTag = 12
)

// dtypes has the types by their numbers, which start at 1. Those after float64 are only in format 5.
var dtypes = [...]tensor.DType{
	tensor.Int8, "S1", tensor.Int16, tensor.Int32, tensor.Float32, tensor.Float64,
	tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Int64, tensor.Uint64,
}

type header struct {
	records    int // -1 if the file was streamed
	recordSize int64
	dimensions []dimension
	attributes *nested.Dict
	variables  []*variable
}

// dimension has the length 0 if it counts the records.
type dimension struct {
	name   string
	length int
}

type variable struct {
	codec.Node
	dtype      tensor.DType
	offset     int64
	hasRecords bool
}

// parser reads a header. After an error it gives zeros.
type parser struct {
	src         *codec.Source
	r           io.Reader
	at, size    int64
	countWidth  int64
	offsetWidth int64
	err         error
}

func readHeader(src *codec.Source) (*header, error) {
	file, err := src.Section()
	if err != nil {
		return nil, err
	}
	p := parser{src: src, r: bufio.NewReaderSize(file, 64<<10), size: file.Size(), countWidth: 4, offsetWidth: 8}
	switch versionOf(p.take(4)) {
	case 0:
		return nil, cmp.Or(p.err, codec.Errorf(codec.ErrUnknownFormat, "the file does not start as classic NetCDF does; for NetCDF-4, use package hdf5 or registry"))
	case 1:
		p.offsetWidth = 4
	case 5:
		p.countWidth = 8
	}
	h := &header{records: -1}
	if records := p.number(p.countWidth); records != math.MaxUint64>>(64-8*p.countWidth) {
		h.records = p.toInt(records)
	}
	p.list(dimensionTag, func() { h.dimensions = append(h.dimensions, dimension{p.name(), p.count()}) })
	h.attributes = p.attributes(map[string]any{})
	p.list(variableTag, func() { h.variables = append(h.variables, p.variable(h.dimensions)) })
	if p.err != nil {
		return nil, p.err
	}
	h.measureRecords(p.size)
	return h, nil
}

func (p *parser) check(err error) bool {
	if p.err == nil && err != nil {
		p.err = &codec.Error{Offset: p.at, Err: err}
	}
	return p.err == nil
}

// take returns the next n bytes, and skips their padding.
func (p *parser) take(n int64) []byte {
	if padded(n) > p.size-p.at {
		p.check(codec.Errorf(codec.ErrTruncated, "the file ends in its header"))
	}
	if !p.check(p.src.Budget().CheckHeader(p.at+n)) || !p.check(p.src.Budget().Reserve(n)) {
		return nil
	}
	b := make([]byte, padded(n))
	_, err := io.ReadFull(p.r, b)
	p.check(err)
	p.at += padded(n)
	return b[:n]
}

func (p *parser) number(width int64) (n uint64) {
	for _, b := range p.take(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (p *parser) toInt(n uint64) int {
	if n > min(math.MaxInt, math.MaxInt64>>4) {
		p.check(damaged("a count of %d is too large", n))
		return 0
	}
	return int(n)
}

func (p *parser) count() int { return p.toInt(p.number(p.countWidth)) }

func (p *parser) name() string { return string(bytes.TrimRight(p.take(int64(p.count())), "\x00")) }

func (p *parser) dtype() tensor.DType {
	number := p.number(4)
	if number < 1 || number > uint64(len(dtypes)) {
		p.check(damaged("there is no type %d", number))
		return tensor.Int8
	}
	return dtypes[number-1]
}

// list calls item for each item. An empty list may have no tag.
func (p *parser) list(tag uint64, item func()) {
	const itemCost = 256
	found, count := p.number(4), p.count()
	if found != tag && (found != 0 || count != 0) {
		p.check(damaged("a list has the tag %d, and not %d", found, tag))
	}
	budget := p.src.Budget()
	for i := 0; i < count && p.check(cmp.Or(budget.CheckMembers(int64(i)), budget.CountValues(1), budget.Reserve(itemCost), p.src.Context().Err())); i++ {
		item()
	}
}

func (p *parser) attributes(exact map[string]any) *nested.Dict {
	attributes := new(nested.Dict)
	p.list(attributeTag, func() {
		name, d := p.name(), p.dtype()
		value := p.value(d, p.take(int64(p.count())*int64(d.Size())))
		if x, ok := value.(float64); ok && d == tensor.Float32 {
			exact[name] = float32(x)
		}
		attributes.Set(name, value)
	})
	return attributes
}

// value returns an attribute's text, its one number, or else a vector.
func (p *parser) value(d tensor.DType, data []byte) any {
	if d.Kind() == tensor.KindBytes {
		return string(bytes.TrimRight(data, "\x00"))
	}
	for element := range slices.Chunk(data, d.Size()) {
		slices.Reverse(element)
	}
	t, err := tensor.FromBytes(d, data, len(data)/d.Size())
	switch {
	case !p.check(cmp.Or(err, p.src.Budget().CountTensor(1))):
		return nil
	case t.Len() != 1 || d == tensor.Uint64 && binary.LittleEndian.Uint64(data) > math.MaxInt64:
		return t
	case d.Kind() == tensor.KindFloat:
		return only[float64](t)
	}
	return only[int64](t)
}

func only[T tensor.Element](t *tensor.Tensor) T {
	values, _ := tensor.Values[T](t) // it is in memory, and T holds it
	return values[0]
}

func (p *parser) variable(dimensions []dimension) *variable {
	v := &variable{Node: codec.Node{Path: p.name(), Exact: map[string]any{}}}
	names := nested.NewList()
	for k, rank := 0, p.count(); k < rank && p.check(p.src.Budget().CheckRank(rank)); k++ {
		number := p.count()
		if number >= len(dimensions) || k > 0 && dimensions[number].length == 0 {
			p.check(codec.AtKey(damaged("its axis %d cannot be the dimension %d", k, number), v.Path))
			break
		}
		v.hasRecords = v.hasRecords || dimensions[number].length == 0
		v.Shape = append(v.Shape, dimensions[number].length)
		names.Items = append(names.Items, dimensions[number].name)
	}
	v.Attributes = p.attributes(v.Exact)
	v.Attributes.Set("_ARRAY_DIMENSIONS", names)
	v.dtype = p.dtype()
	p.number(p.countWidth) // the size, which is wrong for a large variable
	v.offset = int64(min(p.number(p.offsetWidth), math.MaxInt64))
	return v
}
