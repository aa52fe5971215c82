// Package npy reads and writes NumPy's .npy files.
//
// A file's tree is one tensor, whose path is empty. An array of Python objects
// is nested lists or, if it has no axes, its item. A save writes the bytes that
// np.save would for a row-major, little-endian array.
package npy

import (
	"io"

	"github.com/tensorio/tensorio/codec"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "npy".
func (Codec) Name() string { return "npy" }

// Extensions returns ".npy".
func (Codec) Extensions() []string { return []string{".npy"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits {
	return codec.Traits{TypedScalars: true, NumbersAsTensors: true, SeveralValues: true}
}

// Load reads the file at path into memory.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream. It takes no byte past the array, so each call
// returns the next of several. After the last, the error matches io.EOF.
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads only the header of the file at path, unless it holds Python objects.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v to path; see [codec.Save]. A tree that is not elements of one
// dtype, such as a map, becomes an array of Python objects.
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
