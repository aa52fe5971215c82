package hdf5file

import (
	"slices"
	"sort"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// chunked is the pieces of a chunked dataset: its chunks, and boxes of the fill value between them.
type chunked struct {
	*Dataset
	file    *File
	layout  dataLayout
	filters []filter
	fill    []byte // nil means zeros

	chunkShape []int
	chunkSize  int64   // in bytes, before any filter
	grid       []int64 // the number of chunks along each axis
	strides    []int64 // of that grid

	index   func() (*chunkIndex, error) // reads it once
	filling func() (*storage.Storage, error)
}

// chunked returns the array of a chunked dataset, or of one that was never written.
func (d *Dataset) chunked(l dataLayout) (*array.Array, error) {
	c := &chunked{Dataset: d, file: d.object.file, layout: l, chunkShape: d.Shape}
	var err error
	if l.class == chunkedLayout {
		if err := c.useChunkShape(); err != nil {
			return nil, err
		}
		c.filters, err = d.object.filters()
		if err != nil {
			return nil, err
		}
	}
	c.fill, err = d.object.fillValue()
	if err != nil {
		return nil, err
	}
	if len(c.fill) > 0 && int64(len(c.fill)) != d.Type.size {
		return nil, fault.Damaged("the fill value has %d bytes, but an element %d", len(c.fill), d.Type.size)
	}
	c.grid = make([]int64, len(d.Shape))
	c.strides = make([]int64, len(d.Shape))
	stride := int64(1)
	for k, n := range slices.Backward(d.Shape) {
		c.grid[k] = ceilDiv(int64(n), int64(c.chunkShape[k]))
		c.strides[k] = stride
		stride *= c.grid[k]
	}
	c.index = sync.OnceValues(c.readIndex)
	c.filling = sync.OnceValues(c.fillStorage)
	return array.Tiled(d.Type.DType, d.Type.layout(d.Shape).Shape, c, 0, c.file.scope)
}

func (c *chunked) useChunkShape() error {
	stated, rank := c.layout.chunkShape, len(c.Shape)
	if len(stated) != rank+1 || stated[rank] != c.Type.size || slices.Contains(stated, 0) {
		return fault.Damaged("a dataset of the shape %v and %d-byte elements cannot have the chunks %v", c.Shape, c.Type.size, stated)
	}
	c.chunkShape = make([]int, rank)
	var err error
	for k := range rank {
		c.chunkShape[k], err = array.Dim(stated[k])
		if err != nil {
			return err
		}
	}
	c.chunkSize, err = c.Type.layout(c.chunkShape).Bytes()
	return err
}

func (c *chunked) fillStorage() (*storage.Storage, error) {
	if err := c.file.Reserve(c.Type.size); err != nil {
		return nil, err
	}
	element := make([]byte, c.Type.size)
	copy(element, c.fill)
	return storage.InMemory(element, c.file.scope), nil
}

// Stored returns the bytes of all chunks.
func (c *chunked) Stored() int64 {
	index, err := c.index()
	if err != nil {
		return 0 // WrapErr reports it
	}
	return index.stored
}

// WrapErr names the dataset. If its index is damaged, that is the cause of whatever went wrong.
func (c *chunked) WrapErr(err error) error {
	if _, cause := c.index(); cause != nil {
		err = cause
	}
	return c.wrapErr(err)
}

// Held implements array.Pieces. A stream keeps one row of decoded chunks, and decodes the next beside it.
func (c *chunked) Held() int64 {
	if len(c.filters) == 0 || len(c.strides) == 0 {
		return 0
	}
	return saturate.Mul(c.chunkSize, saturate.Add(c.strides[0], 1))
}

// Each implements array.Pieces.
func (c *chunked) Each(sc *scope.Scope, from, to []int, visit func(array.Piece) error) error {
	index, err := c.index()
	if err != nil {
		return err
	}
	w := chunkWalk{chunked: c, chunks: index.chunks, from: from, to: to, visit: visit, start: make([]int, len(from))}
	w.tight = c.Held() > sc.Limits.Memory/2
	return w.walk(0, 0, len(w.chunks))
}

// chunkWalk visits the pieces in a box. A run of missing chunks is one piece,
// so the work follows the chunks that exist and not the size of the grid.
type chunkWalk struct {
	*chunked
	chunks   []chunk
	from, to []int
	visit    func(array.Piece) error
	start    []int // of the next piece
	tight    bool  // the limit on memory matters more than speed
}

// walk goes through chunks[first:end], which are all those at w.start on the axes before axis.
func (w *chunkWalk) walk(axis, first, end int) error {
	if axis == len(w.grid) && first == end { // a scalar that was never written
		return w.visitFill(0, axis, 1)
	}
	if axis == len(w.grid) {
		return w.visitChunk(first)
	}
	length := int64(w.chunkShape[axis])
	place := func(i int) int64 { return w.chunks[i].number / w.strides[axis] % w.grid[axis] }
	search := func(from int, least int64) int {
		return from + sort.Search(end-from, func(i int) bool { return place(from+i) >= least })
	}
	wanted, last := int64(w.from[axis])/length, int64(w.to[axis]-1)/length
	for i := search(first, wanted); wanted <= last; {
		gap, next := int64(0), w.grid[axis]
		if i > first {
			gap = place(i-1) + 1
		}
		if i < end {
			next = place(i)
		}
		if wanted < next {
			w.start[axis] = int(gap * length)
			id := w.id(i, axis)
			if i == end {
				id++ // i may also be the first chunk after another gap
			}
			if err := w.visitFill(id, axis, int(min(next*length, int64(w.Shape[axis])))-w.start[axis]); err != nil {
				return err
			}
		}
		if next > last {
			break
		}
		w.start[axis] = int(next * length)
		after := i + 1
		if axis < len(w.grid)-1 {
			after = search(i, next+1)
		}
		if err := w.walk(axis+1, i, after); err != nil {
			return err
		}
		i = after
		wanted = next + 1
	}
	return nil
}

// id numbers the gap before chunk i along an axis. One axis past the last stands for the chunk itself.
func (w *chunkWalk) id(i, axis int) int64 { return 2 * (int64(i)*int64(len(w.grid)+1) + int64(axis)) }

func (w *chunkWalk) visitChunk(i int) (err error) {
	var s *storage.Storage
	if c := &w.chunks[i]; w.isFiltered(c) {
		s = storage.New(w.backing(c), w.chunkSize, w.file.scope)
	} else {
		s, err = w.stretch(c.address, w.chunkSize)
	}
	if err != nil {
		return err
	}
	return w.visitPiece(w.id(i, len(w.grid)), len(w.grid), s, w.Type.layout(w.chunkShape))
}

func (w *chunkWalk) backing(c *chunk) storage.Backing {
	whole := filteredChunk{of: w.chunked, chunk: c, tight: w.tight}
	if w.tight {
		if streamed, ok := whole.streamed(); ok {
			return streamed
		}
	}
	return whole
}

func (c *chunked) isFiltered(stored *chunk) bool {
	return ^uint64(stored.skipped)&(1<<len(c.filters)-1) != 0
}

// visitFill visits a box that is one chunk long on the axes before axis, and whole on those after it.
func (w *chunkWalk) visitFill(id int64, axis, length int) error {
	s, err := w.filling()
	if err != nil {
		return err
	}
	l := w.Type.layout(w.Shape)
	copy(l.Shape, w.chunkShape[:axis])
	if axis < len(w.grid) {
		l.Shape[axis] = length
	}
	l.Strides = make([]int64, len(l.Shape))
	stride := w.Type.element().size
	for k := len(l.Shape) - 1; k >= len(w.grid); k-- { // the axes of an array type
		l.Strides[k] = stride
		stride *= int64(l.Shape[k])
	}
	return w.visitPiece(id, min(axis+1, len(w.grid)), s, l)
}

// visitPiece visits the piece that is at w.start on the first axes, and at 0 on the others.
func (w *chunkWalk) visitPiece(id int64, axes int, s *storage.Storage, l array.Layout) error {
	a, err := array.New(s, l)
	if err != nil {
		return fault.AsDamaged(err)
	}
	start := make([]int, len(w.start))
	copy(start, w.start[:axes])
	return w.visit(array.Piece{ID: id, Start: start, Array: a})
}
