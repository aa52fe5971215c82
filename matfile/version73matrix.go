package matfile

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/tensor"
)

// classType returns the dtype of a numeric class, or "".
func classType(class string) dtype.Type {
	switch class {
	case "double", "canonical empty":
		return dtype.Float64
	case "single":
		return dtype.Float32
	case "logical":
		return dtype.Bool
	}
	return numberTypeOf(dtype.Type(class)).dtype
}

// numbersOf returns the elements of d, unread and on HDF5's axes.
func numbersOf(d *hdf5file.Dataset, class string) (*array.Array, error) {
	if !d.IsTensor() {
		return nil, fault.Damaged("expected numbers, found references or nothing")
	}
	d.Type.UseComplex("real", "imag")
	if class == "logical" && d.Type.DType == tensor.Uint8 {
		d.Type.DType = tensor.Bool
	}
	t, err := d.Tensor()
	a := (*array.Array)(t)
	if err != nil || a.DType().Kind() != dtype.Record || classType(class) == "" {
		return a, err
	}
	// No dtype is a complex number of integers.
	re, err := a.Field("real")
	if err != nil {
		return nil, err
	}
	im, err := a.Field("imag")
	if err != nil {
		return nil, err
	}
	return array.Complex(dtype.Complex128, re, im)
}

func (r *reader73) dense(n *node, d *hdf5file.Dataset) (any, error) {
	a, err := numbersOf(d, n.class)
	if err != nil {
		return nil, err
	}
	a, err = reversed(a)
	if err == nil && len(a.Shape()) < 2 {
		a, err = a.Reshape([]int{int(a.Count()), 1})
	}
	if err != nil {
		return nil, err
	}
	return r.in.TrackTensor(a), nil
}

// elementsOf reads the integers of d, each of which will take about the given memory.
func elementsOf[T any](r *reader73, d *hdf5file.Dataset, t dtype.Type, bytesEach int64) ([]T, error) {
	a, err := numbersOf(d, "")
	if err == nil {
		err = r.hdf5.Reserve(saturate.Mul(a.Count(), bytesEach))
	}
	if err != nil {
		return nil, err
	}
	return array.Elements[T](a, t)
}

func (r *reader73) char(n *node, d *hdf5file.Dataset, depth int) (any, error) {
	units, err := elementsOf[rune](r, d, dtype.Int32, budget.TextByte)
	if err != nil || len(units) == 0 {
		return "", err
	}
	dims, axis, kind := dimensionsOf(d), 1, charKind
	if split := splitStrings(dims, n.numpyShape); split != nil {
		dims, axis, kind = split, len(split)-2, cellKind
	}
	rows := grid(slices.Concat(dims[:axis], dims[axis+1:]))
	if err := r.hdf5.Reserve(saturate.Mul(saturate.Add(countOf(rows), rows.innerLists()), budget.Value)); err != nil {
		return nil, err
	}
	return r.strings(characters{units: units, narrow: d.Type.DType.Size() == 1}, dims, axis, kind, depth)
}

// splitStrings returns the dimensions of a NumPy array of strings, which hdf5storage joins along the last
// axis. The characters get an axis of their own before that one. It returns nil if the shape does not fit.
func splitStrings(dims, numpyShape []int) []int {
	if numpyShape == nil {
		return nil
	}
	shape := matrixShape(numpyShape)
	last := len(shape) - 1
	if len(dims) != len(shape) || !slices.Equal(dims[:last], shape[:last]) || shape[last] == 0 || dims[last]%shape[last] != 0 {
		return nil
	}
	return slices.Insert(shape, last, dims[last]/shape[last])
}

