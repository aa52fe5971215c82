package npyfile

import (
	"math/big"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// ArrayOf returns a prepared tree as elements of one dtype, or nil if it takes
// Python objects to hold it. Like numpy.asarray it takes scalars, and lists of
// them whose rows are of one length, but it changes no value to make it fit.
func ArrayOf(tree any, sc *scope.Scope) (*array.Array, error) {
	a, text, err := elementsOf(tree, sc)
	if text != nil && err == nil {
		return text.array(sc)
	}
	return a, err
}

// elementsOf is ArrayOf, but leaves strings as they are. At most one result is not nil.
func elementsOf(tree any, sc *scope.Scope) (a *array.Array, text *text, err error) {
	var t *tensor.Tensor
	_, startsWithText := textShape(tree)
	switch v := tree.(type) {
	case *tensor.Tensor:
		t = v
	case []byte:
		t, _ = tensor.New(v) // a vector always fits
	default:
		if _, isString := v.(string); isString || startsWithText && rowOf(v) != nil {
			text, err = textOf(v, sc)
		} else {
			t, err = tensorOf(v, sc)
		}
	}
	if t != nil && err == nil {
		a, err = prepare.Dense(t, "NumPy's format")
	}
	return a, text, err
}

const maxRank = 32 // of NumPy 1

func tensorOf(tree any, sc *scope.Scope) (*tensor.Tensor, error) {
	shape := []int{}
	items := []any{tree}
	seen := map[*any]bool{} // a shared row is refused, since sharing can expand exponentially
	for len(rowOf(items[0])) > 0 && len(shape) < maxRank {
		length := len(rowOf(items[0]))
		var inner []any
		for _, item := range items {
			row := rowOf(item)
			if len(row) != length || seen[&row[0]] {
				return nil, nil
			}
			if err := sc.Reserve(itemCost * int64(length)); err != nil {
				return nil, err
			}
			seen[&row[0]] = true
			inner = append(inner, row...)
		}
		shape = append(shape, length)
		items = inner
	}
	t := vectorOf(items)
	if t == nil {
		return nil, nil
	}
	t, _ = t.Reshape(shape...) // the shape was counted from the items
	return t, sc.Reserve((*array.Array)(t).Resolve().Footprint())
}

// itemCost is for an item in the flat list, and as an element.
const itemCost = 48

// rowOf returns the items of a tuple or a plain list. A list with an Origin, such as an object array, is not a row.
func rowOf(v any) []any {
	if l, ok := v.(*nested.List); ok && l.Origin == nil {
		return l.Items
	}
	row, _ := v.(nested.Tuple)
	return row
}

func vectorOf(items []any) (t *tensor.Tensor) {
	// A vector always fits, so tensor.New returns no error.
	if values, ok := convertAll(items, as[bool]); ok {
		t, _ = tensor.New(values)
	} else if values, ok := convertAll(items, as[int64]); ok {
		t, _ = tensor.New(values)
	} else if values, ok := convertAll(items, asUint); ok {
		t, _ = tensor.New(values)
	} else if values, ok := convertAll(items, asFloat); ok {
		t, _ = tensor.New(values)
	} else if values, ok := convertAll(items, as[complex128]); ok {
		t, _ = tensor.New(values)
	}
	return t
}

func convertAll[T any](items []any, convert func(any) (T, bool)) (values []T, ok bool) {
	for _, item := range items {
		value, ok := convert(item)
		if !ok {
			return nil, false
		}
		if values == nil {
			values = make([]T, 0, len(items))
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
	const maxExact = 1 << 53
	if n, ok := v.(int64); ok {
		return float64(n), -maxExact <= n && n <= maxExact
	}
	return as[float64](v)
}
