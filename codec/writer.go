package codec

import (
	"errors"
	"io"
	"io/fs"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
)

// Writer writes a file one named value at a time. Its first error ends it, and
// leaves the path as it was. Close or Abort must end it otherwise.
type Writer struct {
	out     *sink.Sink
	entries EntryWriter
	rules   prepare.Rules
	names   map[string]bool
	err     error
}

var errWriterClosed = fault.New(fs.ErrClosed, "the writer is closed")

// Create starts a file that Close will put at path. As in [Save], a name such as x.npz.gz is refused.
func Create(e EntryEncoder, path string, opts ...Option) (*Writer, error) {
	out, err := createFile(e, path, scope.New(opts))
	if err != nil {
		return nil, err
	}
	return newWriter(e, out), nil
}

// NewWriter starts a file on w.
func NewWriter(e EntryEncoder, w io.Writer, opts ...Option) *Writer {
	return newWriter(e, sink.New(w, scope.New(opts)))
}

func newWriter(e EntryEncoder, out *sink.Sink) *Writer {
	rules := rulesFor(e, out.Name(), out.Scope()) // first, since the entry writer may check the options
	rules.Entry = true
	return &Writer{
		out:     out,
		entries: e.NewEntryWriter((*Sink)(out)),
		rules:   rules,
		names:   map[string]bool{},
	}
}

// Add writes v, which is anything that [Save] takes, under name. The caller may
// reuse its memory afterwards.
func (w *Writer) Add(name string, v any) error {
	if err := w.check(); err != nil {
		return err
	}
	if err := w.add(name, v); err != nil {
		w.end(fault.InFile(err, w.out.Name()))
	}
	return w.err
}

// check returns why w can do no more, or nil.
func (w *Writer) check() error {
	if w == nil || w.out == nil {
		return fault.New(fs.ErrInvalid, "the writer is nil, or was not made by Create or NewWriter")
	}
	return w.err
}

func (w *Writer) add(name string, v any) error {
	v = prepare.Member(v, w.out.Scope())
	tree, _, err := prepare.Tree(nested.NewDict(nested.Entry{Key: name, Value: v}), w.out.Scope(), w.rules)
	if errors.Is(err, prepare.ErrNoTensors) { // a later value may have one
		return nil
	}
	if err == nil {
		err = w.out.CheckSources()
	}
	if err != nil {
		return err
	}
	if w.names[name] {
		return fault.AtKey(fault.New(ErrAmbiguous, "the file already has this name"), name)
	}
	entry, _ := tree.(*nested.Dict)
	w.names[name] = true
	return w.entries.Add(entry)
}

// Close completes the file and puts it in place, unless an Add has failed.
func (w *Writer) Close() error {
	if err := w.check(); err != nil {
		return err
	}
	defer w.Abort()
	if w.out.Scope().TensorsOnly && len(w.names) == 0 {
		return fault.InFile(prepare.ErrNoTensors, w.out.Name())
	}
	err := w.entries.Finish()
	if err == nil {
		err = w.out.Scope().Check(options.Save)
	}
	if err != nil {
		return fault.InFile(err, w.out.Name())
	}
	return w.out.Commit()
}

// Abort leaves the path as it was. After Close it does nothing.
func (w *Writer) Abort() { w.end(errWriterClosed) }

func (w *Writer) end(err error) {
	if w.check() == nil {
		w.err = err
		w.out.Abort()
	}
}
