package hdf5file

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// cursor takes the fields of one structure in turn. Past the end it gives
// zeros, and err reports that.
type cursor struct {
	file   *File
	what   string // the structure, for errors
	offset int64  // of the structure in the input, or -1
	all    []byte
	rest   []byte
	short  bool
}

func (f *File) cursor(what string, b []byte) *cursor {
	return &cursor{file: f, what: what, offset: -1, all: b, rest: b}
}

func (c *cursor) damaged(format string, args ...any) error {
	return fault.AtOffset(fault.Damaged(c.what+" "+format, args...), c.offset)
}

func (c *cursor) err() error {
	if c.short {
		return c.damaged("is too short for its fields")
	}
	return nil
}

func (c *cursor) unknownVersion(version int) error {
	if c.short {
		return c.err()
	}
	return fault.Unsupported("%s has the unknown version %d", c.what, version)
}

// take returns the next n bytes, or none if there are fewer.
func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.rest)) {
		c.short = true
		c.rest = nil
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) skip(n int) { c.take(int64(n)) }

// maxNumber stands for any larger one, so that a few can be added without overflow.
const maxNumber = 1 << 60

// number takes an unsigned, little-endian integer of size bytes.
func (c *cursor) number(size int) int64 {
	var n int64
	for i, b := range c.take(int64(size)) {
		if b != 0 && (i > 7 || i == 7 && b >= maxNumber>>56) {
			return maxNumber
		}
		n |= int64(b) << (8 * i)
	}
	return n
}

func (c *cursor) byte() int     { return int(c.number(1)) }
func (c *cursor) uint16() int   { return int(c.number(2)) }
func (c *cursor) uint32() int64 { return c.number(4) }
func (c *cursor) length() int64 { return c.number(c.file.lengthSize) }

func (c *cursor) address() int64 { return c.optional(c.file.offsetSize) }

// optional is number for a field in which all ones mean undefined.
func (c *cursor) optional(size int) int64 {
	if len(c.rest) >= size && len(bytes.TrimLeft(c.rest[:size], "\xff")) == 0 {
		c.skip(size)
		return undefined
	}
	return c.number(size)
}

// text takes a string and its NUL, padded to a multiple of align bytes.
func (c *cursor) text(align int64) string {
	return beforeNUL(c.take(roundUp(int64(len(untilNUL(c.rest)))+1, align)))
}

func untilNUL(b []byte) []byte {
	b, _, _ = bytes.Cut(b, []byte{0})
	return b
}

func beforeNUL(b []byte) string { return string(untilNUL(b)) }

func (c *cursor) expect(signature string) error {
	if found := c.take(int64(len(signature))); string(found) != signature {
		return c.damaged("starts with %q, not %q", found, signature)
	}
	return nil
}

// verify compares the checksum at the structure's end, and drops it.
func (c *cursor) verify() error {
	if len(c.rest) < checksumSize {
		return c.damaged("has no room for its checksum")
	}
	end := len(c.all) - checksumSize
	c.rest = c.rest[:len(c.rest)-checksumSize]
	return c.compare(lookup3(c.all[:end]), binary.LittleEndian.Uint32(c.all[end:]))
}

func (c *cursor) compare(computed, stored uint32) error {
	if computed != stored {
		return c.damaged("has the checksum %08x, but %08x is stored", computed, stored)
	}
	return nil
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(n, align int64) int64 { return ceilDiv(n, align) * align }

func log2(n int64) int { return bits.Len64(uint64(n)|1) - 1 }

func isPowerOfTwo(n int64) bool { return n > 0 && n&(n-1) == 0 }

// bytesFor returns the size of a field that holds numbers up to n.
func bytesFor(n int64) int { return log2(n)/8 + 1 }
