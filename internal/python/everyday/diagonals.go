package everyday

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// fromDiagonals returns a DIA matrix in the layout COO. Row k of its data holds,
// for each column j, the element in row j - offsets[k].
func fromDiagonals(parts *nested.Dict, shape []int, sc *scope.Scope) (*tensor.Tensor, error) {
	data, stored := part(parts, "data"), part(parts, "offsets")
	if data == nil || stored == nil || len(shape) != 2 || len(data.Shape()) != 2 || stored.Len() != int64(data.Shape()[0]) {
		return nil, fault.Damaged("a SciPy matrix in the format dia lacks its data, or an offset for each row of that")
	}
	if err := cmp.Or(sc.CountValues(stored.Len()), array.CheckAlloc(saturate.Mul(data.Len(), budget.Coordinates), (*array.Array)(data).Resolve())); err != nil {
		return nil, err
	}
	offsets, err := tensor.Values[int64](stored)
	if err != nil {
		return nil, err
	}
	width := data.Shape()[1]
	flat, err := data.Reshape(-1)
	if err != nil {
		return nil, err
	}
	var rows, columns []int64
	none, _ := flat.Slice(0, 0, 0) // gives the dtype if there is no diagonal
	diagonals := []*tensor.Tensor{none}
	for k, offset := range offsets {
		if offset <= -int64(shape[0]) || offset >= int64(width) {
			continue
		}
		from := max(offset, 0)
		to := min(int64(min(width, shape[1])), from+min(int64(shape[0])+min(offset, 0), int64(width)))
		diagonal, err := flat.Slice(0, k*width+int(from), k*width+int(max(from, to)))
		if err != nil {
			return nil, err
		}
		diagonals = append(diagonals, diagonal)
		for column := from; column < to; column++ {
			rows = append(rows, column-offset)
			columns = append(columns, column)
		}
	}
	values, err := tensor.Concat(0, diagonals...)
	if err != nil {
		return nil, err
	}
	indices, err := tensor.New(append(rows, columns...), 2, len(columns))
	if err != nil {
		return nil, err
	}
	return tensor.NewSparse(tensor.Sparse{Layout: tensor.COO, Indices: indices, Values: values}, shape...)
}
