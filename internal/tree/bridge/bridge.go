// Package bridge converts between tensors and their insides. Use it in place
// of a plain conversion, which would miss a tensor whose shard is not open yet.
package bridge

import (
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// Array returns the inside of t. For a nil t it is an array whose Err says so.
func Array(t *tensor.Tensor) *array.Array { return (*array.Array)(t).Resolve() }

// Tensor returns a as a tensor. A reader uses Source.TrackTensor instead.
func Tensor(a *array.Array) *tensor.Tensor { return (*tensor.Tensor)(a) }
