package matfile

import (
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/tensor"
)

// reader reads the elements of a variable. Its offsets count in the file or,
// for a compressed variable, in the inflated bytes.
type reader struct {
	*decoder
	*variable
	at, end int64

	window   []byte // the buffered bytes
	windowAt int64
	inflated *storage.Storage // all of a compressed variable, once that is needed

	// overstated counts bytes that tags claim and the file lacks. GNU Octave
	// adds 4 for each char matrix that fits a small element.
	overstated int64

	matrices int
	blank    *tensor.Tensor
	errPath  []string // the keys down to an error, innermost first
}

// element says where a data element's bytes lie.
type element struct {
	typ          elementType
	offset, size int64
}

// need checks that the variable has n bytes at offset.
func (r *reader) need(offset, n int64) error {
	switch left := max(0, r.end-offset); {
	case n <= left:
		return nil
	case r.compressed == 0 && r.end == r.file.Size():
		return fault.Truncated("%d bytes are needed at byte %d, but only %d are left", n, offset, left)
	default:
		return fault.Damaged("%d bytes are needed, but the variable has only %d left", n, left)
	}
}

// bytes returns n bytes at offset, which are valid until the next call.
func (r *reader) bytes(offset, n int64) ([]byte, error) {
	if err := r.need(offset, n); err != nil || n == 0 {
		return nil, err
	}
	if offset < r.windowAt || offset+n > r.windowAt+int64(len(r.window)) {
		if err := r.fetch(offset, n); err != nil {
			return nil, err
		}
	}
	return r.window[offset-r.windowAt:][:n], nil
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
	if typ := elementType(r.uint32(head)); typ != miMatrix {
		return fault.Damaged("expected a compressed variable, found an element of type %d", typ)
	}
	r.at, r.end = tagSize, min(maxSize, tagSize+int64(r.uint32(head[4:])))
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
func (r *reader) tag() (element, error) {
	b, err := r.bytes(r.at, tagSize)
	if err != nil {
		return element{}, err
	}
	r.at += tagSize
	first := r.uint32(b)
	small := int64(first >> 16)
	switch {
	case small == 0:
		return element{elementType(first), r.at, int64(r.uint32(b[4:]))}, nil
	case small > 4:
		return element{}, fault.Damaged("a small element claims %d bytes, but has room for 4", small)
	}
	return element{elementType(first & 0xffff), r.at - 4, small}, nil
}

// next steps over an element that is not a matrix.
func (r *reader) next() (element, error) {
	e, err := r.tag()
	if err != nil {
		return e, err
	}
	if e.offset == r.at {
		r.at += e.size + padding(e.size)
	}
	return e, r.need(e.offset, e.size)
}

// field returns the bytes of the next element, which must have one of the types.
func (r *reader) field(what string, types ...elementType) ([]byte, error) {
	e, err := r.next()
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		if e.typ == t {
			return r.bytes(e.offset, e.size)
		}
	}
	return nil, fault.Damaged("expected %s, found an element of type %d", what, e.typ)
}

// keep returns a finished array as a tensor, and records it for the load to read.
func (r *reader) keep(a *array.Array, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	r.arrays = append(r.arrays, a)
	const overhead = 512 // an array and its storage take more memory than a small matrix does in the file
	return (*tensor.Tensor)(a), r.scope.Reserve(overhead)
}
