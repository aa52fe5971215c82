package npy

import (
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/tensor"
)

// Header is what a file says of its array.
type Header struct {
	DType        tensor.DType // empty for an array of Python objects
	Shape        []int
	FortranOrder bool  // the elements are stored column-major
	BigEndian    bool  // the elements, or some fields of a record, are stored big-endian
	Version      int   // of the format: 1, 2 or 3
	DataOffset   int64 // the header's size in bytes
}

// LoadHeader returns the header of the file at path. It does not look at the data.
func LoadHeader(path string, opts ...codec.Option) (Header, error) {
	return asHeader(source.Load(source.Path(path), scope.New(opts), decodeHeader))
}

// ReadHeader is [LoadHeader] for a stream, which it leaves at the start of the data.
func ReadHeader(r io.Reader, opts ...codec.Option) (Header, error) {
	return asHeader(source.Load(source.Stream(r), scope.New(opts), decodeHeader))
}

func decodeHeader(in *source.Source) (any, error) {
	in.Scope().UseFormat("npy")
	return npyfile.ReadHeader(in.Reader(), in.Scope())
}

func asHeader(decoded any, err error) (Header, error) {
	h, ok := decoded.(*npyfile.Header)
	if !ok {
		return Header{}, err
	}
	return Header{
		DType: tensor.DType(h.DType), Shape: h.Shape, FortranOrder: h.Fortran,
		BigEndian: h.DType.Swaps(h.Order, dtype.LittleEndian) != nil, Version: h.Version, DataOffset: h.Start,
	}, nil
}
