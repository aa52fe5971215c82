package textfile

import (
	"errors"
	"io"
	"iter"
	"math"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

// asLists calls write with t as nested lists, like Python's tolist. The elements are read as they are written.
func (p *printer) asLists(t *tensor.Tensor, write func(v any)) {
	a, err := prepare.Dense(t, p.format)
	if p.Fail(err) {
		return
	}
	c := &cursor{Failure: &p.Failure, dtype: t.DType(), box: boxerOf(a.DType().Kind())}
	switch {
	case c.box == nil:
		p.Fail(fault.Type("%s cannot hold a tensor of %s; convert it to real numbers or text, or save as a pickle", p.format, a.DType()))
	case a.Size() == 0:
		p.Fail(checkEmpty(a.Shape(), p.out.Scope().Limits.SharedValues))
		write(axis(a.Shape(), func() any { return "" })) // only text has elements of no size
	default:
		pull, stop := iter.Pull(func(yield func([]byte) bool) { p.Fail(p.out.Stream(yielder(yield), a, dtype.LittleEndian)) })
		defer stop()
		c.pull = pull
		write(axis(a.Shape(), c.next))
		if !p.Failed() {
			pull() // the checksum is verified after the last piece
		}
	}
}

// checkEmpty limits the output for a tensor with no bytes, whose shape can still ask for many lists.
func checkEmpty(shape []int, limit int64) error {
	values := int64(1)
	for i := 0; i < len(shape) && shape[i] > 0; i++ {
		values = saturate.Mul(values, int64(shape[i]))
	}
	if values > limit {
		return fault.Limit("SharedValues", limit, "writing an empty tensor as %d values", values)
	}
	return nil
}

// axis returns a lazy sequence of the given shape, which takes its elements from next.
func axis(shape []int, next func() any) any {
	if len(shape) == 0 {
		return next()
	}
	return sequence{len: shape[0], inner: true, row: len(shape) == 1, item: func(int) any { return axis(shape[1:], next) }}
}

// yielder adapts an iterator's yield function to io.Writer.
type yielder func([]byte) bool

var errStopped = errors.New("the iteration was stopped")

func (y yielder) Write(b []byte) (int, error) {
	if !y(b) {
		return 0, errStopped
	}
	return len(b), nil
}

// cursor returns a tensor's elements one at a time, and nil after an error.
type cursor struct {
	*walk.Failure
	dtype tensor.DType
	box   func(*tensor.Tensor) ([]any, error)
	pull  func() ([]byte, bool)
	piece []byte
	ready []any
}

func (c *cursor) next() any {
	if len(c.ready) == 0 && c.Fail(c.refill()) {
		return nil
	}
	v := c.ready[0]
	c.ready = c.ready[1:]
	return v
}

func (c *cursor) refill() error {
	const batch = 4096
	size := c.dtype.Size()
	for len(c.piece) < size {
		// A piece is valid only until the next pull, and may end inside a long string.
		start := append([]byte(nil), c.piece...)
		piece, ok := c.pull()
		if !ok {
			return io.ErrUnexpectedEOF // the read has failed, and its own error comes first
		}
		c.piece = piece
		if len(start) > 0 {
			c.piece = append(start, piece...)
		}
	}
	n := min(len(c.piece)/size, batch)
	t, err := tensor.FromBytes(c.dtype, c.piece[:n*size], n)
	c.piece = c.piece[n*size:]
	if err == nil {
		c.ready, err = c.box(t)
	}
	return err
}

// boxerOf returns what converts a vector's elements to the tree's scalar types, or nil.
func boxerOf(kind dtype.Kind) func(*tensor.Tensor) ([]any, error) {
	switch kind {
	case dtype.Boolean:
		return boxer(tensor.Values[bool], same)
	case dtype.Signed:
		return boxer(tensor.Values[int64], same)
	case dtype.Unsigned:
		return boxer(tensor.Values[uint64], integer)
	case dtype.Float:
		return boxer(tensor.Values[float64], same)
	case dtype.Text:
		return boxer(tensor.Strings, same)
	}
	return nil
}

func boxer[T any](read func(*tensor.Tensor) ([]T, error), box func(T) any) func(*tensor.Tensor) ([]any, error) {
	return func(t *tensor.Tensor) ([]any, error) {
		values, err := read(t)
		boxed := make([]any, len(values))
		for i, v := range values {
			boxed[i] = box(v)
		}
		return boxed, err
	}
}

func same[T any](v T) any { return v }

func integer(n uint64) any {
	if n > math.MaxInt64 {
		return new(big.Int).SetUint64(n)
	}
	return int64(n)
}
