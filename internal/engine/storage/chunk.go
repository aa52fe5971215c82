package storage

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Chunk is a range of a file that filters decode.
type Chunk struct {
	Name           string // for errors; may be empty
	Offset, Stored int64  // its place in the file
	Size           int64  // once it is decoded
	Filters        []Filter
	Key            any  // identifies the chunk in the cache; must be comparable and unique
	Tight          bool // Limits.Memory is near, so use less memory at some cost in speed
}

// Chunk returns the decoded bytes of c, without reading them.
func (f *File) Chunk(c Chunk) (*Storage, error) {
	if len(c.Filters) == 0 {
		return f.Member(Member{Name: c.Name, Offset: c.Offset, Stored: c.Stored, Size: c.Size})
	}
	whole := &filteredChunk{Chunk: c, file: f}
	if err := f.Check(c.Offset, c.Stored); err != nil {
		return nil, whole.WrapErr(err)
	}
	if streamed, ok := whole.streamed(); ok {
		return New(streamed, c.Size, f.scope), nil
	}
	return New(whole, c.Size, f.scope), nil
}

// filteredChunk is the backing of a chunk with filters. Any read decodes all
// of it, and so verifies its checksums.
type filteredChunk struct {
	Chunk
	file *File
}

func (c *filteredChunk) Traits() Traits {
	return Traits{Access: Scattered, Stored: c.Stored, Remote: c.file.remote(), Held: c.held()}
}

// held returns the size of the decoded chunk's buffer, which must also fit the stored bytes.
func (c *Chunk) held() int64 { return max(c.Size, c.Stored) }

// Extent is all of the chunk, whichever of its bytes are wanted, unless it is in the cache.
func (c *filteredChunk) Extent(_, _ int64) Extent {
	if chunks.has(c.Key) {
		return Extent{}
	}
	return c.file.Extent(c.Offset, c.Stored)
}

func (c *filteredChunk) WrapErr(err error) error {
	return fault.InFile(fault.AtKey(fault.AtOffset(err, c.Offset), c.Name), c.file.name)
}

// filterSlack is extra buffer space for checksums and headers in one filter's output.
const filterSlack = 256

func (c *filteredChunk) Open(r Request) (Pass, error) {
	if err := cmp.Or(r.Scope.Limits.CheckExpansion(c.Size, c.Stored), limit.CheckAddressable(c.Size+c.Stored+filterSlack)); err != nil {
		return nil, err
	}
	c.file.NoteRead(r.Scope)
	return openDecoded(r, c.Key, c.file.scope.Origin, c.held(), func(out *chunkBytes) error { return c.decode(out, r) })
}

// decode runs the filters, alternating between two buffers. The caller has reserved memory for one.
func (c *filteredChunk) decode(d *chunkBytes, r Request) error {
	first := c.held() + filterSlack // so that it can take the output of a second filter
	if c.Tight {
		first = c.Stored
	}
	if err := c.fetch(d, first, r); err != nil {
		return err
	}
	return c.unfilter(d, r)
}

// unfilter turns the stored bytes in d into the decoded ones.
func (c *Chunk) unfilter(d *chunkBytes, r Request) error {
	room := c.held() + filterSlack
	for i, filter := range c.Filters {
		most := room
		if i < len(c.Filters)-1 {
			most = maxGrowth*room + maxOverhead
		}
		if err := r.Scope.CheckAlloc(int64(len(d.memory))); err != nil {
			return err
		}
		if err := c.apply(d, filter, room, most, r); err != nil {
			return err
		}
	}
	if int64(len(d.memory)) != c.Size {
		return fault.Damaged("a chunk has %d bytes, not %d", len(d.memory), c.Size)
	}
	return nil
}

// Between two filters a chunk may be larger than at either end: a byte may be stored
// as a difference of eight, and a compressor has headers.
const maxGrowth, maxOverhead = 8, 4 << 10

// ReadChunk returns the decoded bytes of a chunk whose Size is not known, in a slice of their own.
func (f *File) ReadChunk(chunk Chunk, r Request) ([]byte, error) {
	const firstGuess = 4 // times the stored bytes
	c := &filteredChunk{Chunk: chunk, file: f}
	var d chunkBytes
	if err := cmp.Or(f.Check(c.Offset, c.Stored), limit.CheckAddressable(c.Stored)); err != nil {
		return nil, c.WrapErr(err)
	}
	f.NoteRead(r.Scope)
	if err := c.fetch(&d, c.Stored, r); err != nil {
		return nil, c.WrapErr(err)
	}
	defer func() { d.buffer.Release() }()
	for _, filter := range c.Filters {
		room := max(int64(len(d.memory)), min(firstGuess*c.Stored, r.Room()/4)) + filterSlack
		if err := c.checkRoom(&d, room, r); err != nil {
			return nil, c.WrapErr(err)
		}
		if err := c.apply(&d, filter, room, math.MaxInt64/2, r); err != nil {
			return nil, c.WrapErr(err)
		}
	}
	if err := r.Scope.CheckAlloc(2 * int64(len(d.memory))); err != nil {
		return nil, c.WrapErr(err)
	}
	return slices.Clone(d.memory), nil
}

// fetch reads the stored bytes into a buffer of the given size.
func (c *filteredChunk) fetch(d *chunkBytes, size int64, r Request) error {
	if err := r.Scope.CheckAlloc(size); err != nil {
		return err
	}
	d.buffer = mem.TakeBuffer(int(size))
	d.memory = d.buffer.Bytes[:c.Stored]
	return c.file.FillFor(r, d.memory, c.Offset)
}

// apply runs one filter. If that needs more room it gets it, up to most and within the limits.
func (c *Chunk) apply(d *chunkBytes, filter Filter, room, most int64, r Request) error {
	for {
		err := d.apply(filter, int(room), r)
		if !errors.Is(err, io.ErrShortBuffer) {
			return err
		}
		claim, _ := errors.AsType[RoomError](err)
		if room >= most || claim.Need > uint64(most) {
			return fault.Damaged("%w", err)
		}
		if int64(claim.Need) > room {
			room = int64(claim.Need)
		} else {
			room = min(2*room, most)
		}
		if err := c.checkRoom(d, room, r); err != nil {
			return err
		}
	}
}

// checkRoom checks a buffer that is to be used beside d's.
func (c *Chunk) checkRoom(d *chunkBytes, room int64, r Request) error {
	return cmp.Or(r.Scope.Limits.CheckExpansion(room, c.Stored), limit.CheckAddressable(room), r.Scope.CheckAlloc(room+int64(len(d.memory))))
}

// apply runs one filter, and keeps the buffer that has its result. After an error, d is as it was.
func (d *chunkBytes) apply(filter Filter, room int, r Request) error {
	other := mem.TakeBuffer(room)
	out, err := runFilter(filter, other.Bytes, d.memory, r)
	if err == nil {
		d.memory = out
		if mem.Overlap(out, other.Bytes) {
			d.buffer, other = other, d.buffer
		}
	}
	other.Release()
	return err
}

func runFilter(filter Filter, dst, src []byte, r Request) ([]byte, error) {
	if scoped, ok := filter.(scopedFilter); ok {
		return scoped.DecodeIn(r.Scope, dst, src)
	}
	return filter.Decode(dst, src)
}
