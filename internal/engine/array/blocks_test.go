package array

import (
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestJoinedBlocks(t *testing.T) {
	stored := make([]byte, 2*3*34)
	for i := range stored {
		stored[i] = byte(i % 61) // so that no scale is a NaN
	}
	whole := check.Must(Wrap(stored, dtype.Q8_0, dtype.Native, []int{2, 96}))
	for _, c := range []struct {
		axis, cut int
		splits    bool
	}{{0, 1, false}, {1, 32, false}, {1, 40, true}} {
		start := []int{0, 0}
		start[c.axis] = c.cut
		joined := check.Must(Join(dtype.Q8_0, whole.shape, []Piece{
			{Start: []int{0, 0}, Array: check.Must(whole.Slice(c.axis, 0, c.cut, 1))},
			{Start: start, Array: check.Must(whole.Slice(c.axis, c.cut, whole.shape[c.axis], 1))},
		}, scope.Default))
		for range 2 { // lazy, and then loaded
			check.Equal(t, joined.DType(), dtype.Q8_0)
			check.Equal(t, check.Must(Elements[float32](joined, dtype.Float32)), check.Must(Elements[float32](whole, dtype.Float32)))
			if got, err := joined.Bytes(dtype.Native); c.splits {
				check.Fails(t, err, fault.ErrShape, "splits")
			} else {
				check.Equal(t, got, stored)
			}
			check.OK(t, Load([]*Array{joined}))
		}
	}
}
