// Package series is the shared part of the writers that take one named value
// at a time.
package series

import (
	"io"
	"io/fs"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
)

// Format writes the values of one file.
type Format interface {
	// Add writes the data of a prepared dict with one entry, whose key is new.
	Add(entry *nested.Dict) error
	// Finish completes the file.
	Finish() error
	// Release frees what the format holds, whether or not it has finished.
	Release()
}

// Writer is one file in progress. Its first error ends it, with the path as it was.
type Writer struct {
	out     *sink.Sink
	format  Format
	encoder any
	names   map[string]bool
	err     error
}

var errEnded = fault.New(fs.ErrClosed, "the writer is closed")

// Create starts a file at path. The encoder is the format's, for prepare.Tree.
func Create(path string, sc *scope.Scope, encoder any, start func(*sink.Sink) Format) (*Writer, error) {
	out, err := sink.Create(path, sc)
	if err != nil {
		return nil, err
	}
	return &Writer{out: out, format: start(out), encoder: encoder, names: map[string]bool{}}, nil
}

// New is Create for a stream.
func New(w io.Writer, sc *scope.Scope, encoder any, start func(*sink.Sink) Format) *Writer {
	out := sink.New(w, sc)
	return &Writer{out: out, format: start(out), encoder: encoder, names: map[string]bool{}}
}

// Add writes v under name.
func (w *Writer) Add(name string, v any) error {
	if w.err != nil {
		return w.err
	}
	entry, _, err := prepare.Tree(nested.NewDict(nested.Entry{Key: name, Value: v}), w.out.Scope(), w.encoder)
	if err == nil && w.names[name] {
		err = Repeated(name)
	}
	if d, _ := entry.(*nested.Dict); err == nil && d.Len() > 0 {
		w.names[name], err = true, w.format.Add(d)
	}
	if err != nil {
		w.end(fault.InFile(err, w.out.Name()))
	}
	return w.err
}

// Repeated reports a name that is added twice.
func Repeated(name string) error {
	return fault.AtKey(fault.New(fault.ErrAmbiguous, "the file already has this name"), name)
}

// Close completes the file and puts it in place, unless an Add has failed.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	defer w.Abort()
	if err := w.format.Finish(); err != nil {
		return fault.InFile(err, w.out.Name())
	}
	return w.out.Commit()
}

// Abort leaves the path as it was. After Close it does nothing.
func (w *Writer) Abort() { w.end(errEnded) }

func (w *Writer) end(err error) {
	if w.err == nil {
		w.err = err
		w.format.Release()
		w.out.Abort()
	}
}
