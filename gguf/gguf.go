// Package gguf reads and writes GGUF, the files of llama.cpp and ggml.
//
// A file's tree is a dict of tensors, in the order of its header, and its keys
// are the [codec.Metadata] of that dict. Shapes are row-major, which is the
// reverse of how ggml lists them. Quantized tensors have block dtypes, such as
// tensor.Q4K, and are decoded when they are read as numbers. A split file is
// opened by its first part.
package gguf

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "gguf".
func (Codec) Name() string { return "gguf" }

// Extensions returns ".gguf".
func (Codec) Extensions() []string { return []string{".gguf"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits {
	return codec.Traits{
		TypedScalars:     true,
		NumbersAsTensors: true,
		OnlyTensors:      true,
		TypedMetadata:    true,
		ChoosesCasts:     true,
		ShardOption:      ShardSize,
	}
}

// Load reads the file at path into memory. Blocks stay as they are stored.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads only the header of the file at path.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v, which must hold only tensors, to path; see [codec.Save].
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
