package gguf

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
)

// The bounds on one read of a header. Reads grow with the header, so that a
// vocabulary takes few of them and a small header brings in little else.
const (
	minRead = 4 << 10
	maxRead = 1 << 20
)

// scanner reads a header from front to back. After an error, which stays in
// err, it gives zeros.
type scanner struct {
	file      *io.SectionReader
	budget    codec.Budget
	order     binary.ByteOrder
	countSize int // of a count, a length or a dimension

	offset int64  // of the next byte to take
	ahead  []byte // from offset on
	room   []byte
	err    error
}

// check keeps the first error, and reports whether there is none.
func (s *scanner) check(err error) bool {
	s.err = cmp.Or(s.err, err)
	return s.err == nil
}

// claim reports whether n items of at least the given size can follow.
func (s *scanner) claim(n int64, size int) bool {
	if s.err == nil && n > (s.file.Size()-s.offset)/int64(size) {
		s.err = codec.Errorf(codec.ErrTruncated, "truncated: the header needs %d × %d bytes at byte %d, but the file has only %d",
			n, size, s.offset, s.file.Size())
	}
	return s.err == nil && s.check(s.budget.CheckHeader(s.offset+n*int64(size)))
}

// take returns the next n bytes, which last until the next call, or nil.
func (s *scanner) take(n int64) []byte {
	if !s.claim(n, 1) || n > int64(len(s.ahead)) && !s.readAhead(n) {
		return nil
	}
	taken := s.ahead[:n]
	s.ahead = s.ahead[n:]
	s.offset += n
	return taken
}

// readAhead brings in at least the next n bytes.
func (s *scanner) readAhead(n int64) bool {
	size := min(max(n, min(max(s.offset, minRead), maxRead)), s.file.Size()-s.offset)
	if size > int64(len(s.room)) {
		if !s.check(s.budget.Reserve(size)) {
			return false
		}
		s.room = make([]byte, size)
	}
	kept := copy(s.room, s.ahead)
	s.ahead = s.room[:size]
	_, err := s.file.ReadAt(s.ahead[kept:], s.offset+int64(kept))
	return s.check(err)
}

// unsigned reads a number of the given size.
func (s *scanner) unsigned(size int) uint64 {
	switch b := s.take(int64(size)); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(s.order.Uint16(b))
	case 4:
		return uint64(s.order.Uint32(b))
	case 8:
		return s.order.Uint64(b)
	}
	return 0
}

// count reads a count, a length or a dimension.
func (s *scanner) count() int64 { return int64(min(s.unsigned(s.countSize), math.MaxInt64)) }

func (s *scanner) text() string {
	b := s.take(s.count())
	if !s.check(s.budget.Reserve(int64(len(b)))) {
		return ""
	}
	return string(b)
}

// numbers returns a little-endian copy of n numbers of the given size.
func (s *scanner) numbers(n int64, size int) []byte {
	if !s.claim(n, size) || !s.check(s.budget.Reserve(n*int64(size))) {
		return nil
	}
	b := slices.Clone(s.take(n * int64(size)))
	if s.order == binary.BigEndian {
		for number := range slices.Chunk(b, size) {
			slices.Reverse(number)
		}
	}
	return b
}
