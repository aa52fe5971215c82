package storage

import (
	"bytes"
	"fmt"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// Filter undoes one step of a chunk's encoding. Package codec documents it.
type Filter interface {
	Decode(dst, src []byte) ([]byte, error)
}

// scopedFilter is a Filter that is slow or needs memory of its own, and so heeds the read's context and limits.
type scopedFilter interface {
	DecodeIn(sc *scope.Scope, dst, src []byte) ([]byte, error)
}

// RoomError is a filter's report that dst is too short. It matches io.ErrShortBuffer.
type RoomError struct {
	Need uint64 // the size that a header claims, or 0
}

func (e RoomError) Error() string {
	if e.Need == 0 {
		return "a chunk decodes to more bytes than it should have"
	}
	return fmt.Sprintf("a chunk claims %d bytes, which is more than it should have", e.Need)
}

func (RoomError) Unwrap() []error { return []error{io.ErrShortBuffer, fault.ErrDamaged} }

// Shuffle is the filter for elements of this size that are stored as planes:
// the first byte of every element, then the second, and so on.
type Shuffle int

// Decode leaves the bytes after the last whole element as they are.
func (size Shuffle) Decode(dst, src []byte) ([]byte, error) {
	if len(src) > len(dst) {
		return nil, RoomError{uint64(len(src))}
	}
	if size <= 0 {
		return nil, fault.Damaged("cannot unshuffle a chunk of %d bytes with an element size of %d", len(src), size)
	}
	whole := len(src) - len(src)%int(size)
	if whole > 0 {
		simd.Interleave(dst[:whole], src[:whole], int(size))
	}
	copy(dst[whole:], src[whole:])
	return dst[:len(src)], nil
}

// Inflate is the filter for a zlib stream.
type Inflate struct{}

// Decode verifies the stream's Adler-32.
func (f Inflate) Decode(dst, src []byte) ([]byte, error) { return f.DecodeIn(scope.Default, dst, src) }

// DecodeIn is Decode that can be canceled.
func (Inflate) DecodeIn(sc *scope.Scope, dst, src []byte) ([]byte, error) {
	m := Member{Stored: int64(len(src)), Method: Zlib}
	z, err := newInflater(io.NewSectionReader(bytes.NewReader(src), 0, m.Stored), &m, sc)
	if err != nil {
		return nil, err
	}
	defer z.release()
	for err == nil && z.offset < int64(len(dst)) { // finish reports the error again
		if err := sc.Canceled(); err != nil {
			return nil, err
		}
		_, err = z.read(dst[z.offset:])
	}
	m.Size = z.offset
	if err == nil {
		if more, _ := z.flate.Read(z.skipped[:1]); more > 0 {
			return nil, RoomError{}
		}
	}
	return dst[:m.Size], z.finish()
}
