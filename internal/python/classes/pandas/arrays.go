package pandas

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// countItems charges for n items of a list that the reader makes, which the file does not store.
func (r *reader) countItems(n int64) bool {
	return r.err == nil && r.check(cmp.Or(r.CountWork(n), r.Scope().CountValues(n), r.Scope().Reserve(saturate.Mul(n, budget.Item))))
}

// vector returns v's array if it is plain elements along one axis.
func vector(v any) (*array.Array, bool) {
	t, _ := v.(*tensor.Tensor)
	a := (*array.Array)(t).Resolve()
	return a, t != nil && a.Err() == nil && len(a.Shape()) == 1 && a.Sparse() == nil && a.Quantization() == nil
}

func valuesOf[T tensor.Element](r *reader, t *tensor.Tensor) []T {
	values, err := tensor.Values[T](t)
	r.check(err)
	return values
}

func (r *reader) integers(v any) []int64 {
	a, ok := vector(v)
	if !r.expect(ok && a.DType().Kind() == dtype.Signed) || !r.check(r.CountWork(a.Count())) {
		return nil
	}
	return valuesOf[int64](r, v.(*tensor.Tensor))
}

// bytes returns the elements of a as they are in memory, or none after an error.
func (r *reader) bytes(a *array.Array) []byte {
	if !r.check(r.CountWork(a.Size())) {
		return nil
	}
	data, err := a.Bytes(dtype.Native)
	r.check(err)
	return data
}

// columns returns the columns of a block: its rows if it has two axes, and otherwise the block itself.
func (r *reader) columns(block any) []any {
	v := r.values(block, 0)
	if list, ok := v.(*nested.List); ok && numpy.ObjectRank(list) == 2 && r.work(len(list.Items)) {
		return list.Items
	}
	t, ok := v.(*tensor.Tensor)
	if !ok || len(t.Shape()) != 2 {
		return []any{v}
	}
	shape := t.Shape()
	if !r.countItems(saturate.Mul(int64(shape[0]), budget.ItemWork)) { // a view costs as much as this many items
		return nil
	}
	columns := make([]any, shape[0])
	for i := range columns {
		row, err := t.Slice(0, i, i+1)
		if err == nil {
			columns[i], err = row.Reshape(shape[1])
		}
		r.expect(err == nil)
	}
	return columns
}

// values returns the contents of a pandas array, as a tensor or a list. An array of an unknown class is returned unchanged.
func (r *reader) values(v any, depth int) any {
	o, ok := r.Built(v).(*nested.Object)
	if !ok || !isPandas(o.Class) || depth > 1 || r.err != nil {
		return r.Built(v)
	}
	class, elementType, data := r.backing(o)
	switch class {
	case "DatetimeArray", "TimedeltaArray", "StringArray", "StringArrayNumpySemantics", "NumpyExtensionArray", "PandasArray":
		if data != nil {
			return data
		}
	case "IntegerArray", "FloatingArray", "BooleanArray":
		return r.masked(o, data, r.get(o.State, "_mask"))
	case "Categorical":
		return r.categorical(o, elementType, data, depth)
	case "ArrowStringArray", "ArrowStringArrayNumpySemantics", "ArrowExtensionArray":
		return r.arrow(o, r.get(o.State, "_pa_array", "_data"))
	}
	return o
}

// backing returns the class of an array, its dtype, and the NumPy array inside it.
func (r *reader) backing(o *nested.Object) (class string, elementType, data any) {
	state, _ := o.State.(nested.Tuple)
	if o.Class.Name != "__pyx_unpickle_NDArrayBacked" || len(o.Args) == 0 || len(state) < 2 {
		return o.Class.Name, r.get(o.State, "_dtype"), r.get(o.State, "_ndarray", "_codes", "_data")
	}
	g, _ := unpickle.NameOf(o.Args[0])
	return g.Name, state[0], r.Built(state[1])
}

func (r *reader) pair(firstKey string, first any, secondKey string, second any) any {
	return r.note(nested.NewDict(nested.Entry{Key: firstKey, Value: first}, nested.Entry{Key: secondKey, Value: second}))
}

// masked returns the data with its mask if any value is missing, since the values under the mask mean nothing.
func (r *reader) masked(o *nested.Object, data, mask any) any {
	a, ok := vector(mask)
	switch {
	case !ok || a.DType() != dtype.Bool || data == nil:
		return o
	case slices.ContainsFunc(r.bytes(a), func(missing byte) bool { return missing != 0 }):
		return r.pair("data", data, "mask", mask)
	}
	return data
}

// categorical returns the category of each row. A missing one is NaN, as in pandas.
func (r *reader) categorical(o *nested.Object, elementType, codes any, depth int) any {
	described, _ := elementType.(*nested.Object)
	if described == nil {
		return o
	}
	categories := r.values(r.get(indexFields(r.get(described.State, "categories", "_categories")), "data"), depth+1)
	if categories == nil {
		return o
	}
	rows := r.integers(codes)
	if !r.countItems(int64(len(rows))) {
		return nil
	}
	if a, ok := vector(categories); ok && !slices.ContainsFunc(rows, func(code int64) bool { return code < 0 || code >= a.Count() }) {
		return r.gather(a, rows)
	}
	items, ok := nested.Items(categories)
	if !ok || slices.ContainsFunc(rows, func(code int64) bool { return code < -1 || code >= int64(len(items)) }) {
		return r.pair("codes", codes, "categories", categories)
	}
	byCode := slices.Concat([]any{math.NaN()}, items)
	list := make([]any, len(rows))
	for i, code := range rows {
		list[i] = byCode[code+1]
	}
	r.work(len(items))
	return r.note(nested.NewList(list...))
}

// gather returns the given elements of a. Unlike Take, it need not sort millions of indexes.
func (r *reader) gather(a *array.Array, rows []int64) any {
	size := a.DType().Size()
	r.expect(size <= budget.Item) // countItems has reserved only this much for each
	from := r.bytes(a)
	if r.err != nil {
		return nil
	}
	data := mem.Alloc(len(rows) * size)
	for i, code := range rows {
		copy(data[i*size:][:size], from[int(code)*size:])
	}
	gathered, err := array.Wrap(data, a.DType(), dtype.Native, []int{len(rows)})
	r.check(err)
	return r.note((*tensor.Tensor)(gathered))
}
