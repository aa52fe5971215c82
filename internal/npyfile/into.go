package npyfile

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// Converting is the setting that lets Into change the dtype.
type Converting bool

// Into reads a into dst, if a has dst's dtype and the given shape. A nil shape
// stands for any that fills dst.
func Into[T tensor.Element](dst []T, shape []int, a *array.Array, sc *scope.Scope) error {
	t, want := (*tensor.Tensor)(a), tensor.DTypeOf[T]()
	switch {
	case shape != nil && !slices.Equal(shape, a.Shape()):
		return fault.Shape("the array has the shape %v, but %v is expected", a.Shape(), shape)
	case t.DType() != want && !bool(options.Get[Converting](&sc.Options)):
		return fault.Type("the array has the dtype %s, but %s is expected; to convert, give npy.AllowConversion", t.DType(), want)
	}
	return tensor.ReadInto(dst, t)
}
