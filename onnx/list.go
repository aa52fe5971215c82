package onnx

import (
	"encoding/binary"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"google.golang.org/protobuf/encoding/protowire"
)

// list is a repeated field that holds a tensor's elements. It can only be read from its start.
type list struct {
	message field
	field   protowire.Number
	element element
}

// count returns the number of items in l.
func (d *decoder) count(l list) (n int64) {
	kind, _ := l.element.item()
	for f := range d.fields(l.message) {
		switch {
		case f.number != l.field:
		case l.element.dtype == "":
			n++
		default:
			d.numbers(f, kind, func(uint64) { n++ })
		}
	}
	return n
}

func (d *decoder) expectItems(shape []int, want, got int64) bool {
	if got != want {
		d.damaged("the shape %v needs a list of %d items, but has %d", shape, want, got)
	}
	return d.err == nil
}

// readList reads l into memory. The shape and its count of elements are from shapeOf.
func (d *decoder) readList(l list, shape []int, count int64) any {
	e := l.element
	kind, itemSize := e.item()
	want := e.bytes(count) / int64(itemSize)
	if want > l.message.size() { // an item takes at least a byte
		d.damaged("the shape %v needs %d items, which %d bytes cannot hold", shape, want, l.message.size())
	}
	if e.dtype == "" {
		return d.readStrings(l, shape, count)
	}
	size := count * int64(e.dtype.Size())
	if !d.check(d.budget.Reserve(size)) || !d.check(d.budget.CountTensor(len(shape))) {
		return nil
	}
	data := make([]byte, size)
	var got int64
	put := func(item uint64) {
		if got < want {
			d.check(e.put(data, got, item))
		}
		got++
	}
	for f := range d.fields(l.message) {
		if f.number == l.field {
			d.numbers(f, kind, put)
		}
	}
	d.expectItems(shape, want, got)
	return d.made(tensor.FromBytes(e.dtype, data, shape...))
}

// put stores the ith item of a list in a tensor's bytes.
func (e element) put(data []byte, i int64, item uint64) error {
	if e.list == tensorInt32Data {
		item = uint64(int32(item))
	}
	_, size := e.item()
	// Writers differ on whether a bit pattern is signed, so both are taken.
	if size < 8 && item>>(8*size) != 0 && int64(item)>>(8*size-1) != -1 {
		return codec.Errorf(codec.ErrDamaged, "item %d of the list is %d, which does not fit in %d bits", i, int64(item), 8*size)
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
func (d *decoder) readStrings(l list, shape []int, count int64) any {
	var items []any
	for f := range d.fields(l.message) {
		if f.number == l.field && d.check(d.budget.CountValues(1)) {
			items = append(items, d.text(f))
		}
	}
	if !d.expectItems(shape, count, int64(len(items))) || count == 0 {
		return new(nested.List)
	}
	for axis := len(shape) - 1; axis >= 0; axis-- {
		length := shape[axis]
		if !d.check(d.budget.CountValues(int64(len(items) / length))) {
			return nil
		}
		rows := make([]any, len(items)/length)
		for i := range rows {
			rows[i] = &nested.List{Items: items[i*length:][:length:length]}
		}
		items = rows
	}
	return items[0]
}
