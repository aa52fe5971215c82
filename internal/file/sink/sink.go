// Package sink is the inside of codec.Sink: the buffered output of one save,
// which is a stream, or a file or folder that is replaced atomically.
//
// An encoder converts: (*sink.Sink)(dst).
package sink

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
)

// Sink is one output. After a write fails, every later one fails too, and so
// does Commit, so an encoder need not check each small write.
type Sink struct {
	name     string
	scope    *scope.Scope
	meter    *scope.Meter
	buffered *bufio.Writer
	offset   int64
	file     *atomicfile.File   // nil for a stream
	folder   *atomicfile.Folder // nil unless the output is a folder
	outer    *Sink              // the sink that this one leads to, through a compressor
	siblings *siblings
	spool    *spool
	queue    *array.Queue

	replacement *checkpoint.Replacement // nil for a stream, and for one of a save's other files
	mode        atomicfile.Mode
	loads       int // how many loads the save had values from at the last check
}

const (
	bufferSize = 64 << 10
	maxWrite   = 8 << 20 // bytes between two checks of the context
)

// New returns a sink that writes to w.
func New(w io.Writer, sc *scope.Scope) *Sink {
	s := &Sink{siblings: new(siblings), scope: sc, meter: sc.NewMeter(0), buffered: bufio.NewWriterSize(guarded{w, sc}, bufferSize)}
	s.queue = &array.Queue{Save: sc}
	return s
}

// Create returns a sink whose Commit replaces path, and any shards that were
// saved to that path before. Commit or Abort must end it.
func Create(path string, sc *scope.Scope) (*Sink, error) {
	r := &checkpoint.Replacement{Path: path, Finders: []checkpoint.Finder{checkpoint.NamesOf(path, nil).OlderThanFile}, Scope: sc}
	mode, err := r.Check()
	if err != nil {
		return nil, fault.InFile(err, path)
	}
	s, err := create(path, mode, sc, atomicfile.Create)
	if err == nil && s.Folder() != "" {
		s.replacement = r
		s.loads = sc.Origin.Loads()
	}
	return s, err
}

// CreateAt is Create for one file of a checkpoint that the caller replaces; see atomicfile.CreateAt.
func CreateAt(path string, mode atomicfile.Mode, sc *scope.Scope) (*Sink, error) {
	return create(path, mode, sc, atomicfile.CreateAt)
}

// ErrReadOnly refuses a save that was given codec.FS.
var ErrReadOnly = errors.New("codec.FS is for reading only")

func create(path string, mode atomicfile.Mode, sc *scope.Scope, start func(string, atomicfile.Mode) (*atomicfile.File, error)) (*Sink, error) {
	if sc.FS != nil {
		return nil, fault.InFile(ErrReadOnly, path)
	}
	f, err := start(path, mode)
	if err != nil {
		return nil, fault.InFile(err, path)
	}
	s := New(f, sc)
	s.name = path
	s.file = f
	s.mode = mode
	return s, nil
}

// guarded writes under the context.
type guarded struct {
	w     io.Writer
	scope *scope.Scope
}

func (g guarded) Write(b []byte) (written int, err error) {
	if g.w == nil {
		return 0, fault.New(fs.ErrInvalid, "the writer is nil")
	}
	for piece := range slices.Chunk(b, maxWrite) {
		if err := g.scope.Canceled(); err != nil {
			return written, err
		}
		n, err := g.w.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
		if n < len(piece) {
			return written, io.ErrShortWrite
		}
	}
	return written, nil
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

// SetMeter has Stream report to meter.
func (s *Sink) SetMeter(meter *scope.Meter) { s.meter = meter }

// Meter returns what Stream reports to.
func (s *Sink) Meter() *scope.Meter { return s.meter }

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

// ReadAhead says which arrays Stream will be given next, so that they are read together.
// It replaces any earlier list.
func (s *Sink) ReadAhead(arrays []*array.Array, order dtype.Order) { s.queue.Expect(arrays, order) }

// Stream writes a's elements in row-major order to w, which is s or leads to
// it, in bounded pieces, and counts them as progress.
func (s *Sink) Stream(w io.Writer, a *array.Array, order dtype.Order) error {
	return s.queue.Stream(a, order, func(piece []byte) error {
		if err := s.scope.Canceled(); err != nil {
			return err
		}
		n, err := w.Write(piece)
		if !s.spool.holds(a) { // Spool has counted those
			s.meter.Add(n)
		}
		return err
	})
}

// Finish flushes the output and closes its file, which does not have its name yet.
func (s *Sink) Finish() error {
	if s.siblings.err != nil {
		return s.siblings.err
	}
	if err := s.buffered.Flush(); err != nil || s.file == nil {
		return err
	}
	s.buffered = bufio.NewWriterSize(s.file, 1) // thousands of finished shards may wait for their names
	return s.file.Finish(!s.scope.NoSync)
}

// Commit flushes the output and, for a path, puts the file and its siblings in place.
func (s *Sink) Commit() error {
	defer s.Abort()
	if s.folder != nil {
		return fault.InFile(s.commitFolder(), s.name)
	}
	if err := s.Finish(); err != nil || s.Folder() == "" {
		return fault.InFile(err, s.name)
	}
	if err := s.scope.Canceled(); err != nil {
		return fault.InFile(err, s.name)
	}
	if s.replacement == nil {
		return s.replace(!s.scope.NoSync)
	}
	return fault.InFile(s.replacement.Commit(len(s.siblings.sinks) > 0, s.install), s.name)
}

// CommitAs puts a finished file in place under another name in its folder.
func (s *Sink) CommitAs(name string, syncFolder bool) error {
	s.file.SetName(name)
	return s.replace(syncFolder)
}

// Abort leaves the path as it was. After Commit it does nothing.
func (s *Sink) Abort() {
	s.queue.Close()
	s.spool.remove()
	s.spool = nil
	for _, sibling := range s.siblings.sinks {
		sibling.Abort()
	}
	if s.file != nil {
		s.file.Abort()
	}
	if s.folder != nil {
		s.folder.Abort()
	}
}
