package npyfile

import (
	"math/big"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// ArrayOf returns a prepared tree as elements of one dtype, or nil if it takes
// Python objects to hold it. Like numpy.asarray it takes scalars, and lists of
// them whose rows are of one length, but it changes no value to make it fit.
func ArrayOf(tree any) (*array.Array, error) {
	t, ok := tree.(*tensor.Tensor)
	if data, isBytes := tree.([]byte); isBytes {
		t, _ = tensor.New(data) // a vector always fits
	} else if !ok {
		if t = tensorOf(tree); t == nil {
			return nil, nil
		}
	}
	return prepare.Dense(t, "NumPy's format")
}

const maxRank = 32 // of NumPy 1

func tensorOf(tree any) *tensor.Tensor {
	shape, items := []int{}, []any{tree}
	seen := map[*any]bool{} // so that shared rows cannot multiply
	for len(rowOf(items[0])) > 0 && len(shape) < maxRank {
		length := len(rowOf(items[0]))
		var inner []any
		for _, item := range items {
			row := rowOf(item)
			if len(row) != length || seen[&row[0]] {
				return nil
			}
			seen[&row[0]], inner = true, append(inner, row...)
		}
		shape, items = append(shape, length), inner
	}
	t := vectorOf(items)
	if t != nil {
		t, _ = t.Reshape(shape...) // it has just these items
	}
	return t
}

// rowOf leaves out a list that was something else in its file, such as an object array.
func rowOf(v any) []any {
	if l, ok := v.(*nested.List); ok && l.Origin == nil {
		return l.Items
	}
	row, _ := v.(nested.Tuple)
	return row
}

func vectorOf(items []any) (t *tensor.Tensor) {
	// The errors are for text that NumPy's cannot hold, and leave t nil.
	if values, ok := all(items, as[bool]); ok {
		t, _ = tensor.New(values)
	} else if values, ok := all(items, as[int64]); ok {
		t, _ = tensor.New(values)
	} else if values, ok := all(items, asUint); ok {
		t, _ = tensor.New(values)
	} else if values, ok := all(items, asFloat); ok {
		t, _ = tensor.New(values)
	} else if values, ok := all(items, as[complex128]); ok {
		t, _ = tensor.New(values)
	} else if values, ok := all(items, as[string]); ok {
		t, _ = tensor.FromStrings(values)
	}
	return t
}

func all[T any](items []any, convert func(any) (T, bool)) (values []T, ok bool) {
	for _, item := range items {
		value, ok := convert(item)
		if !ok {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}

func as[T any](v any) (T, bool) {
	value, ok := v.(T)
	return value, ok
}

func asUint(v any) (uint64, bool) {
	if n, ok := v.(*big.Int); ok && n.IsUint64() {
		return n.Uint64(), true
	}
	return 0, false
}

func asFloat(v any) (float64, bool) {
	const exact = 1 << 53
	if n, ok := v.(int64); ok {
		return float64(n), -exact <= n && n <= exact
	}
	return as[float64](v)
}
