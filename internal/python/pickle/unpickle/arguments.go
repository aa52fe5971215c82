package unpickle

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
)

// Truth reads a flag, which old pickles have as 0 or 1.
func Truth(v any) bool { return v == true || v == int64(1) }

// Ints returns a sequence of integers, or ErrArguments.
func (l *Loader) Ints(v any) ([]int64, error) {
	items, ok := nested.Items(v)
	numbers := l.ints.Take(len(items))
	for i := 0; i < len(items) && ok; i++ {
		numbers[i], ok = items[i].(int64)
	}
	if !ok {
		return nil, ErrArguments
	}
	return numbers, nil
}

// Shape returns a sequence of dimensions.
func (l *Loader) Shape(v any) ([]int, error) {
	items, ok := nested.Items(v)
	if !ok {
		return nil, ErrArguments
	}
	err := cmp.Or(l.scope.Limits.CheckRank(len(items)), l.CountWork(budget.Axis*int64(len(items))))
	shape := l.dimensions.Take(len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		if n, ok := items[i].(int64); ok {
			shape[i], err = array.Dim(n)
		} else {
			err = ErrArguments
		}
	}
	return shape, err
}

// Field returns the value of a key if dict is a dict and the value is a T, and otherwise T's zero.
func Field[T any](dict any, key string) T {
	d, _ := dict.(*nested.Dict)
	v, _ := d.Get(key)
	typed, _ := v.(T)
	return typed
}
