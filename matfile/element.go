package matfile

import (
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// reader reads the elements of a variable. Its offsets count in the file or, for a compressed
// variable, in the inflated bytes. It keeps its first error, after which reads give zero values.
type reader struct {
	*decoder
	*variable
	walk.Failure
	at, end int64

	window   []byte // the buffered bytes
	windowAt int64
	inflated *storage.Storage // all of a compressed variable, once that is needed

	// overstated counts bytes that tags claim and the file lacks. GNU Octave
	// adds 4 for each char matrix that fits a small element.
	overstated int64

	matrices int64
	blank    *tensor.Tensor
}

// element says where a data element's bytes lie.
type element struct {
	typ          elementType
	offset, size int64
}

// need checks that the variable has n bytes at offset, and reports whether reading can go on.
func (r *reader) need(offset, n int64) bool {
	switch left := max(0, r.end-offset); {
	case n <= left:
	case r.compressed == 0 && r.end == r.file.Size():
		r.Fail(fault.Truncated("%d bytes are needed at byte %d, but only %d are left", n, offset, left))
	default:
		r.damaged("%d bytes are needed, but the variable has only %d left", n, left)
	}
	return !r.Failed()
}

func (r *reader) damaged(format string, args ...any) { r.Fail(fault.Damaged(format, args...)) }

// bytes returns n bytes at offset, which are valid until the next call, or nil.
func (r *reader) bytes(offset, n int64) []byte {
	if !r.need(offset, n) || n == 0 {
		return nil
	}
	if (offset < r.windowAt || offset+n > r.windowAt+int64(len(r.window))) && r.Fail(r.fetch(offset, n)) {
		return nil
	}
	return r.window[offset-r.windowAt:][:n]
}

const minReadAhead = 4 << 10

// fetch moves the window to n bytes at offset.
func (r *reader) fetch(offset, n int64) error {
	if r.compressed > 0 {
		return r.inflate()
	}
	ahead := min(max(r.scope.MaxGap, minReadAhead), storage.MaxWindow, r.file.Size()-offset)
	n = max(n, ahead)
	if n > int64(cap(r.window)) {
		if err := r.scope.Reserve(n); err != nil {
			return err
		}
		r.window = make([]byte, n)
	}
	r.window = r.window[:n]
	r.windowAt = offset
	return r.file.Fill(r.window, offset)
}

// zlib returns a storage of size bytes, inflated from the first stored bytes of the variable's stream.
func (r *reader) zlib(stored, size int64) (*storage.Storage, error) {
	return r.file.Member(storage.Member{Name: r.name, Offset: r.offset + tagSize, Stored: stored, Size: size, Method: storage.Zlib})
}

// A matrix's header nearly always lies in its first peekSize bytes, and those
// in the first peekStored of the stream. Given more, inflate would fetch 64 KiB.
const (
	peekSize   = 256
	peekStored = 1 << 10
)

// peek inflates the start of a compressed variable, and reads its tag.
func (r *reader) peek(stored, maxSize int64) error {
	// The true size is in the tag, not yet read. Claiming one byte more than is
	// read avoids the checks at the end of the stream.
	start, err := r.zlib(stored, peekSize+1)
	if err != nil {
		return err
	}
	stream, err := start.NewReader()
	if err != nil {
		return err
	}
	defer stream.Close()
	head := make([]byte, peekSize)
	if _, err := io.ReadFull(stream, head[:tagSize]); err != nil {
		return err
	}
	if typ := elementType(r.Uint32(head)); typ != miMatrix {
		return fault.Damaged("expected a compressed variable, found an element of type %d", typ)
	}
	r.at, r.end = tagSize, min(maxSize, tagSize+int64(r.Uint32(head[4:])))
	r.window = head[:min(peekSize, r.end)]
	if _, err := io.ReadFull(stream, r.window[tagSize:]); err != nil {
		return err
	}
	_, err = r.zlib(r.compressed, r.end) // checks that the size is possible
	return err
}

// measure returns the inflated size of a compressed variable, if its stream is
// valid and shorter than its tag says.
func (r *reader) measure() (size int64, whole bool) {
	if r.scope.Limits.CheckExpansion(r.end, r.compressed) != nil {
		return 0, false
	}
	stream, err := zlib.NewReader(io.NewSectionReader(r.file, r.offset+tagSize, r.compressed))
	if err != nil {
		return 0, false
	}
	size, err = io.Copy(io.Discard, io.LimitReader(stream, r.end))
	return size, err == nil && tagSize < size && size < r.end
}

// inflate brings all of a compressed variable into memory.
func (r *reader) inflate() error {
	if r.compressed == 0 || r.inflated != nil {
		return nil
	}
	whole, err := r.zlib(r.compressed, r.end)
	if err != nil {
		return err
	}
	r.window, err = array.Contents(whole)
	if err != nil {
		return err
	}
	r.inflated = storage.InMemory(r.window, r.scope)
	return nil
}

// section returns n bytes at offset, without reading them.
func (r *reader) section(offset, n int64) (*storage.Storage, error) {
	switch {
	case r.compressed == 0:
		return r.file.Member(storage.Member{Name: r.name, Offset: offset, Stored: n, Size: n})
	case r.inflated != nil:
		return r.inflated.Section(offset, n)
	}
	whole, err := r.zlib(r.compressed, r.end)
	if err != nil {
		return nil, err
	}
	return whole.Section(offset, n)
}

// tag reads a tag and stops after it. The size is not checked.
func (r *reader) tag() element {
	b := r.bytes(r.at, tagSize)
	if b == nil {
		return element{}
	}
	r.at += tagSize
	first := r.Uint32(b)
	small := int64(first >> 16)
	switch {
	case small == 0:
		return element{elementType(first), r.at, int64(r.Uint32(b[4:]))}
	case small > 4:
		r.damaged("a small element claims %d bytes, but has room for 4", small)
		return element{}
	}
	return element{elementType(first & 0xffff), r.at - 4, small}
}

// next steps over an element that is not a matrix.
func (r *reader) next() element {
	e := r.tag()
	if e.offset == r.at {
		r.at += e.size + padding(e.size)
	}
	r.need(e.offset, e.size)
	return e
}

// field returns the bytes of the next element, which must have one of the types.
func (r *reader) field(what string, types ...elementType) []byte {
	e := r.next()
	if !slices.Contains(types, e.typ) {
		r.damaged("expected %s, found an element of type %d", what, e.typ)
	}
	return r.bytes(e.offset, e.size)
}

// keep returns a finished array as a tensor, and records it for the load to read.
func (r *reader) keep(a *array.Array) *tensor.Tensor {
	if !r.Fail(r.scope.Reserve(budget.Tensor)) { // far more than a small matrix takes in the file
		r.arrays = append(r.arrays, a)
	}
	return (*tensor.Tensor)(a)
}

// array records err, and returns a.
func (r *reader) array(a *array.Array, err error) *array.Array {
	r.Fail(err)
	return a
}
