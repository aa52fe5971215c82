package hdf5file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tensorio/tensorio/codec"
)

// cursor takes the fields of one structure in turn. It keeps its first error,
// from reading the structure or from passing its end, and gives zeros after that.
type cursor struct {
	file   *File
	what   string // the structure, for errors
	offset int64  // of the structure in the input, or -1
	all    []byte
	rest   []byte
	err    error
}

func (f *File) cursor(what string, b []byte) *cursor {
	return &cursor{file: f, what: what, offset: -1, all: b, rest: b}
}

func (f *File) failed(err error) *cursor { return &cursor{file: f, err: err} }

// damaged fails c, and returns its first error.
func (c *cursor) damaged(format string, args ...any) error {
	if c.err == nil {
		c.err = &codec.Error{Offset: c.offset, Err: damaged("%s %s", c.what, fmt.Sprintf(format, args...))}
		c.rest = nil
	}
	return c.err
}

func (c *cursor) unknownVersion(version int) error {
	return cmp.Or(c.err, unsupported("%s has the unknown version %d", c.what, version))
}

// extend reads all n bytes of a structure that was peeked at, and returns a cursor at c's place.
func (c *cursor) extend(n int64) *cursor {
	if c.err != nil {
		return c
	}
	whole := c.file.read(c.what, "", c.offset-c.file.base, n)
	whole.skip(len(c.all) - len(c.rest))
	return whole
}

// take returns the next n bytes, or none if there are fewer.
func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.rest)) {
		_ = c.damaged("is too short for its fields")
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

func (c *cursor) numbers(count, size int) []int64 {
	numbers := make([]int64, count)
	for i := range numbers {
		numbers[i] = c.number(size)
	}
	return numbers
}

func (c *cursor) byte() int      { return int(c.number(1)) }
func (c *cursor) uint16() int    { return int(c.number(2)) }
func (c *cursor) uint32() int64  { return c.number(4) }
func (c *cursor) length() int64  { return c.number(c.file.lengthSize) }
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
	return string(untilNUL(c.take(roundUp(int64(len(untilNUL(c.rest)))+1, align))))
}

func untilNUL(b []byte) []byte {
	if end := bytes.IndexByte(b, 0); end >= 0 {
		return b[:end]
	}
	return b
}

func (c *cursor) expect(signature string) {
	if found := c.take(int64(len(signature))); string(found) != signature {
		_ = c.damaged("starts with %q, not %q", found, signature)
	}
}

// verify compares the checksum at the structure's end, drops it, and returns c.
func (c *cursor) verify() *cursor {
	if len(c.rest) < checksumSize {
		_ = c.damaged("has no room for its checksum")
		return c
	}
	end := len(c.all) - checksumSize
	c.rest = c.rest[:len(c.rest)-checksumSize]
	c.compare(lookup3(c.all[:end]), binary.LittleEndian.Uint32(c.all[end:]))
	return c
}

func (c *cursor) compare(computed, stored uint32) {
	if computed != stored {
		_ = c.damaged("has the checksum %08x, but %08x is stored", computed, stored)
	}
}

// plus and times are for sizes from the file. An overflow gives the largest int64, which every check refuses.
func plus(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

func times(a, b int64) int64 {
	if high, low := bits.Mul64(uint64(a), uint64(b)); high != 0 || low > math.MaxInt64 {
		return math.MaxInt64
	}
	return a * b
}

func toInts(lengths ...int64) ([]int, error) {
	ints := make([]int, len(lengths))
	for i, n := range lengths {
		if n > math.MaxInt {
			return nil, codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", n)
		}
		ints[i] = int(n)
	}
	return ints, nil
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(n, align int64) int64 { return ceilDiv(n, align) * align }

func log2(n int64) int { return bits.Len64(uint64(n)|1) - 1 }

func isPowerOfTwo(n int64) bool { return n > 0 && n&(n-1) == 0 }

// bytesFor returns the size of a field that holds numbers up to n.
func bytesFor(n int64) int { return log2(n)/8 + 1 }
