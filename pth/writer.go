package pth

import (
	"bytes"
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/nested"
)

// Writer writes a checkpoint that is a dict, one entry at a time. Tensors go
// out at once, so they are tied only within an entry. All else waits in memory
// until Close.
type Writer struct{ file *codec.Writer }

// Create starts a checkpoint that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	w, err := codec.Create(Codec{}, path, opts...)
	if err != nil {
		return nil, err
	}
	return &Writer{w}, nil
}

// NewWriter starts a checkpoint on w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return &Writer{codec.NewWriter(Codec{}, w, opts...)}
}

// Add writes a tensor, or any other value, under a name. The caller may reuse
// its memory afterwards. An error ends the writer, as Abort does.
func (w *Writer) Add(name string, v any) error { return w.inner().Add(name, v) }

// Close completes the checkpoint.
func (w *Writer) Close() error { return w.inner().Close() }

// Abort leaves the path as it was. After Close it does nothing.
func (w *Writer) Abort() { w.inner().Abort() }

func (w *Writer) inner() *codec.Writer {
	if w == nil {
		return nil
	}
	return w.file
}

// entries writes the storages first and the pickle last.
type entries struct {
	archiveWriter
	pickle  bytes.Buffer
	pickler *pickler.Pickler
}

// NewEntryWriter implements [codec.EntryEncoder].
func (Codec) NewEntryWriter(dst *codec.Sink) codec.EntryWriter {
	e := &entries{archiveWriter: newArchiveWriter((*sink.Sink)(dst))}
	e.pickler = e.dumper.Pickler(&e.pickle, protocol)
	e.pickler.StartDict()
	return e
}

func (e *entries) Add(entry *nested.Dict) error {
	if _, err := e.plan(entry); err != nil {
		return err
	}
	if err := e.pickler.AddItems(entry); err != nil {
		return err
	}
	return e.writeStorages()
}

func (e *entries) Finish() error {
	if err := e.pickler.Close(); err != nil {
		return err
	}
	if err := e.zip.AddBytes(folder+pickleName, e.pickle.Bytes()); err != nil {
		return err
	}
	if err := e.note(orderName, "little"); err != nil {
		return err
	}
	return e.finish()
}
