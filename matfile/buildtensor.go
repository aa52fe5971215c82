package matfile

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

func (b *builder) tensor(name string, t *tensor.Tensor) error {
	if a := (*array.Array)(t).Resolve(); a.Sparse() != nil {
		return b.sparse(name, a)
	}
	a, err := prepare.Dense(t, "a MAT-file")
	if err != nil {
		return err
	}
	o, err := matrixHeaderOf(name, a)
	if err != nil {
		return err
	}
	a, err = reversed(a)
	if err != nil {
		return err
	}
	return b.matrix(o, func() error { return b.parts(a) })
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

func matrixHeaderOf(name string, a *array.Array) (matrixHeader, error) {
	t := a.DType()
	o := matrixHeader{name: name, class: numberTypeOf(t.Part()).class, dims: matrixShape(a.Shape())}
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
func (b *builder) parts(a *array.Array) error {
	if a.DType().Kind() != dtype.Complex {
		return b.numbers(a)
	}
	part := a.DType().Part()
	fields := []dtype.Field{{Name: "re", Type: part}, {Name: "im", Type: part, Offset: part.Size()}}
	pair, err := dtype.RecordOf(2*part.Size(), fields)
	if err != nil {
		return err
	}
	a, err = a.Reinterpret(pair)
	if err != nil {
		return err
	}
	for _, f := range fields {
		half, err := a.Field(f.Name)
		if err != nil {
			return err
		}
		if err := b.numbers(half); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) sparse(name string, a *array.Array) error {
	if len(a.Shape()) != 2 {
		return fault.Shape("MATLAB's sparse matrices have two axes, not the shape %v; save the dense form with %w", a.Shape(), fault.Cure("codec.Densify"))
	}
	o, err := matrixHeaderOf(name, a)
	if err != nil {
		return err
	}
	s, err := b.columnsOf(a)
	if err != nil {
		return err
	}
	values, err := widened(s.Values)
	if err != nil {
		return err
	}
	o.class = mxSparse
	o.capacity = max(1, int(values.Count()))
	return b.matrix(o, func() error {
		for _, part := range []*array.Array{s.Indices, s.Pointers, values} {
			if err := b.parts(part); err != nil {
				return err
			}
		}
		return nil
	})
}

// columnsOf reads a sparse matrix into memory, since MATLAB needs its entries sorted and distinct.
func (b *builder) columnsOf(a *array.Array) (none array.Sparse, err error) {
	s, columns := a.Sparse(), a.Shape()[1]
	if err := checkDims(a.Shape()); err != nil {
		return none, err
	}
	indexBytes := 4 * (int64(columns) + 1 + s.Values.Count())
	if err := b.fits(indexBytes); err != nil {
		return none, err
	}
	const bytesPerEntry = 32
	if err := array.CheckAlloc(saturate.Add(indexBytes, s.Values.Count()*bytesPerEntry), s.Values, s.Indices); err != nil {
		return none, err
	}
	entries, err := entriesOf(s, a.Shape())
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
