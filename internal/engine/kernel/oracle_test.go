package kernel

import (
	"math"
	"math/big"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// The oracle says what elements mean with math/big, and shares no code with the
// kernels but minifloat.decode, which is itself checked against PyTorch.

// number is an exact complex value. A nil part is NaN.
type number [2]*big.Float

func exact(f float64) *big.Float {
	if math.IsNaN(f) {
		return nil
	}
	return new(big.Float).SetPrec(256).SetFloat64(f)
}

func scaled(f *big.Float, exponent int) *big.Float { return new(big.Float).SetMantExp(f, exponent) }

func fromInt(i *big.Int) *big.Float { return exact(0).SetInt(i) }

// reorder turns big-endian bytes into native ones, and back.
func reorder(b []byte) []byte {
	b = slices.Clone(b)
	if !dtype.Native.Big {
		slices.Reverse(b)
	}
	return b
}

func bit(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// pack returns the low bytes of word as an element.
func pack(word *big.Int, size int) []byte {
	return reorder(new(big.Int).Mod(word, bit(8*size)).FillBytes(make([]byte, size)))
}

// layouts gives the widths of each IEEE-like float's exponent and stored significand.
var layouts = map[dtype.Type]struct{ exponent, significand int }{
	dtype.Float16: {5, 10}, dtype.BFloat16: {8, 7}, dtype.Float32: {8, 23},
	dtype.Float64: {11, 52}, dtype.FloatX87: {15, 64}, dtype.Binary128: {15, 112},
}

func meaning(element []byte, t dtype.Type) number {
	if t.Kind() == dtype.Complex {
		half := len(element) / 2
		return number{realMeaning(element[:half], t.Part()), realMeaning(element[half:], t.Part())}
	}
	return number{realMeaning(element, t), exact(0)}
}

func realMeaning(element []byte, t dtype.Type) *big.Float {
	word := new(big.Int).SetBytes(reorder(element))
	switch {
	case t == dtype.Bool:
		return exact(float64(word.Sign()))
	case t.Kind() == dtype.Signed && word.BitLen() == 8*len(element):
		return fromInt(word.Sub(word, bit(8*len(element))))
	case t.Kind() != dtype.Float:
		return fromInt(word)
	case len(element) == 1:
		return exact(float64(math.Float32frombits(minifloats[t].decode(element[0]))))
	}
	l := layouts[t]
	head, significand := new(big.Int).DivMod(word, bit(l.significand), new(big.Int))
	top, point := 1<<l.exponent-1, l.significand
	exponent := int(head.Int64()) & top
	if t == dtype.FloatX87 {
		point--
	} else if exponent != 0 {
		significand.SetBit(significand, point, 1)
	}
	f := scaled(fromInt(significand), max(exponent, 1)-top/2-point)
	switch {
	case exponent == top && significand.Cmp(bit(point)) == 0:
		f.SetInf(false)
	case exponent == top || exponent != 0 && significand.Bit(point) == 0:
		return nil
	}
	if word.Bit(l.exponent+l.significand) == 1 {
		f.Neg(f)
	}
	return f
}

// reach is what a float type can hold.
type reach struct {
	precision                   int
	least, largest              *big.Float
	infinity, nan, negativeZero bool
}

var reaches = sync.OnceValue(func() map[dtype.Type]reach {
	all := map[dtype.Type]reach{
		dtype.Float8E4M3FN:   {4, exact(0x1p-9), exact(448), false, true, true},
		dtype.Float8E5M2:     {3, exact(0x1p-16), exact(57344), true, true, true},
		dtype.Float8E4M3FNUZ: {4, exact(0x1p-10), exact(240), false, true, false},
		dtype.Float8E5M2FNUZ: {3, exact(0x1p-17), exact(57344), false, true, false},
		dtype.Float8E8M0FNU:  {1, exact(0x1p-127), exact(0x1p127), false, true, false},
		dtype.Float4E2M1FN:   {2, exact(0.5), exact(6), false, false, true},
	}
	for t, l := range layouts {
		precision, bias := min(l.significand+1, 113), 1<<(l.exponent-1)-1
		if t == dtype.FloatX87 {
			precision--
		}
		largest := scaled(exact(0).Sub(exact(2), scaled(exact(1), 1-precision)), bias)
		all[t] = reach{precision, scaled(exact(1), 2-bias-precision), largest, true, true, true}
	}
	return all
})

// expect returns what n should become as a t.
func expect(n number, t dtype.Type) (_ number, ok bool) {
	re, ok := expectReal(n[0], t.Part())
	if t.Kind() != dtype.Complex {
		return number{re, exact(0)}, ok && n[1] != nil && n[1].Sign() == 0
	}
	im, imOK := expectReal(n[1], t.Part())
	return number{re, im}, ok && imOK
}

func expectReal(f *big.Float, t dtype.Type) (_ *big.Float, ok bool) {
	if t.Kind() == dtype.Float {
		return expectFloat(f, t)
	}
	if f == nil || !f.IsInt() {
		return nil, false
	}
	low, high := 0.0, math.Ldexp(1, 8*t.Size())
	if t == dtype.Bool {
		high = 2
	} else if t.Kind() == dtype.Signed {
		low, high = -high/2, high/2
	}
	return exact(0).Add(f, exact(0)), f.Cmp(exact(low)) >= 0 && f.Cmp(exact(high)) < 0
}

func expectFloat(f *big.Float, t dtype.Type) (_ *big.Float, ok bool) {
	r := reaches()[t]
	switch {
	case f == nil:
		return nil, r.nan
	case f.IsInf():
		return f, r.infinity
	case t == dtype.Float8E8M0FNU && f.Cmp(r.least) < 0:
		return r.least, f.Sign() > 0
	}
	rounded := exact(0).Abs(f)
	if precision := min(r.precision, f.MantExp(nil)-r.least.MantExp(nil)+1); precision > 0 {
		rounded.SetPrec(uint(precision))
	} else if scaled(rounded, 1).Cmp(r.least) > 0 {
		rounded.Set(r.least)
	} else {
		rounded.SetInt64(0)
	}
	ok = rounded.Cmp(r.largest) <= 0
	if f.Signbit() && (rounded.Sign() != 0 || r.negativeZero) {
		rounded.Neg(rounded)
	}
	return rounded, ok
}

func (n number) equal(other number) bool {
	return slices.EqualFunc(n[:], other[:], func(a, b *big.Float) bool {
		return a == b || a != nil && b != nil && a.Cmp(b) == 0 && a.Signbit() == b.Signbit()
	})
}

// edges returns elements of type t at and around the places where some type's range ends or rounding turns.
func edges(t dtype.Type) (elements [][]byte) {
	size := t.Size()
	around := func(word *big.Int) {
		for _, step := range []int64{-1, 0, 1} {
			elements = append(elements, pack(new(big.Int).Add(word, big.NewInt(step)), size))
		}
	}
	switch {
	case size == 1:
		for code := range 256 {
			elements = append(elements, []byte{byte(code)})
		}
	case t.Kind() == dtype.Complex:
		parts := edges(t.Part())
		for i, part := range parts {
			zero := make([]byte, size/2)
			flipSigns(zero, t.Part(), i%2*size, size)
			elements = append(elements, slices.Concat(part, zero))
			if i%4 == 0 {
				elements = append(elements, slices.Concat(parts[i*7%len(parts)], part))
			}
		}
	case t.Kind() == dtype.Float:
		for i, word := range floatEdges(t) {
			if t == dtype.FloatX87 {
				word.Add(word, new(big.Int).Lsh(big.NewInt(int64(i)), 100)) // padding
			}
			around(word)
		}
	default:
		for _, width := range []int{1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 54, 63, 64} {
			for _, word := range turningPoints(width - 1) {
				around(word.Add(word, bit(width-1)))
				around(word.Neg(word))
			}
		}
	}
	return elements
}

// turningPoints returns fractions of width bits: zero, and for each float's
// precision a tie that rounds down and the highest tie, which rounds up.
func turningPoints(width int) []*big.Int {
	points := []*big.Int{new(big.Int)}
	for _, precision := range []int{1, 2, 3, 4, 8, 11, 24, 53} {
		if precision <= width {
			points = append(points, bit(width-precision), new(big.Int).Sub(bit(width), bit(width-precision)))
		}
	}
	return points
}

func floatEdges(t dtype.Type) (words []*big.Int) {
	l := layouts[t]
	top, point := 1<<l.exponent-1, reaches()[t].precision-1
	for _, power := range []int{
		-top / 2, -1076, -1075, -1074, -1023, -150, -149, -134, -127, -25, -24, -15, -10, -2, -1,
		0, 2, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128, 1023, 1024, top / 2, top/2 + 1,
	} {
		exponent := power + top/2
		if exponent < 0 || exponent > top {
			continue
		}
		for i, fraction := range append(turningPoints(point), new(big.Int)) {
			head := big.NewInt(int64(exponent + min(i%3+i/9, 1)*(top+1))) // with either sign
			if t == dtype.FloatX87 && exponent != 0 {
				fraction.SetBit(fraction, point, 1)
			}
			words = append(words, fraction.Add(fraction, head.Lsh(head, uint(l.significand))))
		}
	}
	return words
}
