package hdf5write

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/tensorio/tensorio/tensor"
)

// collection is the part of the global heap that is being filled. Nothing else is written meanwhile.
type collection struct {
	objects bytes.Buffer
	count   int
}

const (
	heapHeader    = 16 // of a collection, and of each object
	minCollection = 4 << 10
	maxCollection = 64 << 10 // but for its last object; HDF5 reads a collection whole
)

// heapItems puts the variable-length items of o and its attributes in the global heap.
func (w *writer) heapItems(o *placed) {
	w.addItems(o.Data)
	for _, a := range o.Attributes {
		if w.err != nil {
			return
		}
		w.addItems(a.Data)
		if w.err != nil {
			w.err = fmt.Errorf("the attribute %.200q: %w", a.Name, w.err)
		}
	}
}

func (w *writer) addItems(d *Data) {
	if d == nil || d.Items == nil {
		return
	}
	var elements []byte
	for item, err := range d.Items {
		w.reserve(2 * itemSize)
		if w.fail(err) {
			return
		}
		elements = put(elements, 4, w.addItem(item))
		elements = put(put(elements, 8, w.offset), 4, w.heap.count)
		if w.heap.objects.Len() >= maxCollection {
			w.endCollection()
			w.fail(w.save.Context().Err())
		}
	}
	w.items[d] = elements
}

// addItem returns the length of the item.
func (w *writer) addItem(item any) (length int64) {
	objects := &w.heap.objects
	w.heap.count++
	start := func(size int64) {
		if size > int64(objects.Available()) {
			w.reserve(2 * size)
		}
		objects.Write(put(objects.AvailableBuffer(), 8, int64(w.heap.count), size))
	}
	switch item := item.(type) {
	case string:
		length = int64(len(item))
		if strings.Contains(item, "\x00") || length > math.MaxUint32 {
			w.fail(refuse("an HDF5 string cannot hold a NUL, nor 4 GiB, as %.60q does; save it as a []byte", item))
		}
		if start(length); w.err == nil {
			objects.WriteString(item)
		}
	case *tensor.Tensor:
		length = item.Len()
		start(sizeOf(item))
		w.stream(objects, item)
		if w.dst == nil && w.err == nil {
			objects.Write(make([]byte, sizeOf(item)))
		}
	}
	objects.Write(make([]byte, -objects.Len()&7))
	return length
}

func (w *writer) endCollection() {
	if w.heap.count == 0 {
		return
	}
	used := heapHeader + w.heap.objects.Len()
	free := max(minCollection-used, heapHeader)
	w.write(put([]byte("GCOL\x01\x00\x00\x00"), 8, used+free))
	w.write(w.heap.objects.Bytes())
	w.write(padded(put(nil, 8, 0, free), free)) // object 0 is the free space
	w.heap.objects.Reset()
	w.heap.count = 0
}
