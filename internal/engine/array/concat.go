package array

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Concat joins arrays along an existing axis.
func Concat(axis int, arrays []*Array) (*Array, error) {
	if err := checkJoinable(axis, arrays, false); err != nil {
		return nil, err
	}
	shape := slices.Clone(arrays[0].shape)
	shape[axis] = 0
	for _, a := range arrays {
		if a.shape[axis] > math.MaxInt-shape[axis] {
			return nil, fault.Shape("the length of the joined axis %d overflows", axis)
		}
		shape[axis] += a.shape[axis]
	}
	sc, err := scopeOf(arrays)
	if err != nil {
		return Unreadable(arrays[0].dtype, shape, err)
	}
	if _, err := Count(arrays[0].dtype, shape); err != nil {
		return nil, err
	}
	parts, err := rebalance(axis, arrays)
	if err != nil {
		return nil, err
	}
	joined, err := concat(axis, parts, sc)
	if err != nil {
		return nil, err
	}
	return joined.trackedWith(arrays...), nil
}

func concat(axis int, arrays []*Array, sc *scope.Scope) (*Array, error) {
	shape := slices.Clone(arrays[0].shape)
	shape[axis] = 0
	pieces := make([]Piece, len(arrays))
	for i, a := range arrays {
		pieces[i] = Piece{Start: make([]int, len(shape)), Array: a}
		pieces[i].Start[axis] = shape[axis]
		shape[axis] += a.shape[axis]
	}
	return Join(arrays[0].dtype, shape, pieces, sc)
}

// maxFlat is about the most pieces that rebalance leaves side by side.
const maxFlat = 8

// rebalance keeps a Concat in a loop from nesting deeper each time. It replaces a join of
// a few pieces by those, and then joins neighbours of like size, as a binary counter carries.
func rebalance(axis int, arrays []*Array) (parts []*Array, err error) {
	if len(arrays) > maxFlat {
		return arrays, nil
	}
	for _, a := range arrays {
		if list := a.wholeList(); list != nil && list.axis == axis && len(list.pieces) <= 8*maxFlat && list.isRow() {
			parts = append(parts, list.arrays...)
		} else {
			parts = append(parts, a)
		}
	}
	for i := len(parts) - 2; i >= 0 && len(parts) > maxFlat && err == nil; i-- {
		if a, b := parts[i].leaves(), parts[i+1].leaves(); max(a, b) < 2*min(a, b) {
			sc, _ := scopeOf(parts[i : i+2]) // Concat has checked them
			parts[i], err = concat(axis, parts[i:i+2], sc)
			parts = slices.Delete(parts, i+1, i+2)
		}
	}
	return parts, err
}

// wholeList returns the pieces of a, if it is all of a join and no more.
func (a *Array) wholeList() *pieceList {
	j := a.joined()
	if j == nil || !a.whole || !a.AsStored() || a.call != nil || !slices.Equal(a.shape, j.shape) {
		return nil
	}
	list, _ := j.pieceSet.(*pieceList)
	return list
}

// leaves returns how many arrays a was joined from, at any depth.
func (a *Array) leaves() int64 {
	if list := a.wholeList(); list != nil {
		return list.leaves
	}
	return 1
}

// isRow reports whether the pieces follow each other along one axis, in the order that they were given.
func (l *pieceList) isRow() bool {
	next := 0
	for i, p := range l.pieces {
		if p.Array != l.arrays[i] || p.Start[l.axis] != next || !equalExcept(l.axis, p.Array.shape, l.arrays[0].shape) {
			return false
		}
		next += p.Array.shape[l.axis]
	}
	return true
}

// Stack joins arrays of one shape along a new axis.
func Stack(axis int, arrays []*Array) (*Array, error) {
	if err := checkJoinable(axis, arrays, true); err != nil {
		return nil, err
	}
	shape := slices.Insert(slices.Clone(arrays[0].shape), axis, 1)
	layers := make([]*Array, len(arrays))
	for i, a := range arrays {
		layers[i] = a.view(shape, slices.Insert(slices.Clone(a.strides), axis, 0), a.offset)
	}
	return Concat(axis, layers)
}

func checkJoinable(axis int, arrays []*Array, newAxis bool) error {
	if len(arrays) == 0 {
		return fault.Shape("there is no tensor to join")
	}
	first := arrays[0]
	for _, a := range arrays {
		if err := a.Broken(); err != nil {
			return err
		}
		switch {
		case a.quant != nil:
			return fault.Type("tensors of %s have scales of their own, and cannot be joined; call Dequantize first", a.dtype)
		case a.dtype != first.dtype:
			return fault.Type("cannot join %s and %s; convert one of them", first.dtype, a.dtype)
		case axis < 0 || axis > len(first.shape) || axis == len(first.shape) && !newAxis:
			return fault.Shape("the shape %v has no axis %d", first.shape, axis)
		case newAxis && !slices.Equal(a.shape, first.shape):
			return fault.Shape("cannot stack the shapes %v and %v, which differ", first.shape, a.shape)
		case !newAxis && !equalExcept(axis, a.shape, first.shape):
			return fault.Shape("cannot join the shapes %v and %v along axis %d, since their other axes differ", first.shape, a.shape, axis)
		}
	}
	return nil
}

func equalExcept(axis int, a, b []int) bool {
	return len(a) == len(b) && slices.Equal(a[:axis], b[:axis]) && slices.Equal(a[axis+1:], b[axis+1:])
}

// trackedWith adds a to the tracker of its inputs, if any, so that their load also brings a into memory.
func (a *Array) trackedWith(inputs ...*Array) *Array {
	for _, input := range inputs {
		if input.tracker != nil {
			input.tracker.Track(a)
			break
		}
	}
	return a
}
