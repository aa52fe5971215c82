package npz

import (
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/sink"
)

// Writer writes an archive one array at a time, to the same bytes as [Save].
type Writer struct{ file *codec.Writer }

// NewEntryWriter implements [codec.EntryEncoder].
func (Codec) NewEntryWriter(dst *codec.Sink) codec.EntryWriter { return newEncoder((*sink.Sink)(dst)) }

// Create starts an archive that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	w, err := codec.Create(Codec{}, path, opts...)
	if err != nil {
		return nil, err
	}
	return &Writer{w}, nil
}

// NewWriter starts an archive on w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return &Writer{codec.NewWriter(Codec{}, w, opts...)}
}

// Add writes an array, or a tree of them under dotted names. The caller may
// reuse its memory afterwards. An error ends the writer, as Abort does.
func (w *Writer) Add(name string, v any) error { return w.inner().Add(name, v) }

// Close completes the archive.
func (w *Writer) Close() error { return w.inner().Close() }

// Abort leaves the path as it was. After Close it does nothing.
func (w *Writer) Abort() { w.inner().Abort() }

func (w *Writer) inner() *codec.Writer {
	if w == nil {
		return nil
	}
	return w.file
}
