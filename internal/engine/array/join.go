package array

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Piece is a box of a joined array.
type Piece struct {
	ID    int64  // unique, and stable across visits; a piece in memory needs none
	Start []int  // the index of its first element in the joined array
	Array *Array // has the joined array's dtype and rank, and may reach past its edge
}

// pieceSet is the boxes that a joined array is made of: other tensors, or the
// chunks of a file. Each element is in exactly one of them.
type pieceSet interface {
	// Each visits the pieces that overlap the box [from, to). It may visit
	// others too, and is called concurrently.
	Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error
	// Traits gives the stored bytes of all pieces, and whether any is remote.
	Traits() storage.Traits
	// WrapErr adds the file to an error, if the pieces have one.
	WrapErr(error) error
}

// joined is the backing of an array whose elements lie in pieces. Its bytes are
// those elements in row-major order. Most reads of it are split into reads of the pieces.
type joined struct {
	pieceSet
	dtype   dtype.Type
	order   dtype.Order
	shape   []int
	strides []int64 // row-major, in elements
}

// tiled returns the array that pieces make. A read of it, or of a slice, reads
// only the pieces that it touches, each straight into the result.
func tiled(t dtype.Type, shape []int, pieces pieceSet, sc *scope.Scope) (*Array, error) {
	if _, err := Count(t, shape); err != nil {
		return nil, err
	}
	if err := cmp.Or(sc.Limits.CheckRank(len(shape)), sc.CheckAlloc(0)); err != nil {
		return nil, err
	}
	if t.IsBlock() {
		return nil, fault.Unsupported("a tensor of %s cannot be stored in chunks", t)
	}
	return newJoined(pieces, t, dtype.Native, shape).array(sc), nil
}

func newJoined(pieces pieceSet, t dtype.Type, order dtype.Order, shape []int) *joined {
	return &joined{pieceSet: pieces, dtype: t, order: order, shape: shape, strides: packedStrides(shape, 1, false)}
}

func (j *joined) array(sc *scope.Scope) *Array {
	a := rowMajor(j.dtype, j.order, j.shape)
	a.store = storage.New(j, a.Size(), sc)
	return a
}

func (j *joined) box() box {
	return rowMajorBox(j.shape, packedStrides(j.shape, j.dtype.Size(), false), 0)
}

// Open serves the views that cannot be split into pieces, such as a field of records.
func (j *joined) Open(r storage.Request) (storage.Pass, error) {
	how := allAnyOrder
	if r.InOrder {
		how = allInOrder
	}
	in := openFor(r, j.array(r.Scope), j.order, how)
	in.complete = r.Whole
	return &derivedPass{size: int64(j.dtype.Size()), fill: in.fill, inputs: []*source{in}}, nil
}

// Join returns the array that a list of pieces makes. It checks the list, keeps it, and sets the IDs.
func Join(t dtype.Type, shape []int, pieces []Piece, sc *scope.Scope) (*Array, error) {
	if err := checkPieces(t, shape, pieces); err != nil {
		return nil, err
	}
	if t.IsBlock() {
		return joinBlocks(t, shape, pieces, sc)
	}
	return tiled(t, shape, newPieceList(pieces), sc)
}

// repacked returns a's elements as a row-major, little-endian array with no steps.
func (a *Array) repacked() *Array {
	if a.dtype.IsBlock() {
		return a.repackedBlocks()
	}
	v := rowMajor(a.dtype, dtype.LittleEndian, a.shape)
	if v.err = a.Err(); v.err == nil {
		list := newPieceList([]Piece{{Start: make([]int, len(a.shape)), Array: a}})
		list.traits.Access = storage.Bulk // short reads of a transposed array are slow
		v = newJoined(list, a.dtype, dtype.LittleEndian, a.shape).array(a.store.Scope())
	}
	v.quant = a.quant
	return v
}

func checkPieces(t dtype.Type, shape []int, pieces []Piece) error {
	for _, p := range pieces {
		if err := p.check(t, shape); err != nil {
			return err
		}
	}
	if !coverExactly(pieces, shape) {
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

// coverExactly reports whether each element of shape is in exactly one piece.
// Comparing all pairs of pieces would be quadratic. So it hashes each index to a
// random position and compares volumes: with an overlap or a gap, the pieces'
// volumes add up to the whole's only by a chance of about 2^-55.
func coverExactly(pieces []Piece, shape []int) bool {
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
	arrays  []*Array // of the pieces, in the order that they were given
	axis    int      // -1 if no axis is split
	longest int      // the length of the longest piece along that axis
	leaves  int64    // see Array.leaves
	traits  storage.Traits
	stored  func() int64 // it takes a walk of all the leaves, so only a join that is used counts it
}

func newPieceList(pieces []Piece) *pieceList {
	l := &pieceList{pieces: pieces, arrays: make([]*Array, len(pieces)), axis: -1}
	for i, p := range pieces {
		pieces[i].ID = int64(i)
		l.arrays[i] = p.Array
		l.leaves = min(l.leaves+p.Array.leaves(), 1<<40)
		k := slices.IndexFunc(p.Start, func(index int) bool { return index > 0 })
		if k >= 0 && (l.axis < 0 || k < l.axis) {
			l.axis = k
		}
	}
	l.traits = traitsOf(l.arrays)
	l.stored = sync.OnceValue(func() int64 { return Stored(l.arrays...) })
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

func (l *pieceList) Traits() storage.Traits {
	t := l.traits
	t.Stored = l.stored()
	return t
}

func (l *pieceList) WrapErr(err error) error { return err }

// firstFrom returns the number of pieces that start before index.
func (l *pieceList) firstFrom(index int) int {
	i, _ := slices.BinarySearchFunc(l.pieces, index, func(p Piece, index int) int { return cmp.Compare(p.Start[l.axis], index) })
	return i
}
