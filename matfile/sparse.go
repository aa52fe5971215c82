package matfile

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// entry is the position of one of a sparse matrix's values.
type entry struct {
	row, column int32
	value       int
}

// compressColumns returns the entries as MATLAB needs them: by column, then by
// row, with duplicates summed. The values are native elements of t.
func compressColumns(entries []entry, values []byte, t dtype.Type, columns int, sc *scope.Scope) (array.Sparse, error) {
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.column, b.column), cmp.Compare(a.row, b.row), cmp.Compare(a.value, b.value))
	})
	size := t.Size()
	pointers := make([]int32, columns+1)
	rows := make([]int32, 0, len(entries))
	sums := mem.Alloc(len(values))[:0]
	for i, e := range entries {
		value := values[e.value*size:][:size]
		if i > 0 && e.row == entries[i-1].row && e.column == entries[i-1].column {
			kernel.Add(sums[len(sums)-size:], value, t)
			continue
		}
		rows = append(rows, e.row)
		sums = append(sums, value...)
		pointers[e.column+1]++
	}
	for i := range columns {
		pointers[i+1] += pointers[i]
	}
	var err error
	vector := func(b []byte, t dtype.Type) *array.Array {
		a, failed := array.New(storage.InMemory(b, sc), array.Layout{DType: t, Order: dtype.Native, Shape: []int{len(b) / t.Size()}})
		err = cmp.Or(err, failed)
		return a
	}
	parts := array.Sparse{
		Layout:   array.CSC,
		Pointers: vector(mem.Bytes(pointers), dtype.Int32),
		Indices:  vector(mem.Bytes(rows), dtype.Int32),
		Values:   vector(sums, t),
	}
	return parts, err
}

// entriesOf lists the entries of a sparse matrix of any layout.
func entriesOf(a *array.Array) ([]entry, error) {
	columns := int64(a.Shape()[1])
	entries := make([]entry, 0, a.Sparse().Values.Count())
	err := a.EachPosition(func(index int64) {
		entries = append(entries, entry{int32(index / columns), int32(index % columns), len(entries)})
	})
	return entries, err
}
