package tensor

import (
	"context"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Fill writes all of dst with a tensor's elements in row-major order, from
// element number first on. It is called from many goroutines at once, for runs
// in any order, and must not keep dst.
type Fill[T Element] func(dst []T, first int64) error

// Compute returns a lazy tensor that is sliced, converted, joined and saved like
// any other, and is never in memory whole. Each read of it calls start, and
// then the Fill for the tiles that it needs, on all cores.
//
// The Fill is asked only for whole units, such as a row or a group of codes.
// A small unit makes a slice of columns or a transpose cheap. The inputs are
// the tensors that it reads, with [Reader]; their files' limits apply.
func Compute[T Element](shape []int, unit int, start func(*Pass) (Fill[T], error), inputs ...*Tensor) (*Tensor, error) {
	t, err := compute(inMemory[T](), dtype.Native, shape, unit, inputs, func(p *Pass) (Fill[byte], error) {
		fill, err := start(p)
		return func(dst []byte, first int64) error {
			if mem.Aligned[T](dst) {
				return fill(mem.As[T](dst), first)
			}
			aligned := mem.Alloc(len(dst))
			defer copy(dst, aligned)
			return fill(mem.As[T](aligned), first)
		}, err
	})
	if err != nil {
		return nil, err
	}
	return t.Convert(DTypeOf[T]())
}

// ComputeBytes is [Compute] for a dtype that has no Go type. The Fill writes what
// [Bytes] would return; unit and first still count elements.
func ComputeBytes(d DType, shape []int, unit int, start func(*Pass) (Fill[byte], error), inputs ...*Tensor) (*Tensor, error) {
	t, err := dtype.Parse(string(d))
	if err != nil {
		return nil, err
	}
	return compute(t, dtype.LittleEndian, shape, unit, inputs, start)
}

func compute(t dtype.Type, order dtype.Order, shape []int, unit int, inputs []*Tensor, start func(*Pass) (Fill[byte], error)) (*Tensor, error) {
	return wrap(array.Computed(array.Computation{
		DType: t, Order: order, Shape: slices.Clone(shape), Unit: unit, Inputs: arraysOf(inputs),
		Start: func(p *array.Pass) (func([]byte, int64) error, error) { return start(&Pass{p}) },
	}))
}

// Pass is one read of a computed tensor.
type Pass struct{ inner *array.Pass }

// Context returns the context of the read. It is checked before each tile.
func (p *Pass) Context() context.Context { return p.inner.Context() }

// CheckAlloc returns an error if a buffer of that size would exceed the read's codec.Limits.Memory.
func (p *Pass) CheckAlloc(bytes int64) error { return p.inner.CheckAlloc(bytes) }

// Reader returns a Fill that reads an input, or a view of one, converted to T.
// Call it in the start function. Unlike [ReadInto] for each tile, it inflates
// a compressed input once, and verifies its checksum if the whole result is read.
func Reader[T Element](p *Pass, input *Tensor) (Fill[T], error) {
	a, err := input.array().ForGo(inMemory[T]())
	if err != nil {
		return nil, err
	}
	fill, err := p.inner.Open(a, dtype.Native)
	return func(dst []T, first int64) error { return fill(mem.Bytes(dst), first) }, err
}

// BytesReader is [Reader] for what [Bytes] would return.
func BytesReader(p *Pass, input *Tensor) (Fill[byte], error) {
	return p.inner.Open(input.array(), dtype.LittleEndian)
}
