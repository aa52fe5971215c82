// Package source is the inside of codec.Source: the input of one load, which
// is a file or a stream, and everything that the load holds open.
//
// A decoder converts: (*source.Source)(src).
package source

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/tensor"
)

// Source is one input. Keep is safe for concurrent use.
type Source struct {
	name      string
	onDisk    bool // name is a path
	inner     bool
	gunzipped bool
	scope     *scope.Scope
	load      *load
	file      *storage.File // nil for a stream that is not buffered
	stream    *stream
	head      []byte
	memo      any
}

// load is what a source shares with its shards and with what it wraps.
type load struct {
	eager bool

	mu      sync.Mutex
	arrays  []*array.Array
	closers []io.Closer
	closed  bool
}

// New returns a source with no input yet. If eager is set, Finish will read its tensors.
func New(sc *scope.Scope, eager bool) *Source {
	return &Source{scope: sc, load: &load{eager: eager}}
}

// UseReaderAt makes r the input.
func (s *Source) UseReaderAt(r io.ReaderAt, size int64) error {
	if size < 0 {
		return errors.New("the size of the input is negative")
	}
	s.file = storage.NewFile(s.name, r, size, s.scope)
	return s.load.hold(s.file)
}

// UseStream makes r the input.
func (s *Source) UseStream(r io.Reader) error {
	s.stream = &stream{r: r, scope: s.scope}
	return nil
}

// Inner returns a source for what s wraps, such as the contents of a gzip file.
// It has its own copy of the options.
func (s *Source) Inner(r io.Reader) *Source {
	sc := s.scope.Fresh()
	return &Source{name: s.name, inner: true, scope: sc, load: s.load, stream: &stream{r: r, scope: sc}}
}

// IsInner reports whether Inner made s, so that nothing else will read what follows its value.
func (s *Source) IsInner() bool { return s.inner }

// Name returns the path, or "" if there is none.
func (s *Source) Name() string { return s.name }

// Scope returns the scope of the load.
func (s *Source) Scope() *scope.Scope { return s.scope }

// Eager reports whether all tensors will be read before the load returns.
func (s *Source) Eager() bool { return s.load.eager }

// Streaming reports whether the input can only be read from front to back. A
// decoder that can then work from Reader should, and take no byte too many.
func (s *Source) Streaming() bool { return s.file == nil }

// HeadSize is enough for every signature, and for most headers of an .npy.
const HeadSize = 512

// Head returns the first HeadSize bytes, or all if there are fewer. From a
// stream it takes them early, so a decoder that must not overshoot avoids it.
func (s *Source) Head() ([]byte, error) {
	if s.head != nil {
		return s.head, nil
	}
	if s.Streaming() {
		return s.stream.peek(HeadSize)
	}
	head := make([]byte, min(HeadSize, s.file.Size()))
	if err := s.file.Fill(head, 0); err != nil {
		return nil, err
	}
	s.head = head
	return head, nil
}

// Peek is Head, but waits for only n bytes of a stream.
func (s *Source) Peek(n int) ([]byte, error) {
	if s.Streaming() {
		return s.stream.peek(n)
	}
	return s.Head()
}

// Reader returns the input from its start, unbuffered. A stream has only one reader.
func (s *Source) Reader() io.Reader {
	if s.Streaming() {
		return s.stream
	}
	return io.NewSectionReader(s.file, 0, s.file.Size())
}

// File returns the input with random access. It reads a stream into memory.
func (s *Source) File() (*storage.File, error) {
	if s.Streaming() {
		data, err := s.All()
		if err == nil {
			err = s.UseReaderAt(bytes.NewReader(data), int64(len(data)))
		}
		if err != nil {
			return nil, err
		}
	}
	return s.file, nil
}

// All returns the whole input in new memory.
func (s *Source) All() ([]byte, error) {
	if s.Streaming() {
		return readUpTo(s.stream, -1, s.Scope())
	}
	whole, err := s.file.Stretch(0, s.file.Size())
	if err != nil {
		return nil, err
	}
	return array.Contents(whole)
}

// Memo returns what parse makes of s, calling it only once for the check of a
// signature and the decoding that follows.
func Memo[T any](s *Source, parse func(*Source) (T, error)) (T, error) {
	if known, ok := s.memo.(T); ok {
		return known, nil
	}
	parsed, err := parse(s)
	if err == nil {
		s.memo = parsed
	}
	return parsed, err
}

// Keep returns a finished array as a tensor for the tree. Every tensor that a
// decoder returns goes through it, so that an eager load can read them all
// together. Arrays that only lead up to a finished one do not.
func (s *Source) Keep(a *array.Array) *tensor.Tensor {
	if l := s.load; l.eager {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.arrays = append(l.arrays, a)
	}
	return bridge.Tensor(a)
}

// Finish reads the tensors of an eager load into memory.
func (s *Source) Finish() error { return array.Load(s.load.arrays, s.scope) }

// hold has Close close c.
func (l *load) hold(c io.Closer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errors.Join(fault.New(fs.ErrClosed, "the file is closed"), c.Close())
	}
	l.closers = append(l.closers, c)
	return nil
}

// Close closes all that the load opened. A second call does nothing.
func (s *Source) Close() error {
	l := s.load
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for i := len(l.closers) - 1; i >= 0; i-- {
		errs = append(errs, l.closers[i].Close())
	}
	l.closers, l.closed = nil, true
	return errors.Join(errs...)
}
