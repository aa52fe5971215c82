package numpy

import (
	"bytes"
	"math"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// scalar takes (dtype, bytes).
func (r *reader) scalar(args nested.Tuple) (any, error) {
	if len(args) != 2 {
		return nil, unpickle.ErrArguments
	}
	e, _, err := r.dtypeAndShape(args[0], nested.Tuple{})
	if err != nil {
		return nil, err
	} else if e.objects {
		return nil, unpickle.ErrInert
	}
	a, err := r.array(e, nil, false, args[1])
	if err != nil {
		return nil, err
	}
	switch e.dtype.Kind() {
	case dtype.Boolean:
		n, err := number[uint8](a, e, dtype.Bool)
		return n != 0, err
	case dtype.Signed:
		return number[int64](a, e, dtype.Int64)
	case dtype.Unsigned:
		n, err := number[uint64](a, e, dtype.Uint64)
		if n > math.MaxInt64 {
			return new(big.Int).SetUint64(n), err
		}
		return int64(n), err
	case dtype.Float:
		return number[float64](a, e, dtype.Float64)
	case dtype.Complex:
		return number[complex128](a, e, dtype.Complex128)
	case dtype.Bytes:
		data, err := a.Bytes(dtype.Native)
		return bytes.TrimRight(data, "\x00"), err
	case dtype.Text:
		texts, err := tensor.Strings((*tensor.Tensor)(a))
		if err != nil {
			return nil, err
		}
		return texts[0], nil
	}
	return r.tensor(a, nested.Global{}), nil
}

// number returns the only element of a as a T, whose dtype is to and is wide enough.
// It avoids the bulk reader's set-up cost, since a pickle can have millions of scalars.
func number[T any](a *array.Array, e *element, to dtype.Type) (T, error) {
	result := make([]T, 1)
	stored, err := a.Direct()
	switch {
	case err != nil || !mem.Aligned[T](stored):
		result, err = array.Elements[T](a, to)
		if err != nil {
			return *new(T), err
		}
	case e.dtype == to:
		copy(mem.Bytes(result), stored)
	default:
		kernel.Converter(e.dtype, to)(mem.Bytes(result), stored)
	}
	return result[0], nil
}
