package onnx

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// list is a repeated field that holds a tensor's elements. It can only be read from its start.
type list struct {
	message field
	field   protowire.Number
	element element
}

// each calls visit for each field that has some of l's items.
func (d *decoder) each(l list, visit func(field) error) error {
	return d.fields(l.message, func(f field) error {
		if f.number != l.field {
			return nil
		}
		return visit(f)
	})
}

// count returns the number of items in l.
func (d *decoder) count(l list) (n int64, err error) {
	kind, _ := l.element.item()
	err = d.each(l, func(f field) error {
		if l.element.dtype == "" {
			n++
			return nil
		}
		return d.numbers(f, kind, func(uint64) error {
			n++
			return nil
		})
	})
	return n, err
}

// readList reads l into memory. The shape has been through shapeOf.
func (d *decoder) readList(l list, shape []int) (any, error) {
	e := l.element
	count := int64(1)
	for _, dim := range shape {
		count *= int64(dim)
	}
	kind, itemSize := e.item()
	want := e.bytes(count) / int64(itemSize)
	if want > l.message.size() { // an item takes at least a byte
		return nil, damaged("the shape %v needs %d items, which %d bytes cannot hold", shape, want, l.message.size())
	}
	if e.dtype == "" {
		return d.readStrings(l, shape, count)
	}
	size := count * int64(e.dtype.Size())
	const tensorBytes, axisBytes = 640, 16 // the source counts only the tensors that it makes
	if err := d.budget.Reserve(size + tensorBytes + axisBytes*int64(len(shape))); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	var got int64
	err := d.each(l, func(f field) error {
		return d.numbers(f, kind, func(item uint64) error {
			got++
			if got > want {
				return nil
			}
			return e.put(data, got-1, item)
		})
	})
	if err != nil {
		return nil, err
	}
	if got != want {
		return nil, wrongCount(shape, want, got)
	}
	return tensor.FromBytes(e.dtype, data, shape...)
}

func wrongCount(shape []int, want, got int64) error {
	return damaged("the shape %v needs a list of %d items, but has %d", shape, want, got)
}

// put stores the ith item of a list in a tensor's bytes.
func (e element) put(data []byte, i int64, item uint64) error {
	if e.list == tensorInt32Data {
		item = uint64(int32(item))
	}
	_, size := e.item()
	// Writers differ on whether a bit pattern is signed, so both are taken.
	if size < 8 && item>>(8*size) != 0 && int64(item)>>(8*size-1) != -1 {
		return damaged("item %d of the list is %d, which does not fit in %d bits", i, int64(item), 8*size)
	}
	if e.dtype == tensor.Bool {
		item = min(item, 1)
	}
	if e.bits < 8 {
		e.unpack(data[i*int64(8/e.bits):], byte(item))
		return nil
	}
	var bytes [8]byte
	binary.LittleEndian.PutUint64(bytes[:], item)
	copy(data[i*int64(size):], bytes[:size])
	return nil
}

// unpack gives each element in packed a byte of its own, low bits first.
func (e element) unpack(dst []byte, packed byte) {
	spare := 8 - e.bits
	for i := range min(8/e.bits, len(dst)) {
		high := packed << (spare - i*e.bits)
		if e.dtype == tensor.Int8 {
			dst[i] = byte(int8(high) >> spare)
		} else {
			dst[i] = high >> spare
		}
	}
}

// readStrings returns a string, or lists of them that nest as the shape says.
func (d *decoder) readStrings(l list, shape []int, count int64) (any, error) {
	var items []any
	err := d.each(l, func(f field) error {
		if err := d.budget.CountValues(1); err != nil {
			return err
		}
		text, err := d.text(f)
		items = append(items, text)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case int64(len(items)) != count:
		return nil, wrongCount(shape, count, int64(len(items)))
	case count == 0:
		return new(nested.List), nil
	}
	for axis := len(shape) - 1; axis >= 0; axis-- {
		length := shape[axis]
		if err := d.budget.CountValues(int64(len(items) / length)); err != nil {
			return nil, err
		}
		rows := make([]any, len(items)/length)
		for i := range rows {
			rows[i] = &nested.List{Items: items[i*length:][:length:length]}
		}
		items = rows
	}
	return items[0], nil
}

// zeroOf returns the scalar that protobuf gives a field that is absent.
func zeroOf(e element) (any, error) {
	if e.dtype == "" {
		return "", nil
	}
	return tensor.FromBytes(e.dtype, make([]byte, e.dtype.Size()))
}
