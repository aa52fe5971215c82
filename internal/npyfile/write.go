package npyfile

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python"
)

// File is a value that is ready to be written.
type File struct {
	header []byte
	array  *array.Array // nil if tree is to be pickled
	tree   any
}

// New returns the file that np.save would make of a prepared tree.
func New(tree any, sc *scope.Scope) (*File, error) {
	if err := sc.Canceled(); err != nil {
		return nil, err
	}
	a, err := ArrayOf(tree, sc)
	if err != nil {
		return nil, err
	}
	f := &File{array: a, tree: tree}
	if a == nil {
		f.header, err = FormatHeader("", python.ObjectShape(tree))
	} else {
		f.header, err = FormatHeader(a.DType(), a.Shape())
	}
	return f, err
}

// Size returns the bytes that Write will write, or -1 for a pickle.
func (f *File) Size() int64 {
	if f.array == nil {
		return -1
	}
	return int64(len(f.header)) + f.array.Size()
}

// Write writes the file to w, which is out or leads to it.
func (f *File) Write(out *sink.Sink, w io.Writer) error {
	if _, err := w.Write(f.header); err != nil {
		return err
	}
	if f.array == nil {
		return python.DumpObjectArray(out, w, f.tree)
	}
	return out.Stream(w, f.array, dtype.LittleEndian)
}
