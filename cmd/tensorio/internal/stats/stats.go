// Package stats summarizes the numbers of a tensor, in bounded memory.
package stats

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// Summary describes a tensor's elements or, if they are complex, their magnitudes.
type Summary struct {
	Finite, NaN, Inf, Zeros int64

	// The rest is about the finite elements, and unset if there are none.
	Min, Max  float64
	Mean, Std float64
	Histogram Histogram
	// Least and Greatest are Min and Max without rounding: an int64, a uint64 or a float64.
	Least, Greatest any
}

// Applies reports whether elements of dtype d are numbers.
func Applies(d tensor.DType) bool {
	return slices.Contains([]tensor.Kind{tensor.KindBool, tensor.KindInt, tensor.KindUint, tensor.KindFloat, tensor.KindComplex}, d.Kind())
}

// Scan calls visit with t's numbers, piece by piece.
func Scan(t *tensor.Tensor, visit func([]float64)) error {
	if t.DType().Kind() != tensor.KindComplex {
		return scan(t, visit)
	}
	var sizes []float64
	return scan(t, func(piece []complex128) {
		sizes = sizes[:0]
		for _, z := range piece {
			sizes = append(sizes, cmplx.Abs(z))
		}
		visit(sizes)
	})
}

func scan[T tensor.Element](t *tensor.Tensor, visit func([]T)) error {
	for piece, err := range tensor.Chunks[T](t) {
		if err != nil {
			return err
		}
		visit(piece)
	}
	return nil
}

// Summarize reads t twice, since the bins depend on the range. It calls passDone after each pass.
func Summarize(t *tensor.Tensor, passDone func()) (s Summary, err error) {
	kind := t.DType().Kind()
	switch kind {
	case tensor.KindBool, tensor.KindInt:
		err = measure(&s, func(visit func([]int64)) error { return scan(t, visit) })
	case tensor.KindUint:
		err = measure(&s, func(visit func([]uint64)) error { return scan(t, visit) })
	default:
		err = measure(&s, func(visit func([]float64)) error { return Scan(t, visit) })
	}
	passDone()
	defer passDone()
	if err != nil || s.Min == s.Max {
		return s, err
	}
	s.Histogram = newHistogram(s.Min, s.Max, kind != tensor.KindFloat && kind != tensor.KindComplex)
	return s, s.spread(t)
}

// measure finds the counts, the range and the mean.
func measure[T int64 | uint64 | float64](s *Summary, scan func(func([]T)) error) error {
	const scale = 0x1p-64 // for a second, scaled sum, which cannot overflow
	var least, greatest T
	var total, scaledTotal float64
	err := scan(func(piece []T) {
		var sum, scaledSum float64
		for _, v := range piece {
			switch f := float64(v); {
			case math.IsNaN(f):
				s.NaN++
			case math.IsInf(f, 0):
				s.Inf++
			default:
				s.Finite++
				if v < least || s.Finite == 1 {
					least = v
				}
				if v > greatest || s.Finite == 1 {
					greatest = v
				}
				sum += f
				scaledSum += f * scale
				if v == 0 {
					s.Zeros++
				}
			}
		}
		total += sum
		scaledTotal += scaledSum
	})
	if s.Finite == 0 {
		return err
	}
	s.Least = least
	s.Greatest = greatest
	s.Min = float64(least)
	s.Max = float64(greatest)
	s.Mean = total / float64(s.Finite)
	if math.IsNaN(total) || math.IsInf(total, 0) {
		s.Mean = scaledTotal / float64(s.Finite) / scale
	}
	s.Mean = min(max(s.Mean, s.Min), s.Max)
	return err
}

// spread finds the deviation and fills the histogram.
func (s *Summary) spread(t *tensor.Tensor) error {
	_, exponent := math.Frexp(max(-s.Min, s.Max))
	scale := math.Ldexp(1, -max(exponent, -1000)) // keeps the squares in range
	var squares float64
	err := Scan(t, func(piece []float64) {
		var sum float64
		for _, v := range piece {
			if v >= s.Min && v <= s.Max {
				d := v*scale - s.Mean*scale
				sum += d * d
				s.Histogram.add(v)
			}
		}
		squares += sum
	})
	s.Std = math.Sqrt(squares/float64(s.Finite)) / scale
	return err
}
