package storage

import (
	"cmp"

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
func (c *filteredChunk) held() int64 { return max(c.Size, c.Stored) }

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
	room := c.held() + filterSlack
	first := room // so that it can take the output of a second filter
	if c.Tight {
		first = c.Stored
	}
	if err := r.Scope.CheckAlloc(first); err != nil {
		return err
	}
	d.buffer = mem.TakeBuffer(int(first))
	d.memory = d.buffer.Bytes[:c.Stored]
	if err := c.file.FillFor(r, d.memory, c.Offset); err != nil {
		return err
	}
	for _, filter := range c.Filters {
		if err := r.Scope.CheckAlloc(int64(len(d.memory))); err != nil {
			return err
		}
		if err := d.apply(filter, int(room), r); err != nil {
			return err
		}
	}
	if int64(len(d.memory)) != c.Size {
		return fault.Damaged("a chunk has %d bytes, not %d", len(d.memory), c.Size)
	}
	return nil
}

// apply runs one filter, and keeps the buffer that has its result.
func (d *chunkBytes) apply(filter Filter, room int, r Request) (err error) {
	other := mem.TakeBuffer(room)
	if _, ok := filter.(Inflate); ok { // inflating a large chunk is slow, so it must be cancelable
		d.memory, err = inflateAll(other.Bytes, d.memory, r.Scope)
	} else {
		d.memory, err = filter.Decode(other.Bytes, d.memory)
	}
	if mem.Overlap(d.memory, other.Bytes) {
		d.buffer, other = other, d.buffer
	}
	other.Release()
	return err
}
