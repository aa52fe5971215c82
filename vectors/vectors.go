// Package vectors reads and writes the files of vector search benchmarks, each
// of which is a [Set], and [IDX], the format of MNIST.
//
// A file's tree is one tensor, whose path is empty. An .ibin that also has
// distances is a dict of "ids" and "distances".
//
// The functions here choose the format by the file's name. For a stream, or
// under another name, give the format to package codec:
//
//	codec.Read(vectors.FVecs, r)
package vectors

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
)

// Load reads the file at path into memory. Unless its extension is a [Set]'s, it must be IDX.
func Load(path string, opts ...codec.Option) (any, error) {
	return codec.Load(cmp.Or[format](formatOf(path), IDX{}), path, opts...)
}

// Open is [Load], but reads only the header.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(cmp.Or[format](formatOf(path), IDX{}), path, opts...)
}

// Save writes v to path; see [codec.Save].
func Save(path string, v any, opts ...codec.Option) error {
	f := formatOf(path)
	if f == nil {
		err := codec.Errorf(codec.ErrUnknownFormat, "the name is neither a vector set's nor like MNIST's; "+
			"give the format to codec.Save, or use package registry to compress")
		return &codec.Error{File: path, Offset: -1, Err: err}
	}
	return codec.Save(f, path, v, opts...)
}

type format interface {
	codec.Decoder
	codec.Encoder
}

// formatOf returns the format that a name says, or nil.
func formatOf(path string) format {
	path = strings.ToLower(path)
	if set := Set(strings.TrimPrefix(filepath.Ext(path), ".")); setDTypes[set] != "" {
		return set
	}
	if slices.ContainsFunc(IDX{}.Extensions(), func(ending string) bool { return strings.HasSuffix(path, ending) }) {
		return IDX{}
	}
	return nil
}
