package storage

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// ClosedFile is a file that is open only during each call, since a tensor may consist of millions.
type ClosedFile interface {
	Name() string
	Remote() bool
	// ReadStart reads as much as fits b, and returns the file's size. If the file
	// does not exist, the error matches fs.ErrNotExist.
	ReadStart(ctx context.Context, b []byte) (size int64, err error)
}

// ChunkFile returns, unread, a chunk that is all of a file, or else repeats of fill if the file does not exist.
// Its Offset and Stored are not used.
func ChunkFile(file ClosedFile, c Chunk, fill []byte, sc *scope.Scope) *Storage {
	return New(&chunkFile{Chunk: c, file: file, fill: fill, scope: sc}, c.Size, sc)
}

type chunkFile struct {
	Chunk
	file  ClosedFile
	fill  []byte
	scope *scope.Scope
}

func (c *chunkFile) Traits() Traits {
	return Traits{Access: Scattered, Stored: c.Size, Remote: c.file.Remote(), Held: c.Size}
}

func (c *chunkFile) WrapErr(err error) error {
	return fault.InFile(fault.AtKey(err, c.Name), c.file.Name())
}

func (c *chunkFile) Open(r Request) (Pass, error) {
	pass, err := openDecoded(r, c.Key, c.scope.Origin, c.Size, func(out *chunkBytes) error {
		stored, err := c.fetch(out, r)
		if err != nil {
			if out.buffer != nil {
				out.buffer.Release()
			}
			return err
		}
		if c.file.Remote() { // the scheduler runs more goroutines than cores, to keep requests in flight
			defer r.fetcher.takeCore(r.Scope)()
		}
		chunk := c.Chunk
		chunk.Stored = stored
		return chunk.unfilter(out, r)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return repeated(c.fill), nil
	}
	return pass, err
}

// fetch reads the file into d. Its size is not known before, so a large one is read twice, the first time in part.
func (c *chunkFile) fetch(d *chunkBytes, r Request) (stored int64, err error) {
	const mostGuessed = 16 << 20
	if c.file.Remote() {
		defer r.fetcher.takeRequest(r.Scope)()
	}
	room := c.Size + filterSlack
	if c.Size > mostGuessed {
		room = 1
	}
	for {
		if err := r.Scope.CheckAlloc(room); err != nil {
			return 0, err
		}
		d.buffer = mem.TakeBuffer(int(room))
		stored, err = c.file.ReadStart(r.Scope.Context, d.buffer.Bytes)
		if err != nil {
			return 0, err
		}
		if (stored-maxOverhead)/maxGrowth > c.Size {
			return 0, fault.Damaged("the file has %d bytes, far too many for a chunk of %d", stored, c.Size)
		}
		if err := cmp.Or(r.Scope.Limits.CheckExpansion(c.Size, stored), limit.CheckAddressable(saturate.Add(c.Size, stored))); err != nil {
			return 0, err
		}
		if stored <= room {
			d.memory = d.buffer.Bytes[:stored]
			return stored, nil
		}
		d.buffer.Release()
		d.buffer, room = nil, stored
	}
}

// repeated is a pass over endless copies of a value. An empty one stands for zeros.
type repeated []byte

func (value repeated) Fill(b []byte, offset int64) error {
	if len(value) == 0 {
		clear(b)
		return nil
	}
	start := offset % int64(len(value))
	n := copy(b, value[start:])
	n += copy(b[n:], value[:start])
	for n < len(b) {
		n += copy(b[n:], b[:n])
	}
	return nil
}

func (repeated) Finish() error { return nil }

func (repeated) Release() {}
