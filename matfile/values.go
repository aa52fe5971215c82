package matfile

import (
	"cmp"
	"math"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// values reads the properties of objects, and makes their values, within the limits.
// It keeps its first error, after which reads give zero values.
type values struct {
	*decoder
	walk.Failure
	sources        map[walk.ID]bool
	made, unshared int64 // bytes, with and without the repeated uses of a source
}

func (r *values) damaged(format string, args ...any) { r.Fail(fault.Damaged(format, args...)) }

// spend counts n values that will be made from source, and reports whether reading can go on.
// Any number of objects can name one source, so its repeated uses have a limit of their own.
func (r *values) spend(source any, n int64) bool {
	bytes := saturate.Mul(n, budget.Value)
	r.made = saturate.Add(r.made, bytes)
	if id := walk.IDOf(source); n > 0 && !r.sources[id] {
		r.sources[id] = true
		r.unshared = saturate.Add(r.unshared, bytes)
	}
	return !r.Fail(cmp.Or(r.scope.Limits.CheckCopies(r.made, r.unshared), r.scope.CountValues(n)))
}

// field returns nil unless v is a struct that has the field.
func field(v any, name string) any {
	d, _ := v.(*nested.Dict)
	value, _ := d.Get(name)
	return value
}

// arrayOf returns nil unless v is a dense tensor of numbers.
func arrayOf(v any) *array.Array {
	t, _ := v.(*tensor.Tensor)
	if a := (*array.Array)(t); a != nil && a.Sparse() == nil && a.DType().IsNumber() {
		return a
	}
	return nil
}

func tensorOf(a *array.Array) *tensor.Tensor { return (*tensor.Tensor)(a) }

func isDense(v any, t dtype.Type) bool { return arrayOf(v) != nil && arrayOf(v).DType() == t }

// elements reads the numbers of v in column-major order, as t.
func elements[T any](r *values, v any, t dtype.Type) []T {
	a := arrayOf(v)
	if a == nil {
		r.damaged("an object has %s where numbers are expected", nested.Describe(v))
	}
	if r.Failed() || !r.spend(v, a.Count()) {
		return nil
	}
	a, err := reversed(a)
	if r.Fail(err) {
		return nil
	}
	numbers, err := array.Elements[T](a, t)
	r.Fail(fault.AsDamaged(err))
	return numbers
}

// scalar reads the one number of v, as t.
func scalar[T any](r *values, v any, t dtype.Type) (none T) {
	numbers := elements[T](r, v, t)
	if len(numbers) != 1 {
		r.damaged("an object has %s where one number is expected", nested.Describe(v))
		return none
	}
	return numbers[0]
}

// isTrue reads a flag, which older files do not have.
func (r *values) isTrue(flag any) bool {
	return flag != nil && scalar[float64](r, flag, dtype.Float64) != 0
}

// texts returns the strings of a vector of cells. One string counts as such a vector.
func (r *values) texts(v any) (texts []string) {
	items, ok := nested.Items(v)
	if !ok {
		items = []any{v}
	}
	if !r.spend(v, int64(len(items))) {
		return nil
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			r.damaged("an object has %s where a name is expected", nested.Describe(item))
		}
		texts = append(texts, text)
	}
	return texts
}

// gridOf reports false for dimensions that MATLAB cannot have.
func gridOf[T uint32 | uint64](dims []T) (g grid, ok bool) {
	for _, dim := range dims {
		if dim > math.MaxInt32 {
			return nil, false
		}
		g = append(g, int(dim))
	}
	return g, len(g) >= 2
}

// arranged returns an only item itself, and any other number as a cell array would be.
func (r *values) arranged(items []any, g grid, class string) any {
	if r.Fail(r.scope.Limits.CheckRank(len(g))) {
		return nil
	}
	if len(items) == 1 {
		if text, ok := items[0].(string); ok {
			r.spend(text, int64(len(text)/budget.Value))
			return strings.Clone(text) // a save knows it by its address, so no other value may have that
		}
		return items[0]
	}
	list, err := r.unbackedList(items, shapeNote{kind: class, dims: g})
	r.Fail(err)
	return list
}
