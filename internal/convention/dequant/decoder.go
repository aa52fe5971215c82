package dequant

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/simd"
	"github.com/tensorio/tensorio/tensor"
)

// New checks the shapes and dtypes in w, and returns the weight. It reads nothing.
func New(w Weight) (*tensor.Tensor, error) {
	a, err := build(w)
	return (*tensor.Tensor)(a), err
}

// decoder is a checked Weight. It sees the weight as one matrix, whose rows are all axes but the last.
type decoder struct {
	Weight
	codes *codes

	rows, columns int
	height        int // the rows of each matrix in a stack
	down, across  int // the groups in one such matrix

	// These are float32, or nil. The first three have a row for each row of groups.
	scales, zeros, biases, table, divisor *array.Array
	index                                 *array.Array // int32, or nil

	bands   bool // a simd.Band can decode it
	packing simd.Packing
}

// maxColumns bounds the memory of a read, which decodes whole rows. Real weights have far fewer.
const maxColumns = 1 << 21

func build(w Weight) (*array.Array, error) {
	w.Shape = slices.Clone(w.Shape)
	count, err := array.Count(dtype.Float32, w.Shape)
	if err != nil {
		return nil, err
	}
	d := &decoder{Weight: w}
	shape, err := d.divide(count)
	if err != nil {
		return nil, err
	}
	if d.codes, err = newCodes(w.Codes, shape, count, w.Flat); err != nil {
		return nil, err
	}
	if err := d.checkParts(shape); err != nil {
		return nil, err
	}
	if d.columns > maxColumns {
		return nil, fault.Unsupported("%s has rows of %d codes, and at most %d can be decoded", d.Codes.Name, d.columns, maxColumns)
	}
	d.chooseBands()
	if int64(d.rows)*int64(d.columns) == count {
		return d.computed(w.Shape)
	}
	// The last row of a flat weight is short, so decode a full one and leave its end out.
	a, err := d.computed([]int{d.rows * d.columns})
	if err == nil {
		a, err = a.Slice(0, 0, int(count), 1)
	}
	if err != nil {
		return nil, err
	}
	return a.Reshape(w.Shape)
}

// divide finds the rows and the groups. It returns the shape that they are of: a flat weight has a row for each group.
func (d *decoder) divide(count int64) (shape []int, err error) {
	if d.GroupRows < 0 || d.GroupColumns < 0 {
		return nil, fault.Shape("a quantized weight cannot have groups of %d by %d", d.GroupRows, d.GroupColumns)
	}
	shape = d.Shape
	if d.Flat {
		if _, err := array.Dim(2 * count); err != nil {
			return nil, err
		}
		size := groupSize(d.GroupColumns, int(count))
		shape = []int{ceilDiv(int(count), size), size}
		d.GroupRows = 1
	}
	if len(shape) < 2 {
		return nil, fault.Shape("a quantized weight cannot have the shape %v, which is no matrix", shape)
	}
	last := len(shape) - 1
	rows, _ := array.Count(dtype.Float32, shape[:last]) // it is no more than the whole shape's
	if d.rows, err = array.Dim(rows); err != nil {
		return nil, err
	}
	d.height, d.columns = shape[last-1], shape[last]
	d.GroupRows, d.GroupColumns = groupSize(d.GroupRows, d.height), groupSize(d.GroupColumns, d.columns)
	d.down, d.across = ceilDiv(d.height, d.GroupRows), ceilDiv(d.columns, d.GroupColumns)
	return shape, nil
}

func groupSize(size, length int) int { return max(1, min(cmp.Or(size, length), length)) }

func ceilDiv[T int | int64](a, b T) T { return a/b + min(a%b, 1) }

// groupRow returns the row of the scales that a row of the weight uses.
func (d *decoder) groupRow(row int) int { return row/d.height*d.down + row%d.height/d.GroupRows }

// checkParts checks all but the codes.
func (d *decoder) checkParts(shape []int) (err error) {
	part := func(n Numbers, t dtype.Type, shape ...int) (a *array.Array) {
		if n.Tensor != nil && err == nil {
			a, err = n.as(t, shape)
		}
		return a
	}
	groups := append(slices.Clone(shape[:len(shape)-2]), d.down, d.across)
	d.scales = part(d.Scales, dtype.Float32, groups...)
	d.zeros = part(d.Zeros, dtype.Float32, groups...)
	d.biases = part(d.Biases, dtype.Float32, groups...)
	d.divisor = part(d.Divisor, dtype.Float32, 1, 1)
	d.index = part(d.GroupIndex, dtype.Int32, 1, d.columns)
	d.table = part(Numbers{Name: "the table of " + d.Codes.Name, Tensor: d.Codes.Table}, dtype.Float32, 1, 1<<d.Codes.Bits)
	return err
}

// as returns the numbers as a lazy array of the given dtype and shape.
func (n Numbers) as(t dtype.Type, shape []int) (*array.Array, error) {
	if n.Bits > 0 {
		a, err := build(Weight{Shape: shape, Codes: n})
		if err != nil {
			return nil, err
		}
		return a.Convert(t)
	}
	a, err := n.plain(shape)
	if err != nil {
		return nil, err
	}
	return a.Convert(t)
}

func (d *decoder) chooseBands() {
	c := d.Codes
	if c.Bits != 4 || !c.Transposed || c.Table != nil || c.Offset != 0 || d.rows%simd.BandRows != 0 || d.columns%8 != 0 ||
		d.GroupRows != 1 || d.scales == nil || d.zeros == nil || d.biases != nil {
		return
	}
	switch {
	case c.Down && c.Order == LowFirst:
		d.bands, d.packing = true, simd.WordPerRow
	case !c.Down && c.Order == Interleaved:
		d.bands, d.packing = true, simd.WordPerColumn
	}
}

// unitRows returns how many rows are decoded together.
func (d *decoder) unitRows() int {
	if d.bands {
		return simd.BandRows
	}
	return 1
}

func (d *decoder) computed(shape []int) (*array.Array, error) {
	inputs := []*array.Array{d.codes.array, d.scales, d.zeros, d.biases, d.table, d.divisor, d.index}
	return array.Computed(array.Computation{
		DType: dtype.Float32, Order: dtype.Native, Shape: shape, Unit: d.unitRows() * d.columns, LargeTiles: true,
		Inputs: slices.DeleteFunc(inputs, func(a *array.Array) bool { return a == nil }),
		Start:  func(p *array.Pass) (func([]byte, int64) error, error) { return start(d, p) },
	})
}
