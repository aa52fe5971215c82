package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Quantization maps stored integers to reals: (integer - zero point) × scale.
type Quantization struct {
	Scales, ZeroPoints *Array // 0-d, or with one element for each index of Axis
	Axis               int    // -1 for 0-d parameters
}

func (q *Quantization) perChannel() bool { return q != nil && q.Axis >= 0 }

// Quantization returns a's parameters, or nil.
func (a *Array) Quantization() *Quantization { return a.quant }

// CheckUnquantized refuses a dtype that needs scales and zero points.
func CheckUnquantized(t dtype.Type) error {
	if t.Kind() == dtype.Quantized {
		return fault.Type("a tensor of %s needs scales and zero points; use tensor.NewQuantized", t)
	}
	return nil
}

// Quantize attaches scales and zero points to an array of t, or of t's integer type.
func Quantize(integers *Array, t dtype.Type, q Quantization) (*Array, error) {
	if t.Kind() != dtype.Quantized || integers.dtype.Integer() != t.Integer() {
		return nil, fault.Type("a tensor of %s cannot be the integers of a quantized tensor of %s", integers.dtype, t)
	}
	if q.Axis < -1 || q.Axis >= len(integers.shape) {
		return nil, fault.Shape("the shape %v has no axis %d to quantize along", integers.shape, q.Axis)
	}
	for _, p := range []*Array{q.Scales, q.ZeroPoints} {
		if err := p.Err(); err != nil {
			return nil, err
		}
		fits := len(p.shape) == 0
		if q.perChannel() {
			fits = len(p.shape) == 1 && p.shape[0] == integers.shape[q.Axis]
		}
		if kind := p.dtype.Kind(); !fits || kind < dtype.Signed || kind > dtype.Float {
			return nil, fault.Shape("scales or zero points of %s %v do not fit axis %d of the shape %v", p.dtype, p.shape, q.Axis, integers.shape)
		}
	}
	if !integers.AsStored() {
		integers = integers.repacked()
	}
	a := integers.clone()
	a.dtype, a.stored = t, t
	a.quant = &q
	a.sparse = nil
	return a, nil
}

// Integers returns the stored integers of a quantized array.
func (a *Array) Integers() *Array {
	v := a.clone()
	v.dtype, v.stored = a.dtype.Integer(), a.dtype.Integer()
	v.quant = nil
	v.origin = nil
	return v
}

func (a *Array) sliceChannels(from, to, step int) error {
	scales, err := a.quant.Scales.Slice(0, from, to, step)
	if err != nil {
		return err
	}
	zeros, err := a.quant.ZeroPoints.Slice(0, from, to, step)
	a.quant = &Quantization{scales, zeros, a.quant.Axis}
	return err
}

// Dequantize returns a's real values, as float32.
func (a *Array) Dequantize() (*Array, error) {
	if a.dtype.IsBlock() {
		return a.Convert(dtype.Float32)
	}
	q := a.quant
	if q == nil {
		return nil, fault.Type("a tensor of %s has no scale and zero point to dequantize with", a.dtype)
	}
	integers := a.Integers().then(convert, dtype.Int32)
	run := a.count // consecutive elements that share a scale and a zero point
	if q.perChannel() {
		run = packedStrides(a.shape, 1, false)[q.Axis]
	}
	run = max(run, 1)
	start := func(p *Pass) (filler, error) {
		formula, channels, err := q.under(p.Scope()).formula()
		if err != nil {
			return nil, err
		}
		in := p.open(integers, dtype.Native)
		return func(dst []byte, from int64) error {
			return in.with(from, int64(len(dst)/floatSize), func(work []byte) error {
				reals := mem.As[float32](work)
				for i, n := range mem.As[int32](work) {
					reals[i] = formula(n, (from+int64(i))/run%channels)
				}
				copy(dst, work)
				return nil
			})
		}, nil
	}
	inputs := []*Array{integers, q.Scales, q.ZeroPoints}
	return derive(dtype.Float32, dtype.Native, a.shape, &derived{inputs: inputs, start: start}), nil
}

// formula returns the function that dequantizes one integer. It rounds as PyTorch does:
// it multiplies in float64 for per-channel scales with integer zero points, and otherwise in float32.
func (q *Quantization) formula() (formula func(n int32, channel int64) float32, channels int64, err error) {
	scales, err := Elements[float64](q.Scales, dtype.Float64)
	if err != nil {
		return nil, 0, err
	}
	zeros, err := Elements[float64](q.ZeroPoints, dtype.Float64)
	if err != nil {
		return nil, 0, err
	}
	if q.perChannel() && q.ZeroPoints.dtype.Kind() != dtype.Float {
		return func(n int32, c int64) float32 { return float32((float64(n) - zeros[c]) * scales[c]) }, q.Scales.count, nil
	}
	return func(n int32, c int64) float32 { return float32(float64(n)-zeros[c]) * float32(scales[c]) }, q.Scales.count, nil
}
