// Package hdf5write writes the structures of an HDF5 file, in the forms of HDF5 1.8.
// It uses only the public API.
//
// After the superblock come the elements of all tensors, then the global heap,
// then the objects with their indexes. Each structure follows all that it points to.
package hdf5write

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math/bits"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/tensor"
)

// Object is a group or a dataset. Several links may lead to one, but not in a cycle.
type Object struct {
	Path       string // for errors
	Links      []Link // of a group
	Data       *Data  // of a dataset
	Attributes []Attribute
}

// Link is a name in a group. The name is not empty or ".", and has no slash or NUL.
type Link struct {
	Name   string
	Object *Object
}

// Attribute is a named value of an object. The name passes [CheckAttributeName].
type Attribute struct {
	Name string
	Data *Data
}

// MaxRank is the most axes that HDF5 allows.
const MaxRank = 32

// Data is the elements of a dataset or an attribute. With neither Tensor nor Items, it is a null dataspace.
type Data struct {
	Type   Datatype
	Shape  []int
	Tensor *tensor.Tensor
	Items  iter.Seq2[any, error] // of a variable-length type: strings or vectors
}

// undefined is the address of what does not exist.
const undefined = -1

// writer writes one file. Without dst it only measures the file, and reads no tensor's elements.
type writer struct {
	dst    *codec.Sink
	save   *codec.Sink // for the context and the budget, also while measuring
	offset int64
	err    error            // the first; nothing is written after it
	reads  []*tensor.Tensor // in the order in which they are written

	heap    collection
	items   map[*Data][]byte // the elements of variable-length data, which point into the heap
	objects map[*Object]*placed
	order   []*placed // children first
}

// placed is an object, and what has been written of it.
type placed struct {
	*Object
	links       int // to it
	address     int64
	start, size int64 // of contiguous data
	chunks      *chunked
}

// Write writes the file whose root group is root. What HDF5 cannot hold is an error before the first byte.
func Write(dst *codec.Sink, root *Object, compress bool) error {
	const superblockSize = 48
	measured := &writer{save: dst, offset: superblockSize}
	superblock, err := measured.file(root, false)
	if err != nil {
		return err
	}
	dst.ReadAhead(measured.reads, binary.LittleEndian)
	w := &writer{dst: dst, save: dst, offset: superblockSize}
	if compress {
		return dst.DeferHead(superblockSize, func() ([]byte, error) { return w.file(root, true) })
	}
	dst.Preallocate(measured.offset)
	_, w.err = dst.Write(superblock)
	written, err := w.file(root, false)
	if err == nil && string(written) != string(superblock) {
		return errors.New("the data changed while it was being saved")
	}
	return err
}

// file writes all that follows the superblock, and returns the superblock.
func (w *writer) file(root *Object, compress bool) ([]byte, error) {
	w.items = map[*Data][]byte{}
	w.objects = map[*Object]*placed{}
	w.list(root)
	if compress {
		w.chunkedTensors()
	} else {
		w.each(w.contiguous)
	}
	w.each(w.heapItems)
	w.endCollection()
	w.each(w.object)
	b := append([]byte(hdf5file.Signature), 2, 8, 8, 0)
	return sealed(put(b, 8, 0, undefined, w.offset, w.objects[root].address)), w.err
}

func (w *writer) list(o *Object) {
	if w.objects[o] == nil {
		for _, link := range o.Links {
			w.list(link.Object)
		}
		w.objects[o] = &placed{Object: o, start: undefined}
		w.order = append(w.order, w.objects[o])
	}
	w.objects[o].links++
}

// each calls write for each object, until there is an error.
func (w *writer) each(write func(*placed)) {
	for _, o := range w.order {
		if w.fail(w.save.Context().Err()) {
			return
		}
		write(o)
		w.err = codec.AtKey(w.err, o.Path)
	}
}

// fail records err, and reports whether there has been any error.
func (w *writer) fail(err error) bool {
	w.err = cmp.Or(w.err, err)
	return w.err != nil
}

// reserve counts memory that both passes allocate.
func (w *writer) reserve(bytes int64) {
	if w.dst == nil {
		w.fail(w.save.Budget().Reserve(bytes))
	}
}

// write returns the address of b.
func (w *writer) write(b []byte) int64 {
	if w.dst != nil && w.err == nil {
		_, w.err = w.dst.Write(b)
	}
	w.offset += int64(len(b))
	return w.offset - int64(len(b))
}

// contiguous writes the elements of a tensor, aligned so that a mapped file can be viewed.
func (w *writer) contiguous(o *placed) {
	const alignment = 16
	if o.Data == nil || o.Data.Tensor == nil || o.Data.Tensor.Len() == 0 {
		return
	}
	w.write(make([]byte, -w.offset&(alignment-1)))
	o.start, o.size = w.offset, sizeOf(o.Data.Tensor)
	w.offset += o.size
	w.stream(w.dst, o.Data.Tensor)
}

func (w *writer) stream(to io.Writer, t *tensor.Tensor) {
	if w.dst == nil {
		w.reads = append(w.reads, t)
	} else if w.err == nil {
		w.fail(w.dst.WriteTensor(to, t, binary.LittleEndian))
	}
}

func sizeOf(t *tensor.Tensor) int64 { return t.Len() * int64(t.DType().Size()) }

// put appends each number in size bytes, little-endian.
func put[T int | int64](b []byte, size int, numbers ...T) []byte {
	for _, n := range numbers {
		for i := range size {
			b = append(b, byte(int64(n)>>(8*i)))
		}
	}
	return b
}

// bytesFor returns the size of a field that holds numbers up to most.
func bytesFor(most int64) int { return max(1, (bits.Len64(uint64(most))+7)/8) }

// sealed appends b's checksum.
func sealed(b []byte) []byte { return binary.LittleEndian.AppendUint32(b, hdf5file.Checksum(b)) }

// padded appends zeros to b, up to size bytes.
func padded(b []byte, size int) []byte { return append(b, make([]byte, size-len(b))...) }
