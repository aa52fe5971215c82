package npyfile

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
)

// File is a value that is ready to be written: as an array, as text, or else as a pickle.
type File struct {
	header  []byte
	array   *array.Array
	text    *text
	objects any // if there is neither
}

// New returns the file that np.save would make of a prepared tree.
func New(tree any, sc *scope.Scope) (*File, error) {
	if err := sc.Canceled(); err != nil {
		return nil, err
	}
	a, text, err := elementsOf(tree, sc)
	if err != nil {
		return nil, err
	}
	f := &File{array: a, text: text}
	switch {
	case a != nil:
		f.header, err = FormatHeader(a.DType(), a.Shape())
	case text != nil:
		f.header, err = FormatHeader(text.dtype(), text.shape)
	default:
		var shape []int
		f.objects, shape = numpy.ObjectArray(tree)
		f.header, err = FormatHeader("", shape)
	}
	return f, err
}

// Size returns the bytes that Write will write, or -1 for a pickle.
func (f *File) Size() int64 {
	switch {
	case f.array != nil:
		return int64(len(f.header)) + f.array.Size()
	case f.text != nil:
		return int64(len(f.header)) + f.text.size
	}
	return -1
}

// Write writes the file to w, which is out or a writer on top of it.
func (f *File) Write(out *sink.Sink, w io.Writer) error {
	if _, err := w.Write(f.header); err != nil {
		return err
	}
	switch {
	case f.array != nil:
		return out.Stream(w, f.array, dtype.LittleEndian)
	case f.text != nil:
		return f.text.writeTo(w)
	}
	return python.NewDumper(out, false).Pickler(w, python.DefaultProtocol).Dump(f.objects)
}

// ReadAhead tells out that the files will be written next, in this order.
func ReadAhead(out *sink.Sink, files []*File) {
	var arrays []*array.Array
	for _, f := range files {
		if f.array != nil {
			arrays = append(arrays, f.array)
		}
	}
	out.ReadAhead(arrays, dtype.LittleEndian)
}
