package tensortest

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

// compareFunc compares the elements of two tensors of one shape.
type compareFunc func(c *tally, got, want *tensor.Tensor) error

// compareFuncFor returns nil if the dtypes hold different kinds of thing.
func compareFuncFor(got, want tensor.DType) compareFunc {
	a, b := domainOf(got), domainOf(want)
	switch widest := max(a, b); {
	case widest == complexes:
		return compareComplexes
	case widest == floats:
		return compareFloats
	case widest <= unsigned:
		return [2][2]compareFunc{
			{compareIntegers[int64, int64], compareIntegers[int64, uint64]},
			{compareIntegers[uint64, int64], compareIntegers[uint64, uint64]},
		}[a][b]
	case got == want, got.Kind() == want.Kind() && isString(got):
		return compareItems
	}
	return nil
}

// domain is a Go type that holds every element of a dtype.
type domain int

const (
	signed domain = iota
	unsigned
	floats
	complexes
	items // bytes
)

func domainOf(d tensor.DType) domain {
	switch d.Kind() {
	case tensor.KindBool, tensor.KindInt:
		return signed
	case tensor.KindUint:
		return unsigned
	case tensor.KindFloat, tensor.KindQuantized, tensor.KindBlock:
		return floats
	case tensor.KindComplex:
		return complexes
	}
	return items
}

func isString(d tensor.DType) bool {
	return d.Kind() == tensor.KindText || d.Kind() == tensor.KindBytes
}

// tally gathers the unequal elements into a Comparison.
type tally struct {
	*Comparison
	equalNaN bool
}

// record counts an unequal pair. It calls values only if the pair is the worst so far.
func (c *tally) record(at int64, distance, size float64, values func() (got, want any)) {
	if near := distance <= c.ATol+c.RTol*size && !math.IsInf(distance, 0); !near {
		c.Mismatched++
		if c.Mismatched == 1 {
			c.Worst, c.WorstRelative = nil, nil
		}
	} else if c.Mismatched > 0 {
		return
	}
	relative := distance / size
	if math.IsInf(distance, 0) {
		relative = distance
	}
	worst := c.Worst == nil || exceeds(distance, c.Worst.Absolute)
	worstRelative := c.WorstRelative == nil || exceeds(relative, c.WorstRelative.Relative)
	if !worst && !worstRelative {
		return
	}
	d := &Difference{Index: make([]int, len(c.want.shape)), Absolute: distance, Relative: relative}
	d.Got, d.Want = values()
	for axis, length := range slices.Backward(c.want.shape) {
		d.Index[axis] = int(at % int64(length))
		at /= int64(length)
	}
	if worst {
		c.Worst = d
	}
	if worstRelative {
		c.WorstRelative = d
	}
}

func exceeds(a, b float64) bool { return a > b || math.IsNaN(a) && !math.IsNaN(b) }

func compareFloats(c *tally, got, want *tensor.Tensor) error {
	return zipChunks(tensor.Chunks[float64](got), tensor.Chunks[float64](want), 1, 1, func(at int64, as, bs []float64) {
		for i, a := range as {
			if b := bs[i]; a != b && (!c.equalNaN || !math.IsNaN(a) || !math.IsNaN(b)) {
				c.record(at+int64(i), math.Abs(a-b), math.Abs(b), func() (any, any) { return a, b })
			}
		}
	})
}

func compareComplexes(c *tally, got, want *tensor.Tensor) error {
	isNaN := func(z complex128) bool { return math.IsNaN(real(z)) || math.IsNaN(imag(z)) }
	return zipChunks(tensor.Chunks[complex128](got), tensor.Chunks[complex128](want), 1, 1, func(at int64, as, bs []complex128) {
		for i, a := range as {
			if b := bs[i]; a != b && (!c.equalNaN || !isNaN(a) || !isNaN(b)) {
				c.record(at+int64(i), cmplx.Abs(a-b), cmplx.Abs(b), func() (any, any) { return a, b })
			}
		}
	})
}