// empty returns a value that has no data, so that d holds its dimensions.
func (r *reader73) empty(n *node, d *hdf5file.Dataset, depth int) (any, error) {
	if err := r.scope.Limits.CheckRank(int(min(countOf(d.Shape), math.MaxInt32))); err != nil {
		return nil, err
	}
	lengths, err := elementsOf[int64](r, d, dtype.Int64, 8)
	if err != nil {
		return nil, err
	}
	dims := make(grid, len(lengths))
	for i, length := range lengths {
		dims[i], err = array.Dim(length)
		if err != nil {
			return nil, err
		}
	}
	fromNumPy := n.numpyShape != nil && countOf(n.numpyShape) == 0
	if fromNumPy { // hdf5storage 0.1 stores the dimensions in reverse
		dims = matrixShape(n.numpyShape)
	}
	count := countOf(dims)
	switch {
	case len(dims) > 0 && (n.class == structKind || n.objectKind == oldStyleObject): // with no elements, or no fields
		items, err := r.emptyStructs(count)
		if err = cmp.Or(err, r.scope.Limits.CheckDepth(depth+dims.levels())); err != nil {
			return nil, err
		}
		return r.structs(items, dims, n)
	case count != 0:
		return nil, fault.Damaged("an empty array has the shape %v", dims)
	case n.class == charKind && !fromNumPy:
		return "", nil
	case n.class == charKind, n.class == cellKind:
		return r.unbackedList(nil, shapeNote{kind: cellKind, dims: dims})
	}
	a, err := r.noElements(cmp.Or(classType(n.class), dtype.Float64), dims)
	if err != nil {
		return nil, err
	}
	return r.in.TrackTensor(a), nil
}

func (r *reader73) noElements(t dtype.Type, shape []int) (*array.Array, error) {
	return array.New(storage.InMemory(nil, r.scope), array.Layout{DType: t, Order: dtype.Native, Shape: shape})
}

// sparse reads a group of compressed columns. Their indexes are checked when they are used.
func (r *reader73) sparse(n *node, path string) (any, error) {
	rows, err := array.Dim(n.rows)
	if err != nil {
		return nil, err
	}
	pointers, err := r.sparsePart(n, "jc", "uint64", path)
	if err != nil {
		return nil, err
	}
	columns := pointers.Shape()[0] - 1
	if columns < 0 {
		return nil, fault.Damaged("a sparse matrix has no column pointers")
	}
	entries, err := lastOf(pointers)
	if err != nil {
		return nil, err
	}
	indexType := dtype.Int32 // as in version 7
	if max(rows, entries) > math.MaxInt32 {
		indexType = dtype.Int64
	}
	leading := func(name, class string) (*array.Array, error) { // there may be room for more
		a, err := r.sparsePart(n, name, class, path)
		if err != nil {
			return nil, err
		}
		return a.Slice(0, 0, entries, 1)
	}
	indexes, err := leading("ir", "uint64")
	if err != nil {
		return nil, err
	}
	parts := array.Sparse{Layout: array.CSC}
	var failed [3]error
	parts.Pointers, failed[0] = asIndexes(pointers, indexType)
	parts.Indices, failed[1] = asIndexes(indexes, indexType)
	parts.Values, failed[2] = leading("data", cmp.Or(n.class, "double"))
	if err := cmp.Or(failed[:]...); err != nil {
		return nil, err
	}
	a, err := array.NewSparse(parts, []int{rows, columns})
	if err != nil {
		return nil, err
	}
	return r.in.TrackTensor(a), nil
}

func asIndexes(a *array.Array, t dtype.Type) (*array.Array, error) {
	if kind := a.DType().Kind(); kind != dtype.Signed && kind != dtype.Unsigned {
		return nil, fault.Damaged("a sparse matrix has indexes of %s", a.DType())
	}
	return a.Convert(t)
}

// sparsePart returns a vector. A matrix of zeros has only its pointers.
func (r *reader73) sparsePart(n *node, name, class, path string) (*array.Array, error) {
	o, err := n.Child(name)
	if err != nil {
		return nil, err
	}
	if o == nil {
		return r.noElements(cmp.Or(classType(class), dtype.Float64), []int{0})
	}
	d, err := o.Dataset(path)
	if err != nil {
		return nil, err
	}
	a, err := numbersOf(d, class)
	if err != nil {
		return nil, err
	}
	return a.Reshape([]int{-1})
}
