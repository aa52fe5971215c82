package onnx

import (
	"errors"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// sparse reads a SparseTensorProto, as a tensor in the COO layout. Its name is that of its values.
func (d *decoder) sparse(message field) (name string, value any) {
	var values, indices any
	var dims []int64
	for f := range d.fields(message) {
		switch f.number {
		case sparseValues:
			name, values = d.tensor(f)
		case sparseIndices:
			_, indices = d.tensor(f)
		case sparseDims:
			dims = d.appendDims(dims, f)
		}
	}
	return name, d.sparseOf(values, indices, dims)
}

func (d *decoder) sparseOf(values, indices any, dims []int64) *tensor.Tensor {
	shape, count := d.shapeOf(dims)
	parts := tensor.Sparse{Layout: tensor.COO}
	parts.Values, _ = values.(*tensor.Tensor)
	stored, _ := indices.(*tensor.Tensor)
	switch {
	case d.err != nil:
	case values != nil && parts.Values == nil:
		d.check(codec.Errorf(errors.ErrUnsupported, "a sparse tensor of strings is not read"))
	case values == nil || stored == nil && parts.Values.Len() > 0:
		d.damaged("the sparse tensor lacks its values or its indices")
	case parts.Values.Len() == 0:
		parts.Indices = d.made(tensor.New([]int64{}, len(shape), 0))
	case stored.DType().Kind() != tensor.KindInt:
		d.damaged("the sparse tensor has indices of %s", stored.DType())
	case len(stored.Shape()) == 2:
		parts.Indices = d.made(stored.Permute(1, 0))
	default:
		parts.Indices = d.made(d.coordinates(stored, shape, count))
	}
	if d.err != nil {
		return nil
	}
	t, err := tensor.NewSparse(parts, shape...)
	if errors.Is(err, codec.ErrShape) || errors.Is(err, codec.ErrType) {
		d.damaged("%s", err.Error())
	}
	return d.made(t, err)
}

// coordinates reads positions among the count elements of a shape, and returns a row of indexes for each axis.
func (d *decoder) coordinates(positions *tensor.Tensor, shape []int, count int64) (*tensor.Tensor, error) {
	flat, err := tensor.Values[int64](positions)
	if err != nil {
		return nil, err
	}
	if err := d.budget.Reserve(8 * int64(len(flat)) * int64(len(shape))); err != nil {
		return nil, err
	}
	rows := make([]int64, len(shape)*len(flat))
	for i, position := range flat {
		if position < 0 || position >= count {
			return nil, codec.Errorf(codec.ErrDamaged, "the sparse index %d is outside the shape %v", position, shape)
		}
		for axis, dim := range slices.Backward(shape) {
			rows[axis*len(flat)+i] = position % int64(dim)
			position /= int64(dim)
		}
	}
	return tensor.New(rows, len(shape), len(flat))
}
