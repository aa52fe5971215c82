package torch

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// nestedTensor stands for one of PyTorch's nested tensors, which becomes a list.
// The list is built late: its shapes are tensors, whose data a legacy file has after the pickle.
type nestedTensor struct{ list func() (any, error) }

func (c *nestedTensor) Finalize() (any, error) { return c.list() }

func (c *nestedTensor) String() string { return "<a nested tensor>" }

var errNestedTensor = fault.Damaged("the parts of a nested tensor do not fit together")

// indexes reads a tensor of the components' sizes, strides or offsets.
func (r reader) indexes(v any, rank int) (numbers []int64, shape []int, err error) {
	a, ok := plainArray(v)
	if !ok || len(a.Shape()) != rank {
		return nil, nil, errNestedTensor
	}
	count := max(a.Count(), int64(a.Shape()[0]))
	if a.Storage() == nil || count > a.Storage().Size() { // otherwise the file's size bounds the work
		if err := r.CountWork(saturate.Mul(count, budget.FieldWork)); err != nil {
			return nil, nil, err
		}
	}
	if err := r.Scope().CountValues(count); err != nil {
		return nil, nil, err
	}
	numbers, err = array.Elements[int64](a, dtype.Int64)
	return numbers, a.Shape(), err
}

// stridedNested takes (buffer, sizes, strides, offsets).
func (r reader) stridedNested(args nested.Tuple) (any, error) {
	buffer, ok := plainArray(args[0])
	if !ok || buffer.Err() != nil || !buffer.AsStored() || !buffer.Contiguous() {
		return nil, unpickle.ErrArguments
	}
	return &nestedTensor{sync.OnceValues(func() (any, error) {
		sizes, shape, err := r.indexes(args[1], 2)
		if err != nil {
			return nil, err
		}
		strides, _, err := r.indexes(args[2], 2)
		if err != nil {
			return nil, err
		}
		offsets, _, err := r.indexes(args[3], 1)
		if err != nil {
			return nil, err
		} else if len(strides) != len(sizes) || len(offsets) != shape[0] {
			return nil, errNestedTensor
		}
		t := buffer.DType()
		rank := shape[1]
		from, _ := buffer.Span()
		s := Storage{Bytes: buffer.Storage(), Order: buffer.Order(), dtype: t, count: buffer.Count(), checkpoint: r.Checkpoint}
		s.offset = from / int64(max(t.Size(), 1))
		list := nested.NewList()
		for i, offset := range offsets {
			dims := make([]int, rank)
			for axis := range dims {
				dims[axis], err = array.Dim(sizes[i*rank+axis])
				if err != nil {
					return nil, err
				}
			}
			part, err := s.Tensor(offset, dims, strides[i*rank:][:rank])
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, part)
		}
		return list, nil
	})}, nil
}

// jaggedNested takes a dict of values, offsets, and perhaps lengths and _ragged_idx.
func (r reader) jaggedNested(args nested.Tuple) (any, error) {
	field := func(name string) any { return unpickle.Field[any](args[0], name) }
	values, ok := plainArray(field("values"))
	ragged, given := field("_ragged_idx").(int64)
	if !given {
		ragged = 1
	}
	if !ok || ragged < 1 || ragged > int64(len(values.Shape())) {
		return nil, unpickle.ErrArguments
	}
	offsetsPart := field("offsets")
	lengthsPart := field("lengths")
	axis := int(ragged - 1)
	return &nestedTensor{sync.OnceValues(func() (any, error) {
		offsets, _, err := r.indexes(offsetsPart, 1)
		var lengths []int64
		if err == nil && lengthsPart != nil {
			lengths, _, err = r.indexes(lengthsPart, 1)
		}
		if err != nil {
			return nil, err
		}
		list := nested.NewList()
		for i := range max(len(offsets)-1, 0) {
			from, to := offsets[i], offsets[i+1]
			if i < len(lengths) {
				to = from + lengths[i]
			}
			if from < 0 || to < from || to > int64(values.Shape()[axis]) || lengthsPart != nil && i >= len(lengths) {
				return nil, errNestedTensor
			}
			part, err := values.Slice(axis, int(from), int(to), 1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, (*tensor.Tensor)(part))
		}
		return list, nil
	})}, nil
}
