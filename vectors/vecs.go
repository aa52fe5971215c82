package vectors

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// decodeVecs reads rows that each start with their length. It takes the shape from the
// first row and the file's size, and leaves the other lengths to the reads.
func decodeVecs(src *codec.Source, d tensor.DType) (any, error) {
	first, rest, err := readCounts(src, 0, 1, binary.LittleEndian)
	if err != nil {
		return nil, err
	}
	length := first[0]
	if length == 0 {
		return nil, codec.Errorf(codec.ErrDamaged, "the first row has the length 0")
	}
	size := countSize + rest
	stride := countSize + dataSize(d, first)
	if size%stride != 0 {
		return nil, codec.Errorf(codec.ErrTruncated, "truncated, or the rows differ in length: the first has %d values in %d bytes, "+
			"and the file's %d bytes are not a multiple of that", length, stride, size)
	}
	if max(stride, size/stride) > math.MaxInt {
		return nil, codec.Errorf(codec.ErrLimit, "%d rows of %d bytes are too many for this machine's int", size/stride, stride)
	}
	count := int(size / stride)
	stored, err := src.Untracked().Tensor(0, tensor.Uint8, count, int(stride))
	if err != nil {
		return nil, err
	}
	r := rowReader{file: src.Name(), stored: stored, length: length, stride: int(stride)}
	t, err := tensor.ComputeBytes(d, []int{count, length}, length, r.start, stored)
	if err != nil {
		return nil, err
	}
	return src.Track(t), nil
}

// rowReader reads rows without their lengths. A strided view would give wrong values if those differ.
type rowReader struct {
	file   string
	stored *tensor.Tensor // the file's bytes
	length int            // in elements
	stride int            // in bytes
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (r rowReader) start(p *tensor.Pass) (tensor.Fill[byte], error) {
	if err := p.CheckAlloc(int64(r.stride)); err != nil {
		return nil, err
	}
	read, err := tensor.BytesReader(p, r.stored)
	return func(dst []byte, first int64) error { return r.fill(dst, first/int64(r.length), read) }, err
}

// fill writes whole rows to dst, from the given one on.
func (r rowReader) fill(dst []byte, row int64, read tensor.Fill[byte]) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	size := len(dst) / (r.stride - countSize) * r.stride
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	if err := read(*buffer, row*int64(r.stride)); err != nil {
		return err
	}
	for stored := range slices.Chunk(*buffer, r.stride) {
		if length := binary.LittleEndian.Uint32(stored); length != uint32(r.length) {
			err := codec.Errorf(codec.ErrDamaged, "the rows differ in length: the first has %d values, but row %d says %d", r.length, row, length)
			return &codec.Error{File: r.file, Offset: row * int64(r.stride), Err: err}
		}
		dst = dst[copy(dst, stored[countSize:]):]
		row++
	}
	return nil
}

func encodeVecs(dst *codec.Sink, matrix *tensor.Tensor) error {
	shape := matrix.Shape()
	if matrix.Len() == 0 || shape[1] > math.MaxInt32 {
		return codec.Errorf(codec.ErrShape, "the format needs at least one row, of 1 to %d values, but the shape is %v", math.MaxInt32, shape)
	}
	w := &rowWriter{
		dst:    dst,
		length: binary.LittleEndian.AppendUint32(nil, uint32(shape[1])),
		size:   dataSize(matrix.DType(), shape[1:]),
	}
	dst.Preallocate(dataSize(matrix.DType(), shape))
	return dst.WriteTensor(w, matrix, binary.LittleEndian)
}

// rowWriter puts the length in front of each row that passes through it.
type rowWriter struct {
	dst    io.Writer
	length []byte
	size   int64 // of a row's elements
	left   int64 // of the current row's
}

func (w *rowWriter) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		if w.left == 0 {
			if _, err := w.dst.Write(w.length); err != nil {
				return written, err
			}
			w.left = w.size
		}
		var n int
		n, err = w.dst.Write(b[written:][:min(int64(len(b)-written), w.left)])
		written += n
		w.left -= int64(n)
	}
	return written, err
}
