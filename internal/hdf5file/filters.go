package hdf5file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tensorio/tensorio/internal/compress/lzf"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// filteredChunk is the backing of a chunk that went through filters. Any read
// decodes all of it, and so verifies its checksums.
type filteredChunk struct {
	of *chunked
	*chunk
	tight bool // see chunkWalk
}

func (c filteredChunk) Traits() storage.Traits {
	return storage.Traits{Access: storage.Scattered, Stored: c.size, Held: c.of.chunkSize}
}

// Extent is all of the chunk, whichever of its bytes are wanted.
func (c filteredChunk) Extent(_, _ int64) storage.Extent {
	return c.of.file.input.Extent(c.of.file.base+c.address, c.size)
}

func (c filteredChunk) WrapErr(err error) error {
	return c.of.wrapErr(fault.AtOffset(err, c.of.file.base+c.address))
}

func (c filteredChunk) Open(r storage.Request) (storage.Pass, error) {
	size := c.of.chunkSize
	if size/storage.MaxInflation > c.size {
		return nil, fault.Damaged("a chunk of %d bytes cannot be stored in %d", size, c.size)
	}
	if err := cmp.Or(r.Scope.Limits.CheckExpansion(size, c.size), limit.CheckAddressable(size+c.size)); err != nil {
		return nil, err
	}
	// The read has reserved the decoded chunk. Decoding takes a second buffer.
	second := max(size, c.size) // of one size, any buffer serves any stage
	if c.tight && !slices.ContainsFunc(c.of.filters, func(f filter) bool { return f.id == shuffleFilter }) {
		second = c.size
	}
	if err := r.Scope.CheckAlloc(second); err != nil {
		return nil, err
	}
	c.of.file.input.NoteRead(r.Scope)
	decoded := mem.TakeBuffer(int(second))
	decoded.Bytes = decoded.Bytes[:c.size]
	if err := c.decode(decoded, r); err != nil {
		decoded.Release()
		return nil, err
	}
	return decodedChunk{decoded}, nil
}

// decodedChunk is the pass that reads a filteredChunk.
type decodedChunk struct{ buffer *mem.Buffer }

func (c decodedChunk) Fill(dst []byte, offset int64) error {
	copy(dst, c.buffer.Bytes[offset:])
	return nil
}

func (c decodedChunk) Bytes() []byte { return c.buffer.Bytes }

func (c decodedChunk) Finish() error { return nil }

func (c decodedChunk) Release() { c.buffer.Release() }

// decode reads the chunk into b, and undoes its filters from the last to the first.
func (c filteredChunk) decode(b *mem.Buffer, r storage.Request) error {
	sc, f := r.Scope, c.of.file
	if err := f.input.FillFor(r, b.Bytes, f.base+c.address); err != nil {
		return err
	}
	for i, filter := range slices.Backward(c.of.filters) {
		var err error
		switch {
		case c.skips(i):
		case filter.id == fletcher32Filter:
			b.Bytes, err = checkFletcher32(b.Bytes)
		case filter.id == shuffleFilter:
			err = replace(b, int64(len(b.Bytes)), func(dst, src []byte) error { return unshuffle(dst, src, filter.first) })
		case filter.id == lzfFilter:
			err = replace(b, c.sizeBefore(i), lzf.Decode)
		default:
			err = replace(b, c.sizeBefore(i), func(dst, src []byte) error { return inflate(dst, src, sc) })
		}
		if err != nil {
			return err
		}
	}
	if int64(len(b.Bytes)) != c.of.chunkSize {
		return fault.Damaged("a chunk has %d bytes, not %d", len(b.Bytes), c.of.chunkSize)
	}
	return nil
}

func (c *chunk) skips(filter int) bool { return c.skipped>>filter&1 != 0 }

// sizeBefore returns the size of what went into the one filter that compresses.
func (c filteredChunk) sizeBefore(compressor int) int64 {
	size := c.of.chunkSize
	for i, filter := range c.of.filters[:compressor] {
		if filter.id == fletcher32Filter && !c.skips(i) {
			size += checksumSize
		}
	}
	return size
}

// checkFletcher32 returns the data before the checksum.
func checkFletcher32(b []byte) ([]byte, error) {
	end := len(b) - checksumSize
	if end < 0 {
		return nil, fault.Damaged("a chunk has no room for its Fletcher-32 checksum")
	}
	sum, stored := fletcher32(b[:end]), binary.LittleEndian.Uint32(b[end:])
	old := bits.RotateLeft32(bits.ReverseBytes32(sum), 16) // before 1.6.3, HDF5 summed in the machine's byte order
	if stored != sum && stored != old {
		return nil, fault.Damaged("a chunk has the Fletcher-32 checksum %08x, but %08x is stored", sum, stored)
	}
	return b[:end], nil
}

// unshuffle undoes the shuffle filter. Bytes after the last whole element stay as they are.
func unshuffle(dst, src []byte, elementSize int64) error {
	if elementSize == 0 {
		return fault.Damaged("the shuffle filter has no element size")
	}
	whole := int64(len(src)) / elementSize * elementSize
	if whole > 0 {
		simd.Interleave(dst[:whole], src[:whole], int(elementSize))
	}
	copy(dst[whole:], src[whole:])
	return nil
}

func inflate(dst, src []byte, sc *scope.Scope) error {
	input := storage.NewFile("", bytes.NewReader(src), int64(len(src)), sc)
	s, err := input.Member(storage.Member{Stored: input.Size(), Size: int64(len(dst)), Method: storage.Zlib})
	if err != nil {
		return err
	}
	return s.ReadWhole(dst, storage.Request{Scope: sc})
}

// replace has decode make size new bytes from b's.
func replace(b *mem.Buffer, size int64, decode func(dst, src []byte) error) error {
	other := mem.TakeBuffer(int(size))
	defer other.Release()
	b.Bytes, other.Bytes = other.Bytes, b.Bytes
	return decode(b.Bytes, other.Bytes)
}
