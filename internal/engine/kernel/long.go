package kernel

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// The two long doubles have the same size, sign bit and exponent.
const (
	longSize        = 16
	longBias        = 16383
	longMaxExponent = 0x7fff
)

func isLong(t dtype.Type) bool { return t == dtype.FloatX87 || t == dtype.Binary128 }

// long is a FloatX87 or a Binary128 taken apart. If finite, its magnitude is
// high.low × 2^(exponent-63), and the top bit of high is set unless it is zero.
type long struct {
	negative, infinite, nan bool
	exponent                int
	high, low               uint64
}

// halves returns the more and the less significant 8 bytes of a long double.
func halves(element []byte) (high, low []byte) {
	if dtype.Native.Big {
		return element[:8], element[8:longSize]
	}
	return element[8:longSize], element[:8]
}

func decodeLong(element []byte, t dtype.Type) long {
	highBytes, lowBytes := halves(element)
	high, low := load(highBytes), load(lowBytes)
	head := uint16(high)
	x := long{high: low}
	if t == dtype.Binary128 {
		head = uint16(high >> 48)
		x = long{high: high<<16>>1 | low>>49, low: low << 15}
		if head&longMaxExponent != 0 {
			x.high |= 1 << 63
		}
	}
	x.negative = head > longMaxExponent
	exponent := int(head & longMaxExponent)
	switch {
	case exponent != 0 && x.high>>63 == 0: // "unnormals", invalid since the 80387
		x.nan = true
	case exponent == longMaxExponent:
		x.infinite = x.high<<1|x.low == 0
		x.nan = !x.infinite
	case x.high|x.low != 0:
		x.exponent = max(exponent, 1) - longBias
		for x.high>>63 == 0 {
			shift := bits.LeadingZeros64(x.high)
			x.high = x.high<<shift | x.low>>(64-shift)
			x.low <<= shift
			x.exponent -= shift
		}
	}
	return x
}

func routeFromLong(from, to dtype.Type) Convert {
	middle, step := dtype.Float64, long.oddFloat64
	switch {
	case to == dtype.Float64:
		step = long.nearestFloat64
	case to.Kind() == dtype.Signed:
		middle, step = dtype.Int64, long.int64
	case to.Kind() == dtype.Unsigned:
		middle, step = dtype.Uint64, long.uint64
	}
	return through(from, func(dst, src []byte) int {
		for i := range len(src) / longSize {
			word, ok := step(decodeLong(src[i*longSize:], from))
			if !ok {
				return i
			}
			native.PutUint64(dst[8*i:], word)
		}
		return -1
	}, middle, to)
}

const (
	infinity64 = 0x7ff << 52
	nan64      = infinity64 | 1<<51
)

// truncate returns the bits of x as a float64, rounded towards zero, and the
// remainder as a fraction of the last place. Overflow gives infinity.
func (x long) truncate() (word, lost uint64) {
	if x.negative {
		word = 1 << 63
	}
	switch {
	case x.nan:
		return word | nan64, 0
	case x.infinite || x.exponent > 1023:
		return word | infinity64, 0
	case x.high == 0:
		return word, 0
	case x.exponent < -1075:
		return word, 1
	}
	exponent := max(x.exponent, -1022)
	dropped := 11 + exponent - x.exponent
	// The leading bit of a normal number adds the last 1 to the exponent's bias.
	return word | (uint64(exponent+1022)<<52 + x.high>>dropped), x.high<<(64-dropped) | min(x.low, 1)
}

func (x long) nearestFloat64() (word uint64, ok bool) {
	word, lost := x.truncate()
	if lost > 1<<63-word&1 {
		word++
	}
	return word, x.infinite || word&math.MaxInt64 != infinity64
}

func (x long) oddFloat64() (word uint64, ok bool) {
	word, lost := x.truncate()
	return word | min(lost, 1), x.infinite || word&math.MaxInt64 != infinity64
}

// magnitude returns |x| if it is an integer of 64 bits.
func (x long) magnitude() (word uint64, ok bool) {
	if x.nan || x.infinite || x.exponent < 0 || x.exponent > 63 {
		return 0, false
	}
	return x.high >> (63 - x.exponent), x.high<<(x.exponent+1)|x.low == 0
}

func (x long) uint64() (word uint64, ok bool) {
	word, ok = x.magnitude()
	return word, ok && (word == 0 || !x.negative)
}

func (x long) int64() (word uint64, ok bool) {
	word, ok = x.magnitude()
	if x.negative {
		return -word, ok && word <= 1<<63
	}
	return word, ok && word < 1<<63
}

// longPrecision returns the bits in t's significand.
func longPrecision(t dtype.Type) int {
	if t == dtype.FloatX87 {
		return 64
	}
	return 113
}

// big returns x, which must not be NaN, with the precision of its type t.
func (x long) big(t dtype.Type) *big.Float {
	f := new(big.Float).SetPrec(uint(longPrecision(t)))
	if x.infinite {
		return f.SetInf(x.negative)
	}
	f.SetMantExp(f.SetUint64(x.high), 64)
	f.Add(f, new(big.Float).SetUint64(x.low))
	f.SetMantExp(f, x.exponent-127)
	if x.negative {
		f.Neg(f)
	}
	return f
}

// encodeLong stores f, which needs no rounding but may overflow. A nil f is NaN.
func encodeLong(element []byte, f *big.Float, t dtype.Type) {
	head, high, low := uint64(longMaxExponent), uint64(3<<62), uint64(0)
	switch {
	case f == nil:
	case f.IsInf() || f.MantExp(nil) > longBias+1:
		high = 1 << 63
	default:
		exponent := max(f.MantExp(nil)-1, 1-longBias)
		significand, _ := new(big.Float).SetMantExp(f, 127-exponent).Int(nil)
		significand.Abs(significand)
		low = new(big.Int).And(significand, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		high = significand.Rsh(significand, 64).Uint64()
		head = uint64(exponent+longBias) * (high >> 63) // 0 for zero and subnormals
	}
	if f != nil && f.Signbit() {
		head |= 1 << 15
	}
	if t == dtype.FloatX87 {
		high, low = head, high
	} else {
		high, low = head<<48|high<<1>>16, high<<49|low>>15
	}
	highBytes, lowBytes := halves(element)
	store(highBytes, high)
	store(lowBytes, low)
}

func addLong(dst, src []byte, t dtype.Type) {
	a, b := decodeLong(dst, t), decodeLong(src, t)
	if a.nan || b.nan || a.infinite && b.infinite && a.negative != b.negative {
		encodeLong(dst, nil, t)
		return
	}
	encodeLong(dst, new(big.Float).Add(a.big(t), b.big(t)), t)
}
