package recipes

import (
	"errors"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/shapes"
	"github.com/gomlx/gomlx/pkg/core/tensors"
	"github.com/tensorio/tensorio/tensor"
	"github.com/x448/float16"
)

type gomlxElement interface {
	bool | uint8 | int32 | int64 | float16.Float16 | float32 | float64
}

// ToGoMLX reads t, which may still be in its file, straight into a new tensor.
func ToGoMLX[T gomlxElement](t *tensor.Tensor) (*tensors.Tensor, error) {
	out := tensors.FromShape(shapes.Make(dtypes.FromGenericsType[T](), t.Shape()...))
	var readErr error
	err := tensors.MutableFlatData(out, func(flat []T) { readErr = tensor.ReadInto(flat, t) })
	return out, errors.Join(err, readErr)
}

// FromGoMLX calls use with a tensor that shares g's memory until use returns.
func FromGoMLX[T gomlxElement](g *tensors.Tensor, use func(*tensor.Tensor) error) error {
	var useErr error
	err := tensors.ConstFlatData(g, func(flat []T) {
		var t *tensor.Tensor
		if t, useErr = tensor.New(flat); useErr == nil {
			t, useErr = t.Reshape(g.Shape().Dimensions...)
		}
		if useErr == nil {
			useErr = use(t)
		}
	})
	return errors.Join(err, useErr)
}
