package npyfile

import (
	"cmp"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/budget"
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
			if err := sc.Reserve(3 * budget.Item * int64(length)); err != nil { // in a growing list, and as an element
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

// rowOf returns the items of a tuple or a plain list. A list with an Origin, such as an object array, is not a row.
func rowOf(v any) []any {
	if l, ok := v.(*nested.List); ok && l.Origin == nil {
		return l.Items
	}
	row, _ := v.(nested.Tuple)
	return row
}

// vectorOf returns the items as a vector of the first dtype that holds them all exactly, or nil.
func vectorOf(items []any) *tensor.Tensor {
	if t := cmp.Or(vector(items, as[bool]), vector(items, as[int64])); t != nil {
		return t
	}
	return cmp.Or(vector(items, asUint), vector(items, asFloat), vector(items, as[complex128]))
}

// vector returns nil unless every item converts.
func vector[T tensor.Element](items []any, convert func(any) (T, bool)) *tensor.Tensor {
	var values []T
	for _, item := range items {
		value, ok := convert(item)
		if !ok {
			return nil
		}
		if values == nil {
			values = make([]T, 0, len(items))
		}
		values = append(values, value)
	}
	t, _ := tensor.New(values) // a vector always fits
	return t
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
