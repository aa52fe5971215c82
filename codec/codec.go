// Package codec holds what all formats share: the interfaces that a format
// implements, the open [File], the options, the [Limits] and the errors.
//
// The functions of this package take the format as an argument. Each format's
// own package has the same ones for that format, and package registry has them
// for whichever format a file turns out to be.
package codec

import (
	"context"
	"io"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/tensor"
)

// Codec is a file format. To be of use it is also a [Decoder], an [Encoder], or both.
type Codec interface {
	// Name is what the Format option takes, such as "npy".
	Name() string
	// Extensions lists the endings of the format's file names, such as ".npy".
	Extensions() []string
}

// Decoder is a format that can be read.
type Decoder interface {
	Codec
	// Decode returns the tree of src; see package nested. It should leave
	// tensors unread, with src.Tensor.
	Decode(src *Source) (tree any, err error)
}

// Encoder is a format that can be written.
type Encoder interface {
	Codec
	// Encode writes a tree, in which Go's maps, slices and numbers have already
	// become the types of package nested. A value that the format cannot hold
	// must be an error.
	Encode(dst *Sink, tree any) error
}

// Recognizer is a format whose files have a binary signature.
type Recognizer interface {
	Decoder
	// Recognize reports whether src has the signature.
	Recognize(src *Source) bool
}

// Source is the input that a [Decoder] reads.
type Source source.Source

func (s *Source) inner() *source.Source { return (*source.Source)(s) }

// Name returns the file's path, or "" for an input that has none.
func (s *Source) Name() string { return s.inner().Name() }

// Context returns the context of the load. Reads of s already heed it.
func (s *Source) Context() context.Context { return s.inner().Scope().Context }

// Limits returns the limits of the load, with every default filled in.
func (s *Source) Limits() Limits { return Limits(s.inner().Scope().Limits) }

// Head returns the first 512 bytes, or all if there are fewer.
func (s *Source) Head() ([]byte, error) { return s.inner().Head() }

// Reader returns the input from its start, for a decoder that needs no random
// access and so calls neither Section nor Tensor. It is not buffered.
func (s *Source) Reader() io.Reader { return s.inner().Reader() }

// Section returns the input with random access. A stream is read into memory for that.
func (s *Source) Section() (*io.SectionReader, error) {
	f, err := s.inner().File()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(f, 0, f.Size()), nil
}

// Tensor returns, unread, the row-major, little-endian tensor whose elements
// start at offset. It checks that they lie inside the file. No shape means a scalar.
func (s *Source) Tensor(offset int64, d tensor.DType, shape ...int) (*tensor.Tensor, error) {
	t, err := dtype.Parse(string(d))
	if err != nil {
		return nil, err
	}
	f, err := s.inner().File()
	if err != nil {
		return nil, err
	}
	a, err := array.At(f, offset, array.Layout{DType: t, Shape: slices.Clone(shape)})
	if err != nil {
		return nil, fault.AtOffset(err, offset)
	}
	return s.inner().Keep(a), nil
}

// Sink is the output that an [Encoder] writes to. It is buffered, and heeds the context.
type Sink sink.Sink

// Name returns the file's path, or "" for an output that has none.
func (s *Sink) Name() string { return (*sink.Sink)(s).Name() }

// Offset returns the number of bytes written so far.
func (s *Sink) Offset() int64 { return (*sink.Sink)(s).Offset() }

// Write implements io.Writer. A tensor's WriteTo method streams it there.
func (s *Sink) Write(b []byte) (int, error) { return (*sink.Sink)(s).Write(b) }
