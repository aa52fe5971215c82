package array

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Piece is a box of a joined array.
type Piece struct {
	ID    int64  // the same each time that this piece is visited, and no other's
	Start []int  // the index of its first element in the joined array
	Array *Array // has the joined array's dtype and rank, and may reach past its edge
}

// Pieces are the boxes that a joined array is made of: other tensors, or the
// chunks of a file. Each element is in exactly one of them.
type Pieces interface {
	// Each visits the pieces that hold an element from index from up to, but not
	// including, to. It may visit others too, and is called concurrently.
	Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error
	// Held returns about the most memory that the pieces keep at once in a row-major stream.
	Held() int64
}

// joined is the backing of an array whose elements lie in pieces. Its bytes
// are those elements, row-major and native.
type joined struct {
	pieces  Pieces
	dtype   dtype.Type
	shape   []int
	strides []int64 // row-major, in elements
	stored  int64
	access  storage.Access
}

// filePieces are Pieces that are found through an index in a file, which is read when it is first needed.
type filePieces interface {
	// Stored replaces the count of bytes that Tiled was given.
	Stored() int64
	// WrapErr adds the file to an error.
	WrapErr(error) error
}

func (j *joined) Traits() storage.Traits {
	if p, ok := j.pieces.(filePieces); ok {
		return storage.Traits{Stored: p.Stored()}
	}
	return storage.Traits{Access: j.access, Stored: j.stored}
}

// WrapErr adds the file to err, if the pieces have one.
func (j *joined) WrapErr(err error) error {
	if p, ok := j.pieces.(filePieces); ok {
		return p.WrapErr(err)
	}
	return err
}

// Tiled returns the array that pieces make from stored bytes. A read of it, or
// of a slice, reads only the pieces that it touches, each straight into the result.
func Tiled(t dtype.Type, shape []int, pieces Pieces, stored int64, sc *scope.Scope) (*Array, error) {
	count, err := Count(t, shape)
	if err != nil {
		return nil, err
	}
	if t.IsBlock() {
		return nil, fault.Unsupported("a tensor of %s cannot be stored in tiles", t)
	}
	j := &joined{pieces: pieces, dtype: t, shape: shape, strides: packedStrides(shape, 1, false), stored: stored}
	return New(storage.New(j, count*int64(t.Size()), sc), Layout{DType: t, Order: dtype.Native, Shape: shape})
}

// Join is Tiled for a list of pieces, which it checks and keeps. It gives them their IDs.
func Join(t dtype.Type, shape []int, pieces []Piece, sc *scope.Scope) (*Array, error) {
	arrays := make([]*Array, len(pieces))
	if err := checkPieces(t, shape, pieces); err != nil {
		return nil, err
	}
	for i, p := range pieces {
		pieces[i].ID = int64(i)
		arrays[i] = p.Array
	}
	if t.IsBlock() {
		return joinBlocks(t, shape, pieces, sc)
	}
	a, err := Tiled(t, shape, newPieceList(pieces), Stored(arrays...), sc)
	if err == nil && !slices.ContainsFunc(arrays, func(a *Array) bool { return a.store.Access() != storage.Scattered }) {
		a.store.Backing().(*joined).access = storage.Scattered // so that it is read in small tiles, as its pieces are
	}
	return a, err
}

func checkPieces(t dtype.Type, shape []int, pieces []Piece) error {
	for _, p := range pieces {
		if err := p.check(t, shape); err != nil {
			return err
		}
	}
	if !tile(pieces, shape) {
		return fault.Shape("the pieces of a tensor of shape %v overlap or leave a gap", shape)
	}
	return nil
}

func (p Piece) check(t dtype.Type, shape []int) error {
	a := p.Array
	if err := a.Err(); err != nil {
		return err
	}
	if a.dtype != t || a.quant != nil {
		return fault.Type("a tensor of %s cannot have a piece of %s", t, a.dtype)
	}
	fits := len(p.Start) == len(shape) && len(a.shape) == len(shape)
	for k := 0; k < len(shape) && fits; k++ {
		fits = p.Start[k] >= 0 && a.shape[k] <= shape[k]-p.Start[k]
	}
	if !fits {
		return fault.Shape("a piece of shape %v at %v does not fit a tensor of shape %v", a.shape, p.Start, shape)
	}
	return nil
}

// tile reports whether each element of shape is in exactly one piece. In place
// of comparing every two pieces, it stretches the axes at random: only an exact
// tiling still has the volume of the whole, but for a chance of about 2^-55.
func tile(pieces []Piece, shape []int) bool {
	const prime = 1<<61 - 1
	seed := maphash.MakeSeed()
	position := func(axis, index int) uint64 { return maphash.Comparable(seed, [2]int{axis, index}) % prime }
	volume := func(start, lengths []int) uint64 {
		product := uint64(1)
		for k, n := range lengths {
			high, low := bits.Mul64(product, prime+position(k, start[k]+n)-position(k, start[k]))
			product = bits.Rem64(high, low, prime)
		}
		return product
	}
	sum := uint64(0)
	for _, p := range pieces {
		sum = (sum + volume(p.Start, p.Array.shape)) % prime
	}
	return sum == volume(make([]int, len(shape)), shape)
}

// pieceList is sorted along the first axis that is split, so that a search can skip most of it.
type pieceList struct {
	pieces  []Piece
	axis    int // -1 if none is split
	longest int // of the pieces, along that axis
	held    int64
}

func newPieceList(pieces []Piece) *pieceList {
	l := &pieceList{pieces: pieces, axis: -1}
	for _, p := range pieces {
		k := slices.IndexFunc(p.Start, func(index int) bool { return index > 0 })
		if k >= 0 && (l.axis < 0 || k < l.axis) {
			l.axis = k
		}
		l.held = saturate.Add(l.held, p.Array.heldOutOfOrder())
	}
	if l.axis >= 0 {
		slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(a.Start[l.axis], b.Start[l.axis]) })
		for _, p := range pieces {
			l.longest = max(l.longest, p.Array.shape[l.axis])
		}
	}
	return l
}

func (l *pieceList) Each(_ *scope.Scope, from, to []int, visit func(Piece) error) error {
	near := l.pieces
	if l.axis >= 0 {
		near = near[l.firstFrom(from[l.axis]-l.longest):l.firstFrom(to[l.axis])]
	}
	for _, p := range near {
		if err := visit(p); err != nil {
			return err
		}
	}
	return nil
}

func (l *pieceList) Held() int64 { return l.held }

// firstFrom returns the number of pieces that start before index.
func (l *pieceList) firstFrom(index int) int {
	i, _ := slices.BinarySearchFunc(l.pieces, index, func(p Piece, index int) int { return cmp.Compare(p.Start[l.axis], index) })
	return i
}
