package storage

import (
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// FromStream returns the next size bytes of r. They can be read once, and only as a whole.
func FromStream(r io.Reader, size int64, sc *scope.Scope) *Storage {
	return New(&stream{r: r, size: size}, size, sc)
}

type stream struct {
	r            io.Reader
	offset, size int64
}

func (s *stream) Traits() Traits { return Traits{Access: Sequential, Stored: s.size} }

func (s *stream) Open(Request) (Pass, error) { return s, nil }

func (s *stream) Fill(b []byte, offset int64) error {
	if offset != s.offset {
		return errors.New("a stream can only be read from front to back")
	}
	n, err := io.ReadFull(s.r, b)
	s.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Truncated("%d bytes of data are needed, but only %d are left", s.size, s.offset)
	}
	return err
}

func (*stream) Finish() error { return nil }

func (*stream) Release() {}
