package matfile

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

func (b *builder) tensor(name string, t *tensor.Tensor) {
	if a := (*array.Array)(t).Resolve(); a.Sparse() != nil {
		b.sparse(name, a)
	} else if a, err := prepare.Dense(t, "a MAT-file"); !b.Fail(err) {
		o, err := headerOf(name, a)
		b.Fail(err)
		b.matrix(o, func() { b.parts(reversed(a)) })
	}
}

// matrixShape makes a scalar 1x1 and a vector a row.
func matrixShape(shape []int) []int { return slices.Concat([]int{1, 1}[min(2, len(shape)):], shape) }

// reversed returns a view whose row-major order is a's column-major order.
func reversed(a *array.Array) (*array.Array, error) {
	axes := make([]int, len(a.Shape()))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	return a.Permute(axes)
}

func headerOf(name string, a *array.Array) (header, error) {
	t := a.DType()
	o := header{name: name, class: numberTypeOf(t.Part()).class, dims: matrixShape(a.Shape())}
	switch {
	case o.class == 0 && t.Kind() == dtype.Float:
		return o, fault.Type("a MAT-file cannot hold a tensor of %s; convert it, or save it as float32 with %w", t, fault.Cure("codec.CastFloats"))
	case o.class == 0:
		return o, fault.Type("a MAT-file cannot hold a tensor of %s; %s", t, advice(t))
	case t == dtype.Bool:
		o.flags = flagLogical
	case t.Kind() == dtype.Complex:
		o.flags = flagComplex
	}
	return o, nil
}

func advice(t dtype.Type) string {
	switch t.Kind() {
	case dtype.Complex:
		return "convert it to complex64 or complex128"
	case dtype.Text, dtype.Bytes:
		return "save the list that tensor.Strings gives"
	case dtype.Record:
		return "save its fields, which its Field method gives"
	}
	return "save it in another format, such as a pickle"
}

// parts adds a's numbers or, if they are complex, their real and then their imaginary parts.
// It takes the results of the call that made a.
func (b *builder) parts(a *array.Array, err error) {
	if err != nil || a.DType().Kind() != dtype.Complex {
		b.numbers(a, err)
		return
	}
	part := a.DType().Part()
	pair, err := dtype.RecordOf(2*part.Size(), []dtype.Field{{Name: "re", Type: part}, {Name: "im", Type: part, Offset: part.Size()}})
	if err == nil {
		a, err = a.Reinterpret(pair)
	}
	if !b.Fail(err) {
		b.numbers(a.Field("re"))
		b.numbers(a.Field("im"))
	}
}

func (b *builder) sparse(name string, a *array.Array) {
	if len(a.Shape()) != 2 {
		b.Fail(fault.Shape("MATLAB's sparse matrices have two axes, not the shape %v; save the dense form with %w", a.Shape(), fault.Cure("codec.Densify")))
	}
	o, err := headerOf(name, a)
	if b.Fail(err) {
		return
	}
	s, err := b.columnsOf(a)
	if b.Fail(err) {
		return
	}
	o.class = mxSparse
	o.capacity = max(1, int(s.Values.Count()))
	b.matrix(o, func() {
		b.numbers(s.Indices, nil)
		b.numbers(s.Pointers, nil)
		b.parts(widened(s.Values))
	})
}

// columnsOf reads a sparse matrix into memory, since MATLAB needs its entries sorted and distinct.
func (b *builder) columnsOf(a *array.Array) (none array.Sparse, err error) {
	s, columns := a.Sparse(), a.Shape()[1]
	indexBytes := 4 * (int64(columns) + 1 + s.Values.Count())
	if b.Fail(checkDims(a.Shape())) || !b.fits(indexBytes) {
		return none, b.Err()
	}
	if err := array.CheckAlloc(saturate.Add(indexBytes, s.Values.Count()*2*budget.Coordinates), s.Values, s.Indices); err != nil {
		return none, err
	}
	entries, err := entriesOf(a)
	if err != nil {
		return none, err
	}
	values, err := s.Values.Bytes(dtype.Native)
	if err != nil {
		return none, err
	}
	return compressColumns(entries, values, a.DType(), columns, b.scope)
}

// widened gives sparse values one of the types that MATLAB has for them, exactly.
func widened(values *array.Array) (*array.Array, error) {
	switch t := values.DType(); {
	case t == dtype.Bool:
		return values, nil
	case t.Kind() == dtype.Complex:
		return values.Convert(dtype.Complex128)
	case t == dtype.Int64 || t == dtype.Uint64:
		rounded, err := array.Elements[float64](values, dtype.Float64)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(rounded, func(x float64) bool { return math.Abs(x) >= 1<<53 }) {
			return nil, fault.Type("MATLAB's sparse matrices hold doubles, which round integers from 2^53 on; "+
				"convert the tensor to float64, or save the dense form with %w", fault.Cure("codec.Densify"))
		}
	}
	return values.Convert(dtype.Float64)
}
