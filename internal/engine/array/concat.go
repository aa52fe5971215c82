package array

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Concat joins arrays along an existing axis.
func Concat(axis int, arrays []*Array) (*Array, error) {
	if err := checkJoinable(axis, arrays, false); err != nil {
		return nil, err
	}
	shape := slices.Clone(arrays[0].shape)
	shape[axis] = 0
	pieces := make([]Piece, len(arrays))
	for i, a := range arrays {
		if a.shape[axis] > math.MaxInt-shape[axis] {
			return nil, fault.Shape("the length of the joined axis %d overflows", axis)
		}
		pieces[i] = Piece{Start: make([]int, len(shape)), Array: a}
		pieces[i].Start[axis] = shape[axis]
		shape[axis] += a.shape[axis]
	}
	sc, err := scopeOf(arrays)
	if err != nil {
		return Unreadable(arrays[0].dtype, shape, err)
	}
	joined, err := Join(arrays[0].dtype, shape, pieces, sc)
	if err != nil {
		return nil, err
	}
	return joined.trackedWith(arrays...), nil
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
