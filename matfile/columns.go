package matfile

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// sparse reads compressed columns. Their indexes are checked when they are used.
func (r *reader) sparse(h header) (*array.Array, error) {
	if len(h.dims) != 2 || h.dims[1] == math.MaxInt32 {
		return nil, fault.Damaged("a sparse matrix cannot have the shape %v", h.dims)
	}
	rows, rowType, err := r.numbers()
	if err != nil {
		return nil, err
	}
	columns, columnType, err := r.numbers()
	if err != nil {
		return nil, err
	}
	parts := array.Sparse{Layout: array.CSC}
	parts.Pointers, err = r.indexes(columns, columnType, h.dims[1]+1)
	if err != nil {
		return nil, err
	}
	entries, err := lastOf(parts.Pointers)
	if err != nil {
		return nil, err
	}
	parts.Indices, err = r.indexes(rows, rowType, entries)
	if err != nil {
		return nil, err
	}
	parts.Values, err = joinParts(h.dtype(), func() (*array.Array, error) {
		e, stored, err := r.numbers()
		if err != nil {
			return nil, err
		}
		// MATLAB tags logical values as doubles, but stores a byte for each.
		if h.dtype() == dtype.Bool && (stored == dtype.Uint8 || e.size == rows.size/int64(rowType.Size()) || e.size == int64(entries)) {
			stored = dtype.Bool
		}
		return r.leading(e, stored, entries)
	})
	if err != nil {
		return nil, err
	}
	return array.NewSparse(parts, h.dims)
}

func (r *reader) indexes(e element, stored dtype.Type, n int) (*array.Array, error) {
	if stored.Kind() == dtype.Float {
		return nil, fault.Damaged("a sparse matrix has indexes of %s", stored)
	}
	return r.leading(e, stored, n)
}

// leading returns the first n numbers of e. A sparse matrix may keep room for more.
func (r *reader) leading(e element, stored dtype.Type, n int) (*array.Array, error) {
	if has := e.size / int64(stored.Size()); has < int64(n) {
		return nil, fault.Damaged("a part of a sparse matrix has %d numbers, but needs %d", has, n)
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
