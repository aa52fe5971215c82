// Package onnx reads the weights of ONNX models. It does not run the graph,
// and the format is read only.
//
// A file's tree is a flat dict of the graph's initializers, by name. The values
// of Constant nodes and other tensors that nodes hold are the dict's extras.
// [codec.Metadata] gives the model's metadata_props.
package onnx

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "onnx".
func (Codec) Name() string { return "onnx" }

// Extensions returns ".onnx".
func (Codec) Extensions() []string { return []string{".onnx"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{WeakSignature: true} }

// Load reads the model at path into memory, with its external data.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for the contents of a model that has no external data.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [LoadBytes] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads the graph of the model at path, and leaves raw and external data for later.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r, a model that has no external data.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}