func compareIntegers[A, B int64 | uint64](c *tally, got, want *tensor.Tensor) error {
	return zipChunks(tensor.Chunks[A](got), tensor.Chunks[B](want), 1, 1, func(at int64, as []A, bs []B) {
		for i, a := range as {
			b := bs[i]
			distance := math.Abs(float64(a) - float64(b))
			if (a < 0) == (b < 0) { // with equal signs, the difference of the uint64 bits is exact
				distance = float64(max(uint64(a), uint64(b)) - min(uint64(a), uint64(b)))
			}
			if distance != 0 {
				c.record(at+int64(i), distance, math.Abs(float64(b)), func() (any, any) { return a, b })
			}
		}
	})
}

// compareItems is for elements that are not numbers. Padding does not count.
func compareItems(c *tally, got, want *tensor.Tensor) error {
	d := got.DType()
	aSize, bSize := got.DType().Size(), want.DType().Size()
	// Strings of width 0 have no bytes to step through, so the other tensor is read in their place.
	aSource, bSource := got, want
	switch {
	case aSize == 0 && bSize == 0:
		return nil
	case aSize == 0:
		aSource = want
	case bSize == 0:
		bSource = got
	}
	aStep, bStep := aSource.DType().Size(), bSource.DType().Size()
	fields := d.Fields()
	padded := isString(d)
	same := func(a, b []byte) bool {
		if padded {
			return bytes.Equal(bytes.TrimRight(a, "\x00"), bytes.TrimRight(b, "\x00"))
		}
		return bytes.Equal(a, b) || fields != nil && sameFields(fields, a, b)
	}
	return zipChunks(byteChunks(aSource), byteChunks(bSource), aStep, bStep, func(at int64, as, bs []byte) {
		for i := range len(as) / aStep {
			if a, b := as[i*aStep:][:aSize], bs[i*bStep:][:bSize]; !same(a, b) {
				c.record(at+int64(i), math.NaN(), 0, func() (any, any) { return item(d, a), item(want.DType(), b) })
			}
		}
	})
}

// sameFields compares two records without the padding between their fields.
func sameFields(fields []tensor.Field, a, b []byte) bool {
	for _, f := range fields {
		size := f.DType.Size()
		inner := f.DType.Fields()
		end := size
		for _, length := range f.Shape {
			end *= length
		}
		end += f.Offset
		if bytes.Equal(a[f.Offset:end], b[f.Offset:end]) {
			continue
		}
		for at := f.Offset; at < end; at += size {
			if inner == nil || !sameFields(inner, a[at:], b[at:]) {
				return false
			}
		}
	}
	return true
}

// item returns an element as a Difference holds it.
func item(d tensor.DType, data []byte) any {
	if one, err := tensor.FromBytes(d, data); err == nil && isString(d) {
		if text, err := tensor.Strings(one); err == nil {
			return text[0]
		}
	}
	return bytes.Clone(data)
}

// byteChunks is tensor.Chunks for any dtype. A piece holds whole elements.
func byteChunks(t *tensor.Tensor) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if _, err := t.WriteTo(yieldWriter(yield)); err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

var errStopped = errors.New("the loop has ended")

type yieldWriter func([]byte, error) bool

func (y yieldWriter) Write(piece []byte) (int, error) {
	if !y(piece, nil) {
		return 0, errStopped
	}
	return len(piece), nil
}

// zipChunks calls visit with matching pieces of two streams, and the index of
// their first element. An element is aSize items of one stream and bSize of the
// other. Both are read to the end, where a checksum error would be reported.
func zipChunks[A, B any](as iter.Seq2[[]A, error], bs iter.Seq2[[]B, error], aSize, bSize int, visit func(at int64, a []A, b []B)) error {
	next, stop := iter.Pull2(bs)
	defer stop()
	var b []B
	at := int64(0)
	for a, err := range as {
		for err == nil && len(a) > 0 {
			if len(b) == 0 {
				b, err, _ = next()
			}
			n := min(len(a)/aSize, len(b)/bSize)
			if n == 0 && err == nil {
				err = errors.New("a tensor gave fewer elements than its shape has")
			}
			visit(at, a[:n*aSize], b[:n*bSize])
			a = a[n*aSize:]
			b = b[n*bSize:]
			at += int64(n)
		}
		if err != nil {
			return err
		}
	}
	_, err, _ := next()
	return err
}
