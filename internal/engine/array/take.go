package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Take selects the given indexes along an axis, in the given order. It keeps indexes without copying it.
func (a *Array) Take(axis int, indexes []int) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	if axis < 0 || axis >= len(a.shape) {
		return nil, fault.Shape("the shape %v has no axis %d", a.shape, axis)
	}
	for _, index := range indexes {
		if index < 0 || index >= a.shape[axis] {
			return nil, fault.Shape("the index %d is outside axis %d of the shape %v", index, axis, a.shape)
		}
	}
	shape := slices.Clone(a.shape)
	shape[axis] = len(indexes)
	if _, err := Count(a.dtype, shape); err != nil {
		return nil, err
	}
	if err := a.Err(); err != nil {
		return Unreadable(a.dtype, shape, err)
	}
	return a.take(axis, indexes).trackedWith(a), nil
}

// take gathers in one pass. Joining slices would inflate a compressed storage,
// or read a matrix whose columns are taken, again for each index.
func (a *Array) take(axis int, indexes []int) *Array {
	shape := slices.Clone(a.shape)
	shape[axis] = len(indexes)
	if a.dtype.IsBlock() {
		if blocks, err := a.Blocks(); err == nil && axis < len(shape)-1 {
			return fromBlocks(blocks.take(axis, indexes), a.dtype, shape)
		}
		v := a.decoded().take(axis, indexes)
		v.dtype = a.dtype
		return v
	}
	// The elements are gathered as they are stored, in the order of the storage. The result is a view of those.
	axes := a.storedOrder()
	stored := a.untracked().view(permuted(a.shape, axes), permuted(a.strides, axes), a.offset)
	stored.dtype, stored.steps, stored.quant = a.stored, nil, nil
	v := gathered(stored, slices.Index(axes, axis), indexes)
	if !slices.IsSorted(axes) {
		strides := make([]int64, len(axes))
		for i, k := range axes {
			strides[k] = v.strides[i]
		}
		v = v.view(shape, strides, 0)
	}
	v.dtype, v.steps, v.quant = a.dtype, a.steps, a.quant
	if q := a.quant; q.perChannel() && q.Axis == axis {
		v.quant = &Quantization{q.Scales.take(0, indexes), q.ZeroPoints.take(0, indexes), axis}
	}
	return v
}

// storedOrder returns the axes from the widest stride to the narrowest. One with no stride keeps its place.
func (a *Array) storedOrder() []int {
	axes := make([]int, len(a.shape))
	var moving []int
	for k, stride := range a.strides {
		if axes[k] = k; stride > 0 {
			moving = append(moving, k)
		}
	}
	widestFirst := slices.SortedStableFunc(slices.Values(moving), func(i, j int) int { return cmp.Compare(a.strides[j], a.strides[i]) })
	for i, k := range moving {
		axes[k] = widestFirst[i]
	}
	return axes
}

func permuted[T any](values []T, axes []int) []T {
	moved := make([]T, len(axes))
	for i, k := range axes {
		moved[i] = values[k]
	}
	return moved
}
