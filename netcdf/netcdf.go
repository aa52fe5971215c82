// Package netcdf reads NetCDF's classic formats 1, 2 and 5. NetCDF-4 is HDF5, which package hdf5 reads.
//
// A file is a dict of its variables. The attributes are its [codec.Metadata], with paths such as
// variable.attribute, and the names of a variable's axes are its attribute _ARRAY_DIMENSIONS.
// Packed and missing values are decoded as xarray does, unless the load has [codec.Stored].
package netcdf

import (
	"bytes"
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "netcdf".
func (Codec) Name() string { return "netcdf" }

// Extensions returns ".nc".
func (Codec) Extensions() []string { return []string{".nc"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{TypedMetadata: true} }

// Recognize reports whether src has the signature of a classic format.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	return err == nil && versionOf(head) != 0
}

// versionOf returns 0 unless head starts a classic file.
func versionOf(head []byte) byte {
	if rest, ok := bytes.CutPrefix(head, []byte("CDF")); ok && len(rest) > 0 && (rest[0] == 1 || rest[0] == 2 || rest[0] == 5) {
		return rest[0]
	}
	return 0
}

// Decode returns the dict of the variables.
func (Codec) Decode(src *codec.Source) (any, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	root := &codec.Node{Attributes: h.attributes, Children: new(nested.Dict)}
	for _, v := range h.variables {
		if _, twice := root.Children.Get(v.Path); twice {
			return nil, codec.AtKey(damaged("two variables have this name"), v.Path)
		}
		if v.Value, err = src.TensorAt(h.layoutOf(v)); err != nil {
			return nil, codec.AtKey(err, v.Path)
		}
		root.Children.Set(v.Path, &v.Node)
	}
	return src.TreeOf(Codec{}.Name(), root)
}

// Load reads the file at path into memory.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads the header of the file at path, and leaves its tensors for later.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

func damaged(format string, args ...any) error {
	return codec.Errorf(codec.ErrDamaged, format, args...)
}
