package npy

import (
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/tensor"
)

// LoadInto reads the array at path into dst, in row-major order, and allocates
// nothing of its size. The array must have the given shape or, if that is nil,
// len(dst) elements. It must have T's dtype, unless [AllowConversion] is given.
//
// A wrong shape or dtype leaves dst as it was; after other errors it may be partly written.
func LoadInto[T tensor.Element](path string, dst []T, shape []int, opts ...codec.Option) error {
	_, err := source.Load(source.Path(path), scope.New(opts), into(dst, shape))
	return err
}

// ReadInto is [LoadInto] for the next array of a stream; see [Read].
func ReadInto[T tensor.Element](r io.Reader, dst []T, shape []int, opts ...codec.Option) error {
	_, err := source.Load(source.Stream(r), scope.New(opts), into(dst, shape))
	return err
}

// AllowConversion lets [LoadInto], [ReadInto] and npz.LoadInto convert the elements to
// the slice's type, and [Append] to the file's, as tensor.Values would.
func AllowConversion() codec.Option {
	return options.Set(func(allowed *npyfile.Converting) { *allowed = true })
}

func into[T tensor.Element](dst []T, shape []int) source.Decode {
	return func(in *source.Source) (any, error) {
		in.Scope().UseFormat("npy")
		a, err := unread(in)
		if err != nil {
			return nil, err
		}
		return nil, npyfile.Into(dst, shape, a, in.Scope())
	}
}

func unread(in *source.Source) (*array.Array, error) {
	if in.Streaming() {
		return npyfile.Next(in, in.Reader())
	}
	h, whole, err := headerOf(in)
	if err != nil {
		return nil, err
	}
	return h.Array(whole)
}
