package textfile

import (
	"errors"
	"iter"
	"math"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

// asLists calls write with t as nested lists, like Python's tolist. The elements are read as they are written.
func (p *printer) asLists(t *tensor.Tensor, write func(v any) error) error {
	a, err := prepare.Dense(t, p.format)
	if err != nil {
		return err
	}
	box := boxers[a.DType().Kind()]
	if box == nil {
		return fault.Type("%s cannot hold a tensor of %s; convert it to real numbers or text, or save as a pickle", p.format, a.DType())
	}
	if a.Size() == 0 {
		return p.asEmptyLists(a, write)
	}
	c := &cursor{dtype: t.DType(), box: box}
	pull, stop := iter.Pull(func(yield func([]byte) bool) {
		c.err = p.out.Stream(yielder(yield), a, dtype.LittleEndian)
	})
	defer stop()
	c.pull = pull
	v, err := axis(a.Shape(), c.next)
	if err == nil {
		err = write(v)
	}
	if err != nil {
		return err
	}
	pull() // the checksum comes after the last piece
	return c.err
}

// asEmptyLists is asLists for a tensor with no bytes, whose shape can still ask for a huge output.
func (p *printer) asEmptyLists(a *array.Array, write func(v any) error) error {
	values := int64(1)
	for _, n := range a.Shape() {
		if n == 0 {
			break
		}
		values = saturate.Mul(values, int64(n))
	}
	if limit := p.out.Scope().Limits.SharedValues; values > limit {
		return fault.Limit("SharedValues", limit, "writing an empty tensor as %d values", values)
	}
	v, _ := axis(a.Shape(), func() (any, error) { return "", nil }) // only text has elements of no size
	return write(v)
}

// axis returns a lazy sequence of the given shape, which takes its elements from next.
func axis(shape []int, next func() (any, error)) (any, error) {
	if len(shape) == 0 {
		return next()
	}
	return sequence{len: shape[0], inner: true, row: len(shape) == 1, item: func(int) (any, error) { return axis(shape[1:], next) }}, nil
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

// cursor returns a tensor's elements one at a time.
type cursor struct {
	dtype tensor.DType
	box   func(*tensor.Tensor) ([]any, error)
	pull  func() ([]byte, bool)
	err   error // of the read, once pull has ended
	piece []byte
	ready []any
}

func (c *cursor) next() (any, error) {
	if len(c.ready) == 0 {
		if err := c.refill(); err != nil {
			return nil, err
		}
	}
	v := c.ready[0]
	c.ready = c.ready[1:]
	return v, nil
}

func (c *cursor) refill() error {
	const batch = 4096
	size := c.dtype.Size()
	for len(c.piece) < size {
		// A piece is valid only until the next pull, and may end inside a long string.
		start := append([]byte(nil), c.piece...)
		piece, ok := c.pull()
		if !ok {
			return c.err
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

// boxers convert a vector's elements to the tree's scalar types.
var boxers = map[dtype.Kind]func(*tensor.Tensor) ([]any, error){
	dtype.Boolean:  boxer(tensor.Values[bool], same),
	dtype.Signed:   boxer(tensor.Values[int64], same),
	dtype.Unsigned: boxer(tensor.Values[uint64], integer),
	dtype.Float:    boxer(tensor.Values[float64], same),
	dtype.Text:     boxer(tensor.Strings, same),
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
