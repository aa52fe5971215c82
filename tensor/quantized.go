package tensor

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// Quantized holds the parts of a quantized tensor. An element stands for
// (integer - zero point) × scale.
type Quantized struct {
	Integers *Tensor // int8, uint8 or int32
	// Scales and ZeroPoints are scalars if Axis is -1, and otherwise vectors
	// with an element for each index of that axis.
	Scales, ZeroPoints *Tensor
	Axis               int
}

// NewQuantized returns the tensor of a quantized dtype that has the given parts.
func NewQuantized(d DType, parts Quantized) (*Tensor, error) {
	q := array.Quantization{Scales: parts.Scales.array(), ZeroPoints: parts.ZeroPoints.array(), Axis: parts.Axis}
	return wrap(array.Quantize(parts.Integers.array(), dtype.Type(d), q))
}

// Quantized returns t's parts, if t is quantized.
func (t *Tensor) Quantized() (parts Quantized, ok bool) {
	a := t.array()
	q := a.Quantization()
	if q == nil {
		return Quantized{}, false
	}
	return Quantized{(*Tensor)(a.Integers()), (*Tensor)(q.Scales), (*Tensor)(q.ZeroPoints), q.Axis}, true
}

// Dequantize returns the values that a quantized or block tensor stands for,
// as float32. It reads nothing.
func (t *Tensor) Dequantize() (*Tensor, error) { return wrap(t.array().Dequantize()) }
