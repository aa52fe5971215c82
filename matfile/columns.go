package matfile

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// sparse reads compressed columns. Their indexes are checked when they are used.
func (r *reader) sparse(h header) *array.Array {
	if len(h.dims) != 2 || h.dims[1] == math.MaxInt32 {
		r.damaged("a sparse matrix cannot have the shape %v", h.dims)
		return nil
	}
	rows, rowType := r.numbers()
	columns, columnType := r.numbers()
	if rowType.Kind() == dtype.Float || columnType.Kind() == dtype.Float {
		r.damaged("a sparse matrix has indexes of %s and %s", rowType, columnType)
	}
	parts := array.Sparse{Layout: array.CSC, Pointers: r.leading(columns, columnType, h.dims[1]+1)}
	if r.Failed() {
		return nil
	}
	entries, err := lastOf(parts.Pointers)
	r.Fail(err)
	parts.Indices = r.leading(rows, rowType, entries)
	parts.Values = r.joinParts(h.dtype(), func() *array.Array {
		e, stored := r.numbers()
		// MATLAB tags logical values as doubles, but stores a byte for each.
		if h.dtype() == dtype.Bool && (stored == dtype.Uint8 || e.size == rows.size/int64(rowType.Size()) || e.size == int64(entries)) {
			stored = dtype.Bool
		}
		return r.leading(e, stored, entries)
	})
	if r.Failed() {
		return nil
	}
	return r.array(array.NewSparse(parts, h.dims))
}

// leading returns the first n numbers of e. A sparse matrix may keep room for more.
func (r *reader) leading(e element, stored dtype.Type, n int) *array.Array {
	if has := e.size / int64(stored.Size()); has < int64(n) {
		r.damaged("a part of a sparse matrix has %d numbers, but needs %d", has, n)
	}
	return r.view(e.offset, stored, []int{n})
}

// lastOf returns the last of the column pointers, which counts the entries.
func lastOf(pointers *array.Array) (int, error) {
	n := pointers.Shape()[0]
	last, err := pointers.Slice(0, n-1, n, 1)
	if err != nil {
		return 0, err
	}
	values, err := array.Elements[int64](last, dtype.Int64)
	if err != nil {
		return 0, err
	}
	return array.Dim(values[0])
}
