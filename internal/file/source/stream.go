package source

import (
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// stream reads r under the context, and keeps its first HeadSize bytes.
type stream struct {
	r       io.Reader
	scope   *scope.Scope
	head    []byte
	offset  int64 // what Read has returned; it trails head after a peek
	stalled int
	ended   bool
}

const (
	maxRead   = 8 << 20
	maxStalls = 100
)

func (s *stream) Read(b []byte) (n int, err error) {
	if s.offset < int64(len(s.head)) {
		n = copy(b, s.head[s.offset:])
	} else {
		n, err = s.pull(b)
	}
	s.offset += int64(n)
	return n, err
}

// rewind goes back to the start, which is possible while all that was read is in head.
func (s *stream) rewind() error {
	if s.offset > int64(len(s.head)) {
		return fault.Unsupported("the format needs random access after it has read %d bytes of a stream; "+
			"its Decode must use Source.Section, not Source.Reader", s.offset)
	}
	s.offset = 0
	return nil
}

func (s *stream) pull(b []byte) (int, error) {
	if err := s.scope.Canceled(); err != nil || len(b) == 0 {
		return 0, err
	}
	n, err := s.r.Read(b[:min(len(b), maxRead)])
	s.head = append(s.head, b[:min(n, HeadSize-len(s.head))]...)
	s.ended = errors.Is(err, io.EOF)
	s.stalled++
	if n > 0 {
		s.stalled = 0
	} else if err == nil && s.stalled > maxStalls {
		err = io.ErrNoProgress
	}
	return n, err
}

func (s *stream) peek(n int) ([]byte, error) {
	var room [HeadSize]byte
	for len(s.head) < n && !s.ended {
		if _, err := s.pull(room[len(s.head):]); err != nil && !s.ended {
			return nil, fault.EOF(err, "its first bytes")
		}
	}
	return s.head, nil
}

// ReadClaimed reads n bytes from r into new memory that is aligned for any
// type. Since n is only a claim, the memory grows as the bytes arrive.
func ReadClaimed(r io.Reader, n int64, sc *scope.Scope) ([]byte, error) {
	if n < 0 {
		return nil, fault.Damaged("a length of %d bytes is negative", n)
	}
	if err := sc.CheckClaim(n); err != nil {
		return nil, err
	}
	data, err := readUpTo(r, n, sc)
	if err == nil && int64(len(data)) < n {
		return nil, fault.Truncated("%d bytes of data are needed, but only %d are left", n, len(data))
	}
	return data, err
}

// readUpTo reads until r ends or, if most is not negative, has given that many bytes.
func readUpTo(r io.Reader, most int64, sc *scope.Scope) ([]byte, error) {
	var data []byte
	for int64(len(data)) != most {
		if len(data) == cap(data) {
			size := max(2*int64(len(data)), 4<<10)
			if most >= 0 {
				size = stepTowards(most, int64(len(data)))
			}
			if err := limit.CheckAddressable(size); err != nil {
				return nil, err
			}
			if err := sc.Reserve(size - int64(len(data))); err != nil {
				return nil, err
			}
			data = append(mem.Alloc(int(size))[:0], data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			break
		}
		if err != nil {
			return nil, fault.EOF(err, "the middle of the stream")
		}
	}
	return data, nil
}

// stepTowards returns the next size of a buffer that grows towards a claimed size.
// The sizes are fractions of the claim, so that the last copy is a small one.
func stepTowards(claimed, have int64) int64 {
	const growth, first = 32, 1 << 20
	for claimed > first && claimed/growth > have {
		claimed /= growth
	}
	return claimed
}
