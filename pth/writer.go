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
type Writer = codec.Writer

// Create starts a checkpoint that Close will put at path.
func Create(path string, opts ...codec.Option) (*Writer, error) {
	return codec.Create(Codec{}, path, opts...)
}

// NewWriter starts a checkpoint on w.
func NewWriter(w io.Writer, opts ...codec.Option) *Writer {
	return codec.NewWriter(Codec{}, w, opts...)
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
