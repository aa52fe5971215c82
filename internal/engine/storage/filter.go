package storage

import (
	"bytes"
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// Filter undoes one step of a chunk's encoding. Package codec documents it.
type Filter interface {
	Decode(dst, src []byte) ([]byte, error)
}

// Shuffle is the filter for elements of this size that are stored as planes:
// the first byte of every element, then the second, and so on.
type Shuffle int

// Decode leaves the bytes after the last whole element as they are.
func (size Shuffle) Decode(dst, src []byte) ([]byte, error) {
	if size <= 0 || len(src) > len(dst) {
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
func (Inflate) Decode(dst, src []byte) ([]byte, error) { return inflateAll(dst, src, scope.Default) }

func inflateAll(dst, src []byte, sc *scope.Scope) ([]byte, error) {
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
	return dst[:m.Size], z.finish()
}
