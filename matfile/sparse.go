package matfile

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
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
func entriesOf(s *array.Sparse, shape []int) ([]entry, error) {
	if s.Values.Count() == 0 {
		return nil, nil
	}
	// Each index stands for a block of values. Dense trailing axes count as a block too.
	block := slices.Concat([]int{1, 1}, s.Values.Shape()[1:])
	height, width := block[len(block)-2], block[len(block)-1]
	rows, columns, err := blockIndexes(s)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, 0, s.Values.Count())
	for i, row := range rows {
		column := columns[i]
		if row < 0 || row >= int64(shape[0]/height) || column < 0 || column >= int64(shape[1]/width) {
			return nil, fault.Damaged("a sparse tensor of shape %v has the index (%d, %d)", shape, row, column)
		}
		for k := range height * width {
			entries = append(entries, entry{int32(int(row)*height + k/width), int32(int(column)*width + k%width), len(entries)})
		}
	}
	return entries, nil
}

func blockIndexes(s *array.Sparse) (rows, columns []int64, err error) {
	indexes, err := array.Elements[int64](s.Indices, dtype.Int64)
	if err != nil {
		return nil, nil, err
	}
	n := s.Values.Shape()[0]
	if s.Layout == array.COO {
		indexes = append(indexes, make([]int64, 2*n-len(indexes))...) // a dense axis has one block
		return indexes[:n], indexes[n:], nil
	}
	pointers, err := array.Elements[int64](s.Pointers, dtype.Int64)
	if err != nil {
		return nil, nil, err
	}
	if pointers[0] != 0 || pointers[len(pointers)-1] != int64(n) || !slices.IsSorted(pointers) {
		return nil, nil, fault.Damaged("the pointers of a sparse tensor do not rise from 0 to its %d entries", n)
	}
	majors := make([]int64, 0, n)
	for major, end := range pointers[1:] {
		for int64(len(majors)) < end {
			majors = append(majors, int64(major))
		}
	}
	if s.Layout == array.CSC || s.Layout == array.BSC {
		return indexes, majors, nil
	}
	return majors, indexes, nil
}
