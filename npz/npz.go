// Package npz reads and writes NumPy's .npz archives.
//
// A file's tree is a dict, in the order of the archive, of what package npy
// makes of each member. A member that is no array is a []byte. A save gives a
// nested tree dotted names, and deflates if [codec.Compress] is given.
package npz

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "npz".
func (Codec) Name() string { return "npz" }

// Extensions returns ".npz".
func (Codec) Extensions() []string { return []string{".npz"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{TypedScalars: true, NumbersAsTensors: true} }

// suffix follows a key in its member's name.
const suffix = ".npy"

// Load reads the file at path into memory.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads the directory of the file at path and the header of each array.
// Members that are not tensors it reads whole.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v to path; see [codec.Save]. A lone array gets the key "arr_0".
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
