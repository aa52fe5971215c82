// Package zarr reads Zarr stores of versions 2 and 3, and writes version 3.
//
// A store is a folder, a prefix in a [codec.FS], or a zip. Its tree is:
//
//	group               a dict
//	array               a tensor
//	array of strings    a list; lists of lists if it has more axes, and a string if it has none
//
// The attributes are the tree's [codec.Metadata], with paths such as group.array.attribute.
// The names of an array's axes are its attribute _ARRAY_DIMENSIONS, in either version.
//
// An array with an unknown codec or type is a tensor whose reads fail with
// errors.ErrUnsupported. So does a Load, but Open reads the rest of the store.
package zarr

import (
	"errors"
	"io/fs"
	"path"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
)

// The names of the documents.
const (
	nodeFile         = "zarr.json"
	arrayFile        = ".zarray" // this and the rest are of version 2
	groupFile        = ".zgroup"
	attributesFile   = ".zattrs"
	consolidatedFile = ".zmetadata"
)

// xarray's attributes.
const (
	dimensionsKey = "_ARRAY_DIMENSIONS" // what version 3 calls dimension_names
	fillKey       = "_FillValue"        // which stands for a missing value
)

var (
	documentName = lazy.Regexp(`^(zarr\.json|\.z(array|group|attrs|metadata))$`)
	chunkName    = lazy.Regexp(`^(c|\d+)(\.\d+)*$`)
)

// Codec is the format, for package codec and for registries.
type Codec struct{}

// Name returns "zarr".
func (Codec) Name() string { return "zarr" }

// Extensions returns ".zarr".
func (Codec) Extensions() []string { return []string{".zarr"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits {
	return codec.Traits{
		Nested: true, TypedScalars: true, TypedMetadata: true, WeakSignature: true, ReadsFolders: true, WritesFolders: true,
		OwnsFile: func(name string) bool {
			return documentName().MatchString(path.Base(name)) || chunkName().MatchString(path.Base(name))
		},
	}
}

// Recognize reports whether src is a folder with the document of a group or an array.
func (Codec) Recognize(src *codec.Source) bool {
	if !src.IsFolder() {
		return false
	}
	_, _, err := rootDocument(src)
	return err == nil
}

// rootDocument opens the file that makes a folder a store. Some servers refuse a
// name that does not exist, so a refusal counts only if no other name is found.
func rootDocument(src *codec.Source) (name string, file *codec.Source, err error) {
	failure := codec.Errorf(errors.Join(codec.ErrUnknownFormat, fs.ErrNotExist), "there is no Zarr store here: no %s, %s or %s", nodeFile, groupFile, arrayFile)
	for _, name := range []string{nodeFile, groupFile, arrayFile} {
		switch file, err := src.Sibling(name); {
		case errors.Is(err, fs.ErrPermission):
			failure = err
		case !errors.Is(err, fs.ErrNotExist):
			return name, file, err
		}
	}
	return "", nil, failure
}

// Load reads the store at path into memory.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// Open reads the groups and the attributes of the store at path, and leaves its
// tensors for later. Arrays of strings it reads whole.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// Save writes v as a store of version 3 at path; see [codec.Save]. A tensor, a number, a string or
// a list of strings is an array, and any other container is a group. [codec.Compress] adds zstd.
// An older store at path is replaced whole, and any other folder is an error that matches fs.ErrExist.
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

type chunkBytes int64

// ChunkBytes has a save make chunks of up to this size before compression, in place of 1 MiB.
// A read decodes whole chunks, so smaller ones suit reads of single rows.
func ChunkBytes(bytes int64) codec.Option {
	return codec.NewOption(func(size *chunkBytes) { *size = chunkBytes(min(max(bytes, 1), 1<<30)) })
}

func damaged(format string, args ...any) error {
	return codec.Errorf(codec.ErrDamaged, format, args...)
}

func unsupported(format string, args ...any) error {
	return codec.Errorf(errors.ErrUnsupported, format, args...)
}
