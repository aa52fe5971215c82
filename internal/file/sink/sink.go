// Package sink is the inside of codec.Sink: the buffered output of one save,
// which is a stream or a file that is replaced atomically.
//
// An encoder converts: (*sink.Sink)(dst).
package sink

import (
	"bufio"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
)

// Sink is one output. After a write fails, every later one fails too, and so
// does Commit, so an encoder need not check each small write.
type Sink struct {
	name     string
	scope    *scope.Scope
	meter    *scope.Meter
	buffered *bufio.Writer
	offset   int64
	file     *atomicfile.File
}

const (
	bufferSize = 64 << 10
	maxWrite   = 8 << 20 // between two looks at the context
)

// New returns a sink that writes to w.
func New(w io.Writer, sc *scope.Scope) *Sink {
	return &Sink{scope: sc, meter: sc.NewMeter(0), buffered: bufio.NewWriterSize(guarded{w, sc}, bufferSize)}
}

// Create returns a sink whose Commit replaces path. Commit or Abort must end it.
func Create(path string, sc *scope.Scope) (*Sink, error) {
	if sc.FS != nil {
		return nil, fault.InFile(errors.New("codec.FS is for reading only"), path)
	}
	f, err := atomicfile.Create(path)
	if err != nil {
		return nil, fault.InFile(err, path)
	}
	s := New(f, sc)
	s.name, s.file = path, f
	return s, nil
}

// Inner returns a sink for what s wraps, such as the contents of a gzip file.
func (s *Sink) Inner(w io.Writer) *Sink {
	inner := New(w, s.scope)
	inner.name, inner.meter = s.name, s.meter
	return inner
}

// guarded writes under the context.
type guarded struct {
	w     io.Writer
	scope *scope.Scope
}

func (g guarded) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		if err = g.scope.Canceled(); err != nil {
			break
		}
		piece := b[written:][:min(len(b)-written, maxWrite)]
		var n int
		if n, err = g.w.Write(piece); n < len(piece) && err == nil {
			err = io.ErrShortWrite
		}
		written += n
	}
	return written, err
}

// Name returns the path, or "" if there is none.
func (s *Sink) Name() string { return s.name }

// Folder returns where the file is being written, or "" for a stream or a device.
func (s *Sink) Folder() string {
	if s.file == nil {
		return ""
	}
	return s.file.Folder()
}

// Scope returns the scope of the save.
func (s *Sink) Scope() *scope.Scope { return s.scope }

// Offset returns the number of bytes written.
func (s *Sink) Offset() int64 { return s.offset }

// Measure has Stream report to meter.
func (s *Sink) Measure(meter *scope.Meter) { s.meter = meter }

func (s *Sink) Write(b []byte) (int, error) {
	if len(b) >= bufferSize {
		_ = s.buffered.Flush() // so that b is not copied; Write returns the error
	}
	n, err := s.buffered.Write(b)
	s.offset += int64(n)
	return n, err
}

// WriteString is Write, with no copy of all of text.
func (s *Sink) WriteString(text string) (int, error) {
	n, err := s.buffered.WriteString(text)
	s.offset += int64(n)
	return n, err
}

// Preallocate says that at least n more bytes will be written.
func (s *Sink) Preallocate(n int64) {
	if s.file != nil && n >= 1<<20 {
		s.file.Preallocate(s.offset, n)
	}
}

// Stream writes a's elements in row-major order to w, which is s or leads to
// it, in bounded pieces, and counts them as progress.
func (s *Sink) Stream(w io.Writer, a *array.Array, order dtype.Order) error {
	return a.Stream(order, func(piece []byte) error {
		if err := s.scope.Canceled(); err != nil {
			return err
		}
		n, err := w.Write(piece)
		s.meter.Add(n)
		return err
	})
}

// Commit flushes the output and, for a path, puts the file in place.
func (s *Sink) Commit() error {
	defer s.Abort()
	err := s.buffered.Flush()
	if err == nil && s.file != nil {
		err = s.file.Commit(s.scope.Context, !s.scope.NoSync)
	}
	return fault.InFile(err, s.name)
}

// Abort leaves the path as it was. After Commit it does nothing.
func (s *Sink) Abort() {
	if s.file != nil {
		s.file.Abort()
	}
}
