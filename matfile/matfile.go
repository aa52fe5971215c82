// Package matfile reads MATLAB's MAT-files of versions 4 to 7.3, and writes
// version 5, plain or with [codec.Compress].
//
// A file is a dict of its variables:
//
//	numeric, logical            a tensor of the variable's class, in MATLAB's shape
//	sparse                      a sparse tensor, in compressed columns
//	char row                    a string
//	struct                      a dict
//	cell, struct array,         a list; a list of rows if two or more
//	char matrix                 dimensions exceed 1
//	string, categorical,        a string, or lists as for a cell; missing is nil
//	enumeration
//	datetime, duration          a tensor of datetime64[us] or timedelta64[us]
//	table, timetable            a dict of columns
//	containers.Map              a dict
//	other object,               a nested.Object whose Class.Module is "MATLAB"
//	function handle
//
// With [codec.Stored], each classdef object is such an Object, and is not decoded.
//
// A save maps these back. It also writes a number as 1x1, a vector as 1xn, a
// tuple as a cell and None as [].
package matfile

import (
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Codec is the MAT-file format.
type Codec struct{}

// Name returns "matfile".
func (Codec) Name() string { return "matfile" }

// Extensions returns ".mat".
func (Codec) Extensions() []string { return []string{".mat"} }

// Traits implements [codec.TraitsProvider].
func (Codec) Traits() codec.Traits { return codec.Traits{TypedScalars: true, Nested: true} }

// Recognize reports whether src has the header of version 5 or later. Version 4 has none.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	return err == nil && hasSignature(head)
}

// Decode returns a dict of the variables of src.
func (Codec) Decode(src *codec.Source) (any, error) { return decode((*source.Source)(src)) }

// Encode writes each entry of a dict as a variable.
func (Codec) Encode(dst *codec.Sink, tree any) error { return encode((*sink.Sink)(dst), tree) }

// Load reads the variables of the file at path.
func Load(path string, opts ...codec.Option) (any, error) { return codec.Load(Codec{}, path, opts...) }

// LoadBytes is [Load] for a file's contents.
func LoadBytes(data []byte, opts ...codec.Option) (any, error) {
	return codec.LoadBytes(Codec{}, data, opts...)
}

// Read is [Load] for a stream, all of which it takes first; see [codec.Read].
func Read(r io.Reader, opts ...codec.Option) (any, error) { return codec.Read(Codec{}, r, opts...) }

// Open lists the variables of the file at path, and leaves their numbers for
// later. It inflates each compressed variable that is not a real, dense matrix,
// and reads the contents of all objects, except in version 7.3.
func Open(path string, opts ...codec.Option) (*codec.File, error) {
	return codec.Open(Codec{}, path, opts...)
}

// OpenReaderAt is [Open] for the size bytes of r.
func OpenReaderAt(r io.ReaderAt, size int64, opts ...codec.Option) (*codec.File, error) {
	return codec.OpenReaderAt(Codec{}, r, size, opts...)
}

// Save writes v, a dict or a Go map from names to values, to path.
func Save(path string, v any, opts ...codec.Option) error {
	return codec.Save(Codec{}, path, v, opts...)
}

// Write is [Save] to a stream.
func Write(w io.Writer, v any, opts ...codec.Option) error {
	return codec.Write(Codec{}, w, v, opts...)
}
