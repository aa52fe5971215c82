package tensor

import (
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
)

// Concat returns the tensors joined along an axis. They must have one dtype,
// and one shape but for that axis. Like the other views it reads nothing: a
// read puts each piece that it touches straight into the result.
func Concat(axis int, ts ...*Tensor) (*Tensor, error) { return wrap(array.Concat(axis, arraysOf(ts))) }

// Stack is [Concat] along a new axis, for tensors of one shape.
func Stack(axis int, ts ...*Tensor) (*Tensor, error) { return wrap(array.Stack(axis, arraysOf(ts))) }

// Take returns a view of the given indexes along an axis, in their order. They
// may repeat. A read of it reads those rows, with any short gaps between them, and verifies no checksum.
func (t *Tensor) Take(axis int, indexes []int) (*Tensor, error) {
	return wrap(t.array().Take(axis, slices.Clone(indexes)))
}

func arraysOf(ts []*Tensor) []*array.Array {
	arrays := make([]*array.Array, len(ts))
	for i, t := range ts {
		arrays[i] = t.array()
	}
	return arrays
}
