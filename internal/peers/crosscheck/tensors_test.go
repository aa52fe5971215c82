package crosscheck

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// tensor returns random bits of the next dtype, half of the time through a view.
func (g *generator) tensor() *tensor.Tensor {
	g.turn++
	d := check.Must(tensor.ParseDType(g.DTypes[g.turn%len(g.DTypes)]))
	shape, count := make([]int, g.IntN(5)), 1
	if g.Library == "scipy" {
		shape = make([]int, 2+g.IntN(3))
	}
	for i := range shape {
		shape[i] = pick(g, 1, 2, 3, 5, 40/len(shape), g.IntN(4))
		count *= shape[i]
	}
	t := check.Must(g.elements(d, count).Reshape(shape...))
	return g.keep(pick(g, t, g.view(t)))
}

func (g *generator) elements(d tensor.DType, count int) *tensor.Tensor {
	switch {
	case d == tensor.Bool:
		return check.Must(tensor.FromBytes(d, g.bytes(count, 2), count))
	case d.Kind() == tensor.KindText:
		texts := make([]string, count)
		for i := range texts {
			texts[i] = g.text()
		}
		return check.Must(tensor.FromStrings(texts))
	case d.Kind() == tensor.KindComplex && g.Library == "scipy": // which joins the parts by arithmetic
		values := make([]complex128, count)
		for i := range values {
			values[i] = complex(g.NormFloat64(), g.NormFloat64())
		}
		return check.Must(check.Must(tensor.New(values)).Convert(d))
	}
	return check.Must(tensor.FromBytes(d, g.bytes(count*d.Size(), 256), count))
}

func (g *generator) view(t *tensor.Tensor) *tensor.Tensor {
	shape := t.Shape()
	if len(shape) == 0 {
		return t
	}
	axis := g.IntN(len(shape))
	permuted := check.Must(t.Permute(g.Perm(len(shape))...))
	return pick(g, permuted, check.Must(permuted.Reshape(shape...)),
		check.Must(t.Slice(axis, shape[axis]/2, shape[axis])), check.Must(t.Step(axis, 2)))
}

// keep notes t for later ties. It returns the earlier tensor if t is the same view.
func (g *generator) keep(t *tensor.Tensor) *tensor.Tensor {
	if i := slices.IndexFunc(g.tensors, func(u *tensor.Tensor) bool { return u.Identity() == t.Identity() }); i >= 0 {
		return g.tensors[i]
	}
	g.tensors = append(g.tensors, t)
	return t
}

func (g *generator) earlier() *tensor.Tensor {
	if len(g.tensors) == 0 {
		return g.tensor()
	}
	return pick(g, g.tensors...)
}

// integers returns a tensor of dtype d with values from 0 up to below.
func (g *generator) integers(d tensor.DType, below int, shape ...int) *tensor.Tensor {
	count := 1
	for _, n := range shape {
		count *= n
	}
	return check.Must(check.Must(tensor.FromBytes(tensor.Uint8, g.bytes(count, below), shape...)).Convert(d))
}

// sparse returns a matrix of 4 by 4 entries or blocks.
func (g *generator) sparse() *tensor.Tensor {
	const side = 4
	pointers, outer, inner := []int64{0}, []int64{}, []int64{}
	density := pick(g, 0, 0.3, 1)
	for i := range int64(side) {
		for j := range int64(side) {
			if g.Float64() < density {
				outer, inner = append(outer, i), append(inner, j)
			}
		}
		pointers = append(pointers, int64(len(inner)))
	}
	parts := tensor.Sparse{
		Layout:   pick(g, tensor.COO, tensor.CSR, tensor.CSC, tensor.BSR, tensor.BSC),
		Pointers: check.Must(tensor.New(pointers)),
		Indices:  check.Must(tensor.New(inner)),
		Values:   g.integers(tensor.Float64, 100, len(inner)),
	}
	switch {
	case g.Library == "scipy":
		parts.Layout = tensor.CSC
	case parts.Layout == tensor.COO:
		parts.Pointers, parts.Indices = nil, check.Must(tensor.New(slices.Concat(inner, outer), 2, len(inner)))
	case parts.Layout == tensor.BSR || parts.Layout == tensor.BSC:
		parts.Values = g.integers(tensor.Float32, 100, len(inner), 2, 3)
		return check.Must(tensor.NewSparse(parts, 2*side, 3*side))
	}
	return check.Must(tensor.NewSparse(parts, side, side))
}

// quantized uses powers of two as scales, so that dequantizing is exact.
func (g *generator) quantized() *tensor.Tensor {
	kind := pick(g, []struct {
		dtype, stored tensor.DType
		below, axes   int
	}{
		{tensor.QInt8, tensor.Int8, 128, 2}, {tensor.QUint8, tensor.Uint8, 256, 2}, {tensor.QInt32, tensor.Int32, 256, 2},
		{tensor.QUint4x2, tensor.Uint8, 16, 0}, {tensor.QUint2x4, tensor.Uint8, 4, 0},
	}...)
	scale := func() float64 { return math.Ldexp(1, -g.IntN(5)) }
	parts := tensor.Quantized{
		Integers: g.integers(kind.stored, kind.below, 3, 3),
		Scales:   tensor.Scalar(scale()), ZeroPoints: tensor.Scalar(g.Int64N(4)),
		Axis: g.IntN(kind.axes+1) - 1,
	}
	if parts.Axis >= 0 {
		parts.Scales = check.Must(tensor.New([]float64{scale(), scale(), scale()}))
		parts.ZeroPoints = g.integers(tensor.Int64, 4, 3)
	}
	return check.Must(tensor.NewQuantized(kind.dtype, parts))
}
