// Package hdf5 reads and writes HDF5 files, and reads the weights of Keras models.
//
// A file is the dict of its root group:
//
//	group                       a dict
//	dataset                     a tensor; a compound gives records
//	variable-length string      a string
//	variable-length sequence    a vector
//	dataset of those two        a list; lists of lists if it has more axes
//	hard or soft link           the value that it leads to, shared
//	reference, named datatype,  a nested.Object whose Class.Module is "HDF5"
//	soft link to nothing
//
// The attributes are the tree's [codec.Metadata], with paths such as
// group.dataset.attribute. A .keras archive's metadata is its config.json instead.
//
// A virtual dataset reads its sources from this file or from those in its folder.
// An external link, external storage or an unknown filter is a tensor whose reads
// fail with errors.ErrUnsupported. So does a Load, but Open reads the rest of the file.
package hdf5

import (
	"bytes"
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5file"
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "hdf5".
func (Codec) Name() string { return "hdf5" }

// Extensions returns ".h5", ".hdf5", ".h5ad" and ".keras".
func (Codec) Extensions() []string { return []string{".h5", ".hdf5", ".h5ad", ".keras"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits {
	return codec.Traits{Nested: true, TypedScalars: true, TypedMetadata: true}
}

// Recognize reports whether src is a .keras archive, or has HDF5's signature
// and is not a MAT-file. Only a local file is searched for one after a user block.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	switch {
	case err != nil:
		return false
	case bytes.HasPrefix(head, []byte(hdf5file.Signature)):
		return true
	case isZip(head):
		_, _, err := kerasMembers(src)
		return err == nil
	case !src.IsLocal() || wrapsHDF5(head):
		return false
	}
	input, err := src.Section()
	if err == nil {
		_, err = hdf5file.FindSuperblock(input)
	}
	return err == nil
}

// wrapsHDF5 reports whether head starts a MAT-file or a tar archive, whose headers look like a user block.
func wrapsHDF5(head []byte) bool {
	const matVersionAt, tarMagicAt = 124, 257
	has := func(at int, text string) bool { return bytes.HasPrefix(head[min(at, len(head)):], []byte(text)) }
	return has(0, "MATLAB") && (has(matVersionAt, "\x00\x02IM") || has(matVersionAt, "\x02\x00MI")) || has(tarMagicAt, "ustar")
}

// Decode returns the dict of the root group. It also takes a .keras archive,
// and the x.weights.json that lists the shards of a Keras model.
func (Codec) Decode(src *codec.Source) (any, error) {
	head, err := src.Head()
	switch {
	case err != nil:
		return nil, err
	case isZip(head):
		src.PassOver("the rest of the Keras archive")
		return decodeKeras(src)
	case isShardList(src.Name(), head):
		src.PassOver("its division into Keras's shards")
		return decodeShards(src)
	}
	return plain{}.Decode(src)
}

// Load reads the file at path into memory.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open reads the groups and the attributes of the file at path, and leaves its
// tensors for later. A large dataset of variable-length items is read when it is first looked up.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v, which is a map, a dict or a list, to path; see [codec.Save].
// Dicts become groups, and [codec.Metadata] and [codec.WithMetadata] attributes.
// With [codec.Compress], tensors are chunked, shuffled and deflated.
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream. With [codec.Compress], the file waits in os.TempDir until it is complete.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
