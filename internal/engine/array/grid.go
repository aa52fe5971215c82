package array

import (
	"context"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Grid describes an array that is stored in chunks of one shape. It implements codec.Grid.
type Grid struct {
	Shape  []int
	Chunk  Layout // the layout of a decoded chunk
	Fill   []byte // the value of absent chunks: one element, or a subarray of the last axes; nil means zeros
	Find   func(ctx context.Context, number int64) (Place, error)
	Stored func() (int64, error)

	File, Name string // for errors
	Far        bool   // a call of Find may be a round trip, so several run at once
	InFiles    bool   // Stored is not known, since the chunks are in many files; see gridfiles.go
}

// Place says where a chunk is, or that it starts a run of absent chunks.
type Place struct {
	File   *storage.File
	Whole  storage.ClosedFile // in place of File, for a chunk that is all of a file or else absent
	Chunk  storage.Chunk      // the grid sets its Name, Key, Size and Tight
	Absent int64
}

// chunkGrid is the pieceSet of a Grid. Its pieces are the chunks, and boxes of the fill value for absent ones.
type chunkGrid struct {
	grid        Grid
	file        *scope.Scope
	chunkSize   int64   // in bytes
	strides     []int64 // of the grid, in chunks
	fill        func() *storage.Storage
	fillStrides []int64
	chunks      int64
	files       gridFiles
}

// OfChunks returns the array that g describes. It keeps g's slices.
func OfChunks(g Grid, sc *scope.Scope) (*Array, error) {
	if len(g.Chunk.Shape) != len(g.Shape) || slices.Contains(g.Chunk.Shape, 0) {
		return nil, fault.Shape("a tensor of shape %v cannot have chunks of shape %v", g.Shape, g.Chunk.Shape)
	}
	size, err := g.Chunk.Bytes()
	if err != nil {
		return nil, err
	}
	rank := len(g.Shape)
	c := &chunkGrid{grid: g, file: sc, chunkSize: size, strides: make([]int64, rank), fillStrides: make([]int64, rank)}
	chunks, fillSize := int64(1), int64(g.Chunk.DType.Size())
	for k, n := range slices.Backward(g.Shape) {
		c.strides[k] = chunks
		chunks *= ceilDiv(int64(n), int64(g.Chunk.Shape[k]))
		if fillSize < int64(len(g.Fill)) && chunks <= 1 {
			c.fillStrides[k] = fillSize
			fillSize *= int64(n)
		}
	}
	if len(g.Fill) > 0 && fillSize != int64(len(g.Fill)) {
		return nil, fault.Shape("a fill value of %d bytes does not fit a tensor of %s and the shape %v", len(g.Fill), g.Chunk.DType, g.Shape)
	}
	c.chunks = chunks
	c.fill = sync.OnceValue(func() *storage.Storage {
		value := mem.Alloc(int(fillSize))
		copy(value, g.Fill)
		return storage.InMemory(value, sc)
	})
	return tiled(g.Chunk.DType, g.Shape, c, sc)
}

func (c *chunkGrid) Traits() storage.Traits {
	bytes, _ := c.grid.Stored() // WrapErr reports the error
	return storage.Traits{Stored: bytes, Remote: c.grid.Far}
}

// WrapErr adds the array's name and file. If the chunk index is damaged, it reports that instead, as the real cause.
func (c *chunkGrid) WrapErr(err error) error {
	if _, cause := c.grid.Stored(); cause != nil {
		err = cause
	}
	return fault.InFile(fault.AtKey(err, c.grid.Name), c.grid.File)
}

// held returns the memory that a row-major read keeps: one row of decoded chunks, plus one chunk.
func (c *chunkGrid) held() int64 {
	if len(c.strides) == 0 {
		return 0
	}
	return saturate.Mul(c.chunkSize, saturate.Add(c.strides[0], 1))
}

// Each visits a run of absent chunks as one piece, so its time depends on the
// number of stored chunks and not on the size of the grid.
func (c *chunkGrid) Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error {
	w := gridWalk{chunkGrid: c, scope: sc, from: from, to: to}
	for k, length := range c.grid.Chunk.Shape {
		w.first = append(w.first, from[k]/length)
		w.last = append(w.last, (to[k]-1)/length)
	}
	at := slices.Clone(w.first)
	for i := int64(0); ; i++ {
		if err := sc.Poll(i); err != nil {
			return err
		}
		place, err := w.find(at)
		if err != nil {
			return err
		}
		var piece Piece
		axis, count := w.boxInRun(at, max(place.Absent, 1))
		if place.Absent > 0 {
			piece, err = w.fillPiece(at, axis, count)
		} else {
			piece, err = w.chunkPiece(at, place)
		}
		if err != nil {
			return err
		}
		if err := visit(piece); err != nil || !w.advance(at, axis, count) {
			return err
		}
	}
}

// gridWalk visits the chunks that overlap a box, in row-major order.
type gridWalk struct {
	*chunkGrid
	scope       *scope.Scope
	from, to    []int // the box, in elements
	first, last []int // its corners, in chunks

	numbers []int64 // the chunks that were looked up last
	places  []Place
}

func (w *gridWalk) number(at []int) (n int64) {
	for k, index := range at {
		n += int64(index) * w.strides[k]
	}
	return n
}

// advance moves at by count chunks along an axis, and reports whether it is still in the box.
func (w *gridWalk) advance(at []int, axis, count int) bool {
	for k := axis; k >= 0; k-- {
		if count <= w.last[k]-at[k] {
			at[k] += count
			return true
		}
		at[k], count = w.first[k], 1
	}
	return false
}

// find looks up a chunk. In a remote file it also looks up the next ones, concurrently.
func (w *gridWalk) find(at []int) (Place, error) {
	if !w.grid.Far {
		return w.grid.Find(w.scope.Context, w.number(at))
	}
	if i, found := slices.BinarySearch(w.numbers, w.number(at)); found {
		return w.places[i], nil
	}
	ahead := w.scope.InFlight()
	if w.grid.InFiles { // neighbours often wait for the index of one file
		ahead *= 64
	}
	w.numbers = append(w.numbers[:0], w.number(at))
	for next := slices.Clone(at); len(w.numbers) < ahead && w.advance(next, len(at)-1, 1); {
		w.numbers = append(w.numbers, w.number(next))
	}
	w.places = make([]Place, len(w.numbers))
	err := parallel.DoInRuns(w.scope.InFlight(), len(w.numbers), func(i int) (err error) {
		w.places[i], err = w.grid.Find(w.scope.Context, w.numbers[i])
		return err
	})
	return w.places[0], err
}

// boxInRun returns the largest box that starts at the chunk at and lies within the next
// run chunks. It has count chunks along axis, and all the wanted ones along later axes.
func (w *gridWalk) boxInRun(at []int, run int64) (axis, count int) {
	axis = len(at) - 1
	if axis < 0 {
		return axis, 1
	}
	left := run - 1
	for ; axis > 0 && at[axis] == w.first[axis]; axis-- {
		span := int64(w.last[axis]-w.first[axis]) * w.strides[axis]
		if span > left {
			break
		}
		left -= span
	}
	return axis, int(min(int64(w.last[axis]-at[axis]), left/w.strides[axis])) + 1
}

type chunkKey struct {
	grid   *chunkGrid
	number int64
}

func (w *gridWalk) chunkPiece(at []int, place Place) (Piece, error) {
	place.Chunk.Name = w.grid.Name
	place.Chunk.Key = chunkKey{w.chunkGrid, w.number(at)}
	place.Chunk.Size = w.chunkSize
	place.Chunk.Tight = w.held() > w.scope.Limits.Memory/2
	s, err := w.storageOf(place)
	if err != nil {
		return Piece{}, err
	}
	l := w.grid.Chunk
	l.Strides = slices.Clone(l.Strides) // New writes to them
	start := make([]int, len(at))
	for k, length := range l.Shape {
		start[k] = at[k] * length
	}
	a, err := New(s, l)
	return Piece{ID: w.number(at), Start: start, Array: a}, err
}

func (c *chunkGrid) storageOf(place Place) (*storage.Storage, error) {
	if place.Whole != nil {
		return storage.ChunkFile(place.Whole, place.Chunk, c.grid.Fill, c.file), nil
	}
	return place.File.Chunk(place.Chunk)
}

// fillPiece returns a piece of the fill value for a box from boxInRun, clipped to the wanted elements.
func (w *gridWalk) fillPiece(at []int, axis, count int) (Piece, error) {
	l := Layout{DType: w.grid.Chunk.DType, Order: w.grid.Chunk.Order, Shape: make([]int, len(at)), Strides: slices.Clone(w.fillStrides)}
	start := make([]int, len(at))
	for k, length := range w.grid.Chunk.Shape {
		end := int64(w.to[k])
		switch {
		case k < axis:
			end = min(end, (int64(at[k])+1)*int64(length))
		case k == axis:
			end = min(end, (int64(at[k])+int64(count))*int64(length))
		}
		start[k] = max(at[k]*length, w.from[k])
		l.Shape[k] = int(end) - start[k]
		l.Offset += int64(start[k]) * l.Strides[k]
	}
	if err := w.scope.CheckAlloc(int64(l.DType.Size())); err != nil {
		return Piece{}, err
	}
	a, err := New(w.fill(), l)
	return Piece{Start: start, Array: a}, err
}
