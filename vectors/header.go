package vectors

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// countSize is the size of a dimension, or of a row's length, in all the formats.
const countSize = 4

var errCutHeader = codec.Errorf(codec.ErrTruncated, "truncated: the file ends in its header")

// readCounts reads n dimensions at an offset. It also returns the number of bytes that follow them.
func readCounts(src *codec.Source, offset int64, n int, order binary.ByteOrder) (counts []int, rest int64, err error) {
	file, err := src.Section()
	if err != nil {
		return nil, 0, err
	}
	stored := make([]uint32, n)
	size := int64(n) * countSize
	rest = file.Size() - offset - size
	if rest < 0 {
		return nil, 0, errCutHeader
	}
	if err := binary.Read(io.NewSectionReader(file, offset, size), order, stored); err != nil {
		return nil, 0, err
	}
	for _, count := range stored {
		if uint64(count) > math.MaxInt {
			return nil, 0, codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", count)
		}
		counts = append(counts, int(count))
	}
	return counts, rest, nil
}

// dataSize returns the bytes of a tensor, or math.MaxInt64 if they are more.
func dataSize(d tensor.DType, shape []int) int64 {
	size := int64(d.Size())
	for _, dim := range shape {
		if dim > 0 && size > math.MaxInt64/int64(dim) {
			size = math.MaxInt64
		} else {
			size *= int64(dim)
		}
	}
	return size
}

// lastTensor returns, unread, a tensor that must be all the rest bytes of the file.
// Only the size shows that a file is of the format and the dtype that its name says.
func lastTensor(src *codec.Source, l codec.Layout, rest int64) (*tensor.Tensor, error) {
	switch size := dataSize(l.DType, l.Shape); {
	case size > rest:
		return nil, codec.Errorf(codec.ErrTruncated, "truncated, or of another format: the header says %s %v, but only %d bytes follow", l.DType, l.Shape, rest)
	case size < rest:
		return nil, codec.Errorf(codec.ErrDamaged, "the header says %s %v, which is %d bytes, but %d follow", l.DType, l.Shape, size, rest)
	}
	t, err := src.TensorAt(l)
	if errors.Is(err, codec.ErrShape) { // no elements, but vast other axes
		return nil, codec.Errorf(codec.ErrDamaged, "the header's shape %v is too large", l.Shape)
	}
	return t, err
}

// writeWithShape writes a prefix, the shape that the tensors share, and their elements.
func writeWithShape(dst *codec.Sink, prefix []byte, order binary.ByteOrder, tensors ...*tensor.Tensor) error {
	shape := tensors[0].Shape()
	header := append(prefix, make([]byte, countSize*len(shape))...)
	for i, dim := range shape {
		if uint64(dim) > math.MaxUint32 {
			return codec.Errorf(codec.ErrShape, "the shape %v does not fit the format's dimensions of 32 bits", shape)
		}
		order.PutUint32(header[len(prefix)+countSize*i:], uint32(dim))
	}
	if _, err := dst.Write(header); err != nil {
		return err
	}
	for _, t := range tensors {
		dst.Preallocate(dataSize(t.DType(), shape))
		if err := dst.WriteTensor(dst, t, order); err != nil {
			return err
		}
	}
	return nil
}
