package array

import (
	"context"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Computation describes an array that a caller's function computes. Package tensor documents it.
type Computation struct {
	DType  dtype.Type
	Order  dtype.Order // the byte order in which fill writes
	Shape  []int
	Unit   int // fill is asked for multiples of this many elements
	Inputs []*Array
	Start  func(*Pass) (fill func(dst []byte, first int64) error, err error)

	LargeTiles bool // each call of fill has a cost, so tiles need not fit the processor's cache
}

// Computed checks c, and returns the array that it computes. It keeps c's slices.
func Computed(c Computation) (*Array, error) {
	count, err := Count(c.DType, c.Shape)
	switch {
	case err != nil:
		return nil, err
	case c.DType.IsBlock() || c.DType.Kind() == dtype.Quantized:
		return nil, fault.Type("a tensor of %s cannot be computed; compute floats or integers, and convert those", c.DType)
	case count > 0 && (c.Unit < 1 || count%int64(c.Unit) != 0):
		return nil, fault.Shape("the %d elements of the shape %v do not divide into units of %d", count, c.Shape, c.Unit)
	}
	start := func(p *Pass) (filler, error) {
		p.size = int64(c.DType.Size())
		p.count = count
		fill, err := c.Start(p)
		return func(dst []byte, unit int64) error {
			if err := p.request.Scope.Canceled(); err != nil {
				return err
			}
			return fill(dst, unit*int64(c.Unit))
		}, err
	}
	d := &derived{size: c.Unit * c.DType.Size(), inputs: c.Inputs, start: start, smallTiles: !c.LargeTiles}
	return derive(c.DType, c.Order, c.Shape, d).trackedWith(c.Inputs...), nil
}

// Pass is one read of a derived or computed array.
type Pass struct {
	OnRelease func() // Start may set it; it is called when the read has ended

	request     storage.Request
	open        opener // nil once Start has returned
	size, count int64  // of the array's elements
}

// Span returns the elements that the read will go through. It is empty if they are not known.
func (p *Pass) Span() (from, to int64) {
	if p.request.Whole {
		return 0, p.count
	}
	return p.request.From / p.size, ceilDiv(p.request.To, p.size)
}

// Scope returns the options and the budget of the read.
func (p *Pass) Scope() *scope.Scope { return p.request.Scope }

// Room returns the memory that Limits.Memory leaves beside the call's result.
func (p *Pass) Room() int64 { return p.request.Room() }

// Context returns the context of the read.
func (p *Pass) Context() context.Context { return p.request.Scope.Context }

// CheckAlloc checks new memory against the limits of the read.
func (p *Pass) CheckAlloc(bytes int64) error { return p.request.Scope.CheckAlloc(bytes) }

// Open returns a function that reads a range of a's elements, in row-major order. It is valid until the pass ends.
func (p *Pass) Open(a *Array, order dtype.Order) (func(dst []byte, first int64) error, error) {
	switch {
	case a.Err() != nil:
		return nil, a.Err()
	case p.open == nil:
		return nil, fault.Unsupported("an input of a computed tensor can be opened only in its start function")
	case a.dtype.IsBlock():
		return nil, fault.Type("elements of %s are packed in blocks; read them as numbers, or read the tensor's Blocks", a.dtype)
	}
	in := p.open(a.untracked(), order)
	size := int64(max(a.dtype.Size(), 1))
	return func(dst []byte, first int64) error {
		if n := int64(len(dst)); n%size != 0 || first < 0 || n/size > a.count-first {
			return fault.Shape("cannot read %d bytes from element %d of a tensor of %s and the shape %v", n, first, a.dtype, a.shape)
		}
		return in.fill(dst, first)
	}, nil
}

// Runs selects Count runs of Length elements. Each starts Stride elements after
// the last in the array, and Pitch bytes after it in the result.
type Runs struct {
	First, Stride        int64
	Count, Length, Pitch int
}

// OpenRuns is Open for the library's own computations, which check their ranges. The runs
// of one call are merged into requests to a remote file, and those are made concurrently.
func (p *Pass) OpenRuns(a *Array, order dtype.Order) func(dst []byte, runs Runs) error {
	in := p.open(a.untracked(), order)
	return func(dst []byte, runs Runs) error { return in.array.wrapErr(in.readRuns(dst, runs)) }
}
