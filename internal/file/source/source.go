// Package source is the inside of codec.Source: the input of one load, which
// is a file or a stream, and everything that the load holds open.
//
// A decoder converts: (*source.Source)(src).
package source

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/metadata"
)

// Source is one input. TrackTensor is safe for concurrent use.
type Source struct {
	name         string
	at           *place          // nil if it has no path
	version      *version        // nil unless it is a file that can be opened again
	guard        *overwriteGuard // nil unless it is the file of the load, on a disk
	tracker      *array.Tracker
	metadata     *metadata.Table
	isFolder     bool
	absent       error // why the fs.FS could not open what is taken for a folder
	isolated     bool  // see Isolate
	inner        bool  // s is the contents of a compressed file
	hasDecoder   bool  // see NoteFormat
	decompressed bool
	explained    bool
	scope        *scope.Scope
	load         *load
	file         *storage.File // nil for a stream that is not buffered
	stream       *stream
	member       *storage.Storage // the archive's member that s is, or nil
	bufferErr    error            // is kept, since a stream cannot be read again
	head         []byte
	memo         any
	siblings     *siblings // made at the first use, under load.mu
}

// Name returns the path, or "" if there is none.
func (s *Source) Name() string { return s.name }

// Scope returns the scope of the load.
func (s *Source) Scope() *scope.Scope { return s.scope }

// Metadata returns the metadata of the file that s is, or is the model of. Only its decoder may use it.
func (s *Source) Metadata() *metadata.Table { return s.metadata }

// Eager reports whether all tensors will be read before the load returns.
func (s *Source) Eager() bool { return s.load.eager }

// Finishes reports whether the load closes the file before it returns, having read all that it gives.
func (s *Source) Finishes() bool { return s.load.finishes(s.scope) }

// Streaming reports whether the input can only be read from front to back. A
// decoder that can then work from Reader should do so, and not read past its value.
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
	// The first request to a large remote file fetches enough for most headers, which saves a round trip.
	if err := s.file.Prefetch(0, max(int64(len(head)), min(s.file.Size()/1024, 64<<10))); err != nil {
		return nil, err
	}
	if err := s.file.Fill(head, 0); err != nil {
		return nil, err
	}
	s.head = head
	return head, nil
}

// Reader returns the input from its start, unbuffered. A stream has only one reader.
func (s *Source) Reader() io.Reader {
	if s.Streaming() {
		return s.stream
	}
	return io.NewSectionReader(s.file, 0, s.file.Size())
}

// File returns the input with random access. It reads a stream to its end.
func (s *Source) File() (*storage.File, error) {
	if s.Streaming() && s.bufferErr == nil {
		s.bufferErr = s.buffer()
	}
	return s.file, s.bufferErr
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

// SharesStream reports whether the input is a stream whose rest the caller may
// read, so that a decoder must take no byte past its value.
func (s *Source) SharesStream() bool {
	return s.Streaming() && !s.inner && !s.scope.AllValues && (s.Eager() || s.at == nil)
}

// NoteMore says that further values follow the one that was decoded.
func (s *Source) NoteMore() { s.load.more.Store(true) }

// NoteFormat names the codec that is about to decode s. A load's format is the
// first one noted, so a codec's siblings do not change it. Call undo if it fails.
func (s *Source) NoteFormat(name string) (undo func()) {
	s.member.NoteRead(s.scope) // so that the load verifies its checksum
	s.hasDecoder = true
	s.load.format.CompareAndSwap(nil, &name)
	return func() { s.load.format.CompareAndSwap(&name, nil) }
}
