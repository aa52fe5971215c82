package tensortest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

var errNil = errors.New("the tensor is nil")

// Comparison is how two tensors differ.
type Comparison struct {
	// ShapeDiffers means that no elements were compared.
	ShapeDiffers bool
	// DTypeDiffers is false under [IgnoreDType], unless the two hold different
	// kinds of thing, such as numbers and text. Numbers are compared either way.
	DTypeDiffers bool
	// MetaDiffers means that only one is a meta tensor, which has no data.
	MetaDiffers bool
	// Mismatched counts the elements that are not close.
	Mismatched int64
	// Worst and WorstRelative have the largest absolute and relative errors
	// among the mismatched elements or, if there are none, among all. A NaN is
	// worse than any number. They are nil if all elements are equal.
	Worst, WorstRelative *Difference
	// RTol and ATol are the tolerances that were used.
	RTol, ATol float64

	got, want description
}

// description is what String needs of a tensor, whose file may be closed by then.
type description struct {
	dtype tensor.DType
	shape []int
	len   int64
	meta  bool
}

func describe(t *tensor.Tensor) description {
	return description{t.DType(), t.Shape(), t.Len(), t.IsMeta()}
}

// Difference is a pair of unequal elements.
type Difference struct {
	Index []int
	// Got and Want are each an int64, a uint64, a float64 or a complex128; for
	// text, a string; and for any other dtype, the element's bytes.
	Got, Want any
	// Absolute is |got - want|, and Relative is that over |want|. Both are NaN
	// for elements that are not numbers.
	Absolute, Relative float64
}

// Compare measures how far got is from want, reading both in pieces of bounded
// size. An error means that one could not be read; a difference is not an error.
//
// Errors are computed in float64, and exactly between integers. Quantized and
// block tensors are compared by the values that they stand for, and sparse ones
// by their dense forms. Text, dates, records and raw bits must be equal;
// [Pair.Compare] goes on to compare unequal records field by field.
func Compare(got, want *tensor.Tensor, opts ...Option) (*Comparison, error) {
	if got == nil || want == nil {
		return nil, errNil
	}
	return compare(got, want, newSettings(opts).orTolerance(looserTolerance(got, want)))
}

// compare is Compare with both tolerances set.
func compare(got, want *tensor.Tensor, s settings) (*Comparison, error) {
	if err := errors.Join(got.Err(), want.Err()); err != nil {
		return nil, err
	}
	c := &Comparison{got: describe(got), want: describe(want), RTol: *s.rtol, ATol: *s.atol}
	if !(c.RTol >= 0 && c.ATol >= 0) {
		return nil, fmt.Errorf("tolerances must be 0 or more, not rtol %g and atol %g", c.RTol, c.ATol)
	}
	compareElements := compareFuncFor(got.DType(), want.DType())
	c.ShapeDiffers = !slices.Equal(c.got.shape, c.want.shape)
	c.DTypeDiffers = got.DType() != want.DType() && (!s.ignoreDType || compareElements == nil)
	c.MetaDiffers = got.IsMeta() != want.IsMeta()
	if c.ShapeDiffers || compareElements == nil || got.IsMeta() || want.IsMeta() || sameSparseParts(got, want, s) {
		return c, nil
	}
	got, errGot := dequantized(got)
	want, errWant := dequantized(want)
	if err := errors.Join(errGot, errWant); err != nil {
		return nil, err
	}
	if err := compareElements(&tally{Comparison: c, equalNaN: s.equalNaN}, got, want); err != nil {
		return nil, err
	}
	return c, nil
}

func dequantized(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.DType().Kind() == tensor.KindQuantized {
		return t.Dequantize()
	}
	return t, nil
}

// sameSparseParts reports whether two sparse tensors store the same parts. That avoids their dense forms, which can be huge.
func sameSparseParts(got, want *tensor.Tensor, s settings) bool {
	a, aSparse := got.Sparse()
	b, bSparse := want.Sparse()
	if !aSparse || !bSparse || a.Layout != b.Layout {
		return false
	}
	same := func(x, y *tensor.Tensor) bool {
		c, err := Compare(x, y, IgnoreDType(), func(inner *settings) { inner.equalNaN = s.equalNaN })
		return err == nil && c.OK() && c.Worst == nil // after an error, the dense comparison reports it
	}
	return (a.Layout == tensor.COO || same(a.Pointers, b.Pointers)) && same(a.Indices, b.Indices) && same(a.Values, b.Values)
}

// OK reports whether the tensors are close.
func (c *Comparison) OK() bool {
	return !c.ShapeDiffers && !c.DTypeDiffers && !c.MetaDiffers && c.Mismatched == 0
}

// String says what differs, a line for each finding.
func (c *Comparison) String() string {
	var lines []string
	add := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(c.ShapeDiffers, "shapes differ: got %s, want %s", formatIndex(c.got.shape), formatIndex(c.want.shape))
	add(c.DTypeDiffers, "dtypes differ: got %s, want %s", c.got.dtype, c.want.dtype)
	add(c.MetaDiffers && c.got.meta, "got a meta tensor, want one with data")
	add(c.MetaDiffers && c.want.meta, "got a tensor with data, want a meta tensor")
	add(c.Mismatched > 0, "%d of %d elements differ (%.3g%%) with rtol %g and atol %g",
		c.Mismatched, c.want.len, 100*float64(c.Mismatched)/float64(c.want.len), c.RTol, c.ATol)
	add(c.OK() && c.Worst == nil, "equal")
	add(c.OK() && c.Worst != nil, "close with rtol %g and atol %g", c.RTol, c.ATol)
	if d := c.Worst; d != nil && math.IsNaN(d.Absolute) {
		add(true, "for one, %s", c.formatDifference(d))
	} else if d != nil {
		add(true, "largest absolute error %.3g %s", d.Absolute, c.formatDifference(d))
		add(true, "largest relative error %.3g %s", c.WorstRelative.Relative, c.formatDifference(c.WorstRelative))
	}
	return strings.Join(lines, "\n")
}

func (c *Comparison) formatDifference(d *Difference) string {
	return fmt.Sprintf("at %s: got %s, want %s", formatIndex(d.Index), formatElement(d.Got, c.got.dtype), formatElement(d.Want, c.want.dtype))
}

func formatIndex(index []int) string { return strings.ReplaceAll(fmt.Sprint(index), " ", ", ") }

// formatElement gives no more digits than the dtype has.
func formatElement(v any, d tensor.DType) string {
	narrow := d.Kind() != tensor.KindInt && d.Kind() != tensor.KindUint && d.Size() <= 4
	switch v := v.(type) {
	case float64:
		if narrow {
			return fmt.Sprint(float32(v))
		}
	case complex128:
		if narrow || d == tensor.Complex64 {
			return fmt.Sprint(complex64(v))
		}
	case string, []byte:
		return nested.Repr(v)
	}
	return fmt.Sprint(v)
}
