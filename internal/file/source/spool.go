package source

import (
	"bytes"
	"io"
	"os"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// maxBuffered is the most of a stream that is held in memory for random access.
const maxBuffered = 8 << 20

// buffer gives a stream random access. A long one goes to a temporary file, so
// that it is not in memory beside the tensors that are read from it.
func (s *Source) buffer() error {
	if err := s.stream.rewind(); err != nil {
		return err
	}
	start, err := readUpTo(io.LimitReader(s.stream, maxBuffered), -1, s.scope)
	if err != nil {
		return err
	}
	if len(start) < maxBuffered {
		return Bytes(start)(s)
	}
	all := io.MultiReader(bytes.NewReader(start), s.stream)
	f, err := os.CreateTemp("", "tensorio-*.tmp")
	if err != nil { // as on a read-only system, or in a browser
		return s.bufferInMemory(all)
	}
	_ = os.Remove(f.Name()) // on systems that allow this, even a kill leaves nothing behind
	if err := s.load.closeLater(temporary{f}); err != nil {
		return err
	}
	size, err := io.Copy(&spooler{file: f, source: s}, all)
	if err != nil {
		return fault.EOF(err, "the middle of the stream")
	}
	s.scope.Release(int64(cap(start)))
	return ReaderAt(f, size)(s)
}

func (s *Source) bufferInMemory(r io.Reader) error {
	data, err := readUpTo(r, -1, s.scope)
	if err != nil {
		return err
	}
	return Bytes(data)(s)
}

// spooler writes no more than the limit on memory, so that an endless stream cannot fill the disk.
type spooler struct {
	file    *os.File
	source  *Source
	written int64
}

func (w *spooler) Write(b []byte) (int, error) {
	w.written += int64(len(b))
	if err := w.source.scope.Limits.CheckMemory(w.written); err != nil {
		return 0, err
	}
	return w.file.Write(b)
}

type temporary struct{ *os.File }

func (t temporary) Close() error {
	err := t.File.Close()
	_ = os.Remove(t.Name())
	return err
}
