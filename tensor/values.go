package tensor

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// New wraps data, which is in row-major order, without copying it. No shape
// means a vector.
func New[T Element](data []T, shape ...int) (*Tensor, error) {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return wrap(newArray(data, slices.Clone(shape)))
}

// Scalar returns a tensor with no axes that holds v.
func Scalar[T Element](v T) *Tensor {
	a, _ := newArray([]T{v}, nil) // one element always fits
	return (*Tensor)(a)
}

func newArray[T Element](data []T, shape []int) (*array.Array, error) {
	memory := mem.Bytes(data[:cap(data)])[:len(mem.Bytes(data))] // mem.MarkView uses the capacity
	a, err := wrapMemory(memory, inMemory[T](), dtype.Native, shape)
	if err != nil {
		return nil, err
	}
	return a.Convert(dtype.Type(DTypeOf[T]()))
}

// wrapMemory is array.Wrap for a caller's slice. If that is a view, the array does not own it.
func wrapMemory(data []byte, t dtype.Type, order dtype.Order, shape []int) (*array.Array, error) {
	a, err := array.Wrap(data, t, order, shape)
	if err == nil && mem.IsView(mem.Address(data)) {
		a.Storage().Share()
	}
	return a, err
}

// inMemory returns the dtype of a T's bytes. It differs from DTypeOf where an int has 32 bits.
func inMemory[T Element]() dtype.Type {
	if bits.UintSize == 32 {
		switch any((*T)(nil)).(type) {
		case *int:
			return dtype.Int32
		case *uint:
			return dtype.Uint32
		}
	}
	return dtype.Type(DTypeOf[T]())
}

// FromBytes wraps what [Bytes] would return, without copying it. No shape
// means a scalar.
func FromBytes(d DType, data []byte, shape ...int) (*Tensor, error) {
	t, err := dtype.Parse(string(d))
	if err != nil {
		return nil, err
	}
	if err := array.CheckUnquantized(t); err != nil {
		return nil, err
	}
	return wrap(wrapMemory(data, t, dtype.LittleEndian, slices.Clone(shape)))
}

// Values returns t's elements in row-major order, converted to T, in new memory.
func Values[T Element](t *Tensor) ([]T, error) {
	return array.Elements[T](t.array(), inMemory[T]())
}

// ReadInto is [Values] into dst, which must have t.Len() elements. After an
// error, dst may be partly written.
func ReadInto[T Element](dst []T, t *Tensor) error {
	a, err := t.array().ForGo(inMemory[T]())
	if err != nil {
		return err
	}
	if int64(len(dst)) != a.Count() {
		return fault.Shape("a tensor of shape %v has %d elements, but the slice has %d", a.Shape(), a.Count(), len(dst))
	}
	if a.Overlaps(mem.Bytes(dst)) {
		values, err := Values[T](t)
		copy(dst, values)
		return err
	}
	return array.ReadAll([]array.Read{{Array: a, Dst: mem.Bytes(dst)}}, dtype.Native)
}

// Chunks yields what [Values] would return in pieces of bounded size, for
// tensors larger than memory. A piece is read-only, and valid until the next.
// An error comes last, with no piece; one about a checksum comes after them all.
func Chunks[T Element](t *Tensor) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		a, err := t.array().ForGo(inMemory[T]())
		if err == nil {
			err = a.Stream(dtype.Native, func(piece []byte) error {
				if !mem.Aligned[T](piece) {
					piece = append(mem.Alloc(len(piece))[:0], piece...)
				}
				if !yield(mem.As[T](piece), nil) {
					return errStopped
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

var errStopped = errors.New("the loop has ended")

// View returns t's elements without copying them, or says why it cannot. They
// must be of T's dtype, in memory or in a mapped file, row-major, aligned and
// in this machine's byte order.
//
// A view of a mapped file is read-only and dies with the file: writing to it,
// or using it after Close or after the file has shrunk, crashes the program.
// No checksum is verified. Package record never loads into a view, but replaces it.
func View[T Element](t *Tensor) ([]T, error) {
	a, err := t.array().Unspilled()
	if err != nil {
		return nil, err
	}
	if a.DType().IsBlock() {
		return nil, fault.Type("cannot view %s as %T; tensor.Values decodes it, and its Blocks method gives the bytes to view", a.DType(), *new(T))
	}
	if a.DType() != inMemory[T]() {
		return nil, fault.Type("cannot view %s as %T; tensor.Values converts", a.DType(), *new(T))
	}
	data, err := a.Direct()
	switch {
	case err != nil:
	case !mem.Aligned[T](data):
		err = fault.Unsupported("its elements are not aligned")
	case a.DType() == dtype.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }):
		err = fault.Unsupported("it stores true as something other than 1")
	default:
		mem.MarkView(a.Storage().Memory()) // a mapping is marked when it is made
		return mem.As[T](data), nil
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("cannot view the tensor: %w; tensor.Values copies it", err)
	}
	return nil, err
}

// Bytes returns t's elements in row-major order, little-endian, in new memory.
// It works for every dtype. A block dtype gives what [Tensor.Blocks] holds.
func Bytes(t *Tensor) ([]byte, error) { return t.array().Bytes(dtype.LittleEndian) }
