// Package safetensors reads and writes Hugging Face's .safetensors files.
//
// A file's tree is a dict of tensors, in the order of its header. A save gives
// a nested tree dotted names, and writes the bytes that the official library
// would. Package registry handles sharded checkpoints.
package safetensors

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "safetensors".
func (Codec) Name() string { return "safetensors" }

// Extensions returns ".safetensors".
func (Codec) Extensions() []string { return []string{".safetensors"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits {
	return codec.Traits{
		TypedScalars:     true,
		NumbersAsTensors: true,
		OnlyTensors:      true,
		ShardMetadata:    map[string]string{"format": "pt"}, // Transformers refuses a shard without it
	}
}

// Load reads the file at path into memory.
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
