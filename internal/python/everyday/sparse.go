package everyday

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Sparse returns the sparse tensor that a pickled SciPy matrix, or the dict of a file from
// save_npz, stands for. For any other value it returns nil and no error.
// It reads only the format and the shape.
func Sparse(v any, sc *scope.Scope) (*tensor.Tensor, error) {
	parts, format := sparseParts(v)
	if format == "" {
		return nil, nil
	}
	shape, err := sparseShape(parts)
	if err != nil {
		return nil, err
	}
	s := tensor.Sparse{Layout: tensor.Layout(format), Values: part(parts, "data")}
	switch s.Layout {
	case tensor.CSR, tensor.CSC, tensor.BSR:
		s.Pointers = part(parts, "indptr")
		s.Indices = part(parts, "indices")
	case tensor.COO:
		s.Indices, err = coordinates(parts)
	case "dia":
		return fromDiagonals(parts, shape, sc)
	default:
		err = fault.Unsupported("a SciPy matrix in the format %s is not read; save its tocsr()", fault.Quote(format))
	}
	if err != nil {
		return nil, err
	}
	if s.Values == nil || s.Indices == nil || s.Pointers == nil && s.Layout != tensor.COO {
		return nil, fault.Damaged("a SciPy matrix in the format %s lacks one of its arrays", format)
	}
	return tensor.NewSparse(s, shape...)
}

// sparseParts returns an empty format if v is no sparse matrix.
func sparseParts(v any) (parts *nested.Dict, format string) {
	if o, ok := v.(*nested.Object); ok && o != nil && strings.HasPrefix(o.Class.Module, "scipy.sparse") {
		parts, _ = o.State.(*nested.Dict)
		format, _, _ = strings.Cut(o.Class.Name, "_")
		return parts, format
	}
	const longest = 16 // bytes
	parts, _ = v.(*nested.Dict)
	name := part(parts, "format")
	if name == nil || name.Len() != 1 || name.DType().Size() > longest || part(parts, "shape") == nil {
		return nil, ""
	}
	names, err := tensor.Strings(name)
	if err != nil {
		return nil, ""
	}
	return parts, names[0]
}

func part(parts *nested.Dict, key string) *tensor.Tensor {
	return unpickle.Field[*tensor.Tensor](parts, key)
}

const maxRank = 64

var errShape = fault.Damaged("a SciPy matrix has no valid shape")

func sparseShape(parts *nested.Dict) ([]int, error) {
	if t := part(parts, "shape"); t != nil && t.Len() <= maxRank {
		return tensor.Values[int](t)
	}
	v, ok := parts.Get("_shape")
	if !ok {
		v, _ = parts.Get("shape")
	}
	dims, ok := nested.Items(v)
	if !ok || len(dims) > maxRank {
		return nil, errShape
	}
	shape := make([]int, len(dims))
	for i, dim := range dims {
		if t, ok := dim.(*tensor.Tensor); ok && t.Len() == 1 { // one of NumPy's integers
			if err := tensor.ReadInto(shape[i:i+1], t); err != nil {
				return nil, err
			}
			continue
		}
		n, ok := dim.(int64)
		if !ok || int64(int(n)) != n {
			return nil, errShape
		}
		shape[i] = int(n)
	}
	return shape, nil
}

// coordinates returns a row of indexes for each axis, or nil if one is missing.
func coordinates(parts *nested.Dict) (*tensor.Tensor, error) {
	if all := part(parts, "coords"); all != nil {
		return all, nil
	}
	coords, _ := parts.Get("coords")
	axes, ok := nested.Items(coords)
	if !ok {
		axes = []any{part(parts, "row"), part(parts, "col")}
	}
	if len(axes) == 0 || len(axes) > maxRank {
		return nil, nil
	}
	rows := make([]*tensor.Tensor, len(axes))
	for i, axis := range axes {
		rows[i], _ = axis.(*tensor.Tensor)
		if rows[i] == nil {
			return nil, nil
		}
	}
	return tensor.Stack(0, rows...)
}
