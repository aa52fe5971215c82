package pandas

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// The keys of a series' values, and of the labels of the rows.
const (
	ValuesKey = "values"
	IndexKey  = "@index"
)

// Builder makes the columns of a frame, wherever that is stored. It keeps its
// first error, which is unpickle.ErrInert for a form that it does not know.
type Builder struct {
	Err error

	scope     *scope.Scope
	countWork func(units int64) error
	made      []any // the values in the columns that the file does not have
}

// NewBuilder returns a builder for a file whose reader bounds the work itself.
func NewBuilder(sc *scope.Scope) *Builder {
	return &Builder{scope: sc, countWork: func(int64) error { return sc.Canceled() }}
}

// Check keeps the first error, and reports whether there is none.
func (b *Builder) Check(err error) bool {
	b.Err = cmp.Or(b.Err, err)
	return b.Err == nil
}

// Expect gives up unless the form is known, and reports whether building goes on.
func (b *Builder) Expect(known bool) bool {
	if !known {
		b.Check(unpickle.ErrInert)
	}
	return b.Err == nil
}

func (b *Builder) work(units int) bool { return b.Check(b.countWork(int64(units))) }

// countItems charges for n items of a list that the file does not store.
func (b *Builder) countItems(n int64) bool {
	return b.Err == nil && b.Check(cmp.Or(b.countWork(n), b.scope.CountValues(n), b.scope.Reserve(saturate.Mul(n, budget.Item))))
}

func (b *Builder) note(container any) any {
	b.made = append(b.made, container)
	return container
}

func (b *Builder) pair(firstKey string, first any, secondKey string, second any) any {
	return b.note(nested.NewDict(nested.Entry{Key: firstKey, Value: first}, nested.Entry{Key: secondKey, Value: second}))
}

// vector returns v's array if it is plain elements along one axis.
func vector(v any) (*array.Array, bool) {
	t, _ := v.(*tensor.Tensor)
	a := (*array.Array)(t).Resolve()
	return a, t != nil && a.Err() == nil && len(a.Shape()) == 1 && a.Sparse() == nil && a.Quantization() == nil
}

func valuesOf[T tensor.Element](b *Builder, t *tensor.Tensor) []T {
	values, err := tensor.Values[T](t)
	b.Check(err)
	return values
}

// Integers reads a vector of signed integers. It returns none after an error.
func (b *Builder) Integers(v any) []int64 {
	a, ok := vector(v)
	if !b.Expect(ok && a.DType().Kind() == dtype.Signed) || !b.Check(b.countWork(a.Count())) {
		return nil
	}
	return valuesOf[int64](b, v.(*tensor.Tensor))
}

// bytes returns the elements of a as they are in memory, or none after an error.
func (b *Builder) bytes(a *array.Array) []byte {
	if !b.Check(b.countWork(a.Size())) {
		return nil
	}
	data, err := a.Bytes(dtype.Native)
	b.Check(err)
	return data
}

// Split returns the columns of a block: its rows if it has two axes, and otherwise the block itself.
func (b *Builder) Split(block any) []any {
	if list, ok := block.(*nested.List); ok && numpy.ObjectRank(list) == 2 && b.work(len(list.Items)) {
		return list.Items
	}
	t, ok := block.(*tensor.Tensor)
	if !ok || len(t.Shape()) != 2 {
		return []any{block}
	}
	shape := t.Shape()
	if !b.countItems(saturate.Mul(int64(shape[0]), budget.ItemWork)) { // a view costs as much as this many items
		return nil
	}
	columns := make([]any, shape[0])
	for i := range columns {
		row, err := t.Slice(0, i, i+1)
		if err == nil {
			columns[i], err = row.Reshape(shape[1])
		}
		b.Expect(err == nil)
	}
	return columns
}

// AddColumn adds the next column under the name of its label.
func (b *Builder) AddColumn(columns *nested.Dict, label, column any) {
	position := "@" + strconv.Itoa(columns.Len())
	name, ok := nameOf(label)
	if _, taken := columns.Get(name); taken || !ok || name == IndexKey {
		name += position
	}
	_, taken := columns.Get(name)
	b.Expect(!taken)
	b.work(len(name))
	columns.Set(name, column)
}

// Categorical returns the category of each row. A missing one is NaN, as in pandas.
func (b *Builder) Categorical(codes, categories any) any {
	rows := b.Integers(codes)
	if !b.countItems(int64(len(rows))) {
		return nil
	}
	if a, ok := vector(categories); ok && !slices.ContainsFunc(rows, func(code int64) bool { return code < 0 || code >= a.Count() }) {
		return b.gather(a, rows)
	}
	items, ok := nested.Items(categories)
	if !ok || slices.ContainsFunc(rows, func(code int64) bool { return code < -1 || code >= int64(len(items)) }) {
		return b.pair("codes", codes, "categories", categories)
	}
	byCode := slices.Concat([]any{math.NaN()}, items)
	list := make([]any, len(rows))
	for i, code := range rows {
		list[i] = byCode[code+1]
	}
	b.work(len(items))
	return b.note(nested.NewList(list...))
}

// gather returns the given elements of a. Unlike Take, it need not sort millions of indexes.
func (b *Builder) gather(a *array.Array, rows []int64) any {
	size := a.DType().Size()
	b.Expect(size <= budget.Item) // countItems has reserved only this much for each
	from := b.bytes(a)
	if b.Err != nil {
		return nil
	}
	data := mem.Alloc(len(rows) * size)
	for i, code := range rows {
		copy(data[i*size:][:size], from[int(code)*size:])
	}
	gathered, err := array.Wrap(data, a.DType(), dtype.Native, []int{len(rows)})
	b.Check(err)
	return b.note((*tensor.Tensor)(gathered))
}

// periodUnits has NumPy's unit for each frequency whose periods are counted as its dates are.
var periodUnits = map[string]string{
	"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D",
	"h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms", "us": "us", "ns": "ns",
}

// Periods returns the date on which each period starts or, for a frequency that NumPy lacks, that and the ordinals.
func (b *Builder) Periods(ordinals any, frequency string) any {
	a, ok := vector(ordinals)
	unit := periodUnits[frequency]
	if !b.Expect(ok && a.DType() == dtype.Int64) || unit == "" {
		return b.pair(ordinalsKey, ordinals, "freq", frequency)
	}
	dates, err := a.Reinterpret(dtype.Type("datetime64[" + unit + "]"))
	b.Check(err)
	return (*tensor.Tensor)(dates)
}

const ordinalsKey = "ordinals"
