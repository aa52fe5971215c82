package kernel

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// minifloat describes a float that takes one byte.
type minifloat struct {
	mantissaBits, bias int
	sign               byte // the sign bit; e8m0fnu has none, and no zero or subnormals either
	largest            byte // the largest finite magnitude
	infinity, nan      byte // 0 if there is none; a NaN equal to sign replaces -0
}

var minifloats = map[dtype.Type]*minifloat{
	dtype.Float8E4M3FN:   {mantissaBits: 3, bias: 7, sign: 0x80, largest: 0x7e, nan: 0x7f},
	dtype.Float8E5M2:     {mantissaBits: 2, bias: 15, sign: 0x80, largest: 0x7b, infinity: 0x7c, nan: 0x7f},
	dtype.Float8E4M3FNUZ: {mantissaBits: 3, bias: 8, sign: 0x80, largest: 0x7f, nan: 0x80},
	dtype.Float8E5M2FNUZ: {mantissaBits: 2, bias: 16, sign: 0x80, largest: 0x7f, nan: 0x80},
	dtype.Float8E8M0FNU:  {bias: 127, largest: 0xfe, nan: 0xff},
	dtype.Float4E2M1FN:   {mantissaBits: 1, bias: 1, sign: 0x08, largest: 0x07},
}

// Bits of a float32.
const (
	mantissaBits32 = 23
	bias32         = 127
	sign32         = 1 << 31
	infinity32     = 0xff << mantissaBits32
	nan32          = infinity32 | 1<<(mantissaBits32-1)
)

// decode returns the bits of the float32 that code stands for.
func (m *minifloat) decode(code byte) uint32 {
	magnitude := code & (m.sign - 1)
	var sign uint32
	if code&m.sign != 0 {
		sign = sign32
	}
	switch {
	case m.infinity != 0 && magnitude == m.infinity:
		return sign | infinity32
	case magnitude > m.largest || m.nan != 0 && code == m.nan:
		return nan32
	}
	one := 1 << m.mantissaBits
	exponent, mantissa := int(magnitude)/one, int(magnitude)%one+one
	if exponent == 0 && m.sign != 0 {
		exponent, mantissa = 1, mantissa-one
	}
	return sign | math.Float32bits(float32(math.Ldexp(float64(mantissa), exponent-m.bias-m.mantissaBits)))
}

func (m *minifloat) table() *simd.Table {
	var table simd.Table
	for code := range table {
		table[code] = m.decode(byte(code))
	}
	return &table
}

// encode rounds the float32 with these bits. If the format cannot take it, code
// is the closest substitute: infinity, or else NaN, or else the largest value.
func (m *minifloat) encode(bits uint32) (code byte, ok bool) {
	magnitude := bits &^ sign32
	sign := byte(int32(bits)>>31) & m.sign
	switch {
	case magnitude > infinity32:
		return sign | m.nan, m.nan != 0
	case m.sign == 0 && int32(bits) <= 0:
		return m.nan, false
	}
	rounded := m.round(magnitude)
	switch {
	case rounded == 0 && m.nan == m.sign:
		return 0, true
	case rounded <= uint32(m.largest):
		return sign | byte(rounded), true
	case m.infinity != 0:
		return sign | m.infinity, magnitude == infinity32
	}
	return sign | max(m.nan, m.largest), false
}

// round returns the code nearest to a positive float32, as if exponents had no upper end.
func (m *minifloat) round(bits uint32) uint32 {
	if m.sign == 0 {
		// Powers of two. A tie goes up, to the even significand 2. The lowest
		// power is a subnormal float32, and so is its tie with the next.
		const tie, lowestTie = 1 << (mantissaBits32 - 1), 3 << (mantissaBits32 - 2)
		if bits < lowestTie {
			return 0
		}
		return (bits + tie) >> mantissaBits32
	}
	dropped := mantissaBits32 - m.mantissaBits
	if exponent := int(bits>>mantissaBits32) - bias32 + m.bias; exponent > 0 {
		bits -= uint32(bias32-m.bias) << mantissaBits32
	} else {
		bits = bits%(1<<mantissaBits32) + 1<<mantissaBits32
		dropped = min(dropped+1-exponent, 31)
	}
	return (bits + 1<<(dropped-1) - 1 + bits>>dropped&1) >> dropped
}

// fromFloat32 returns encode as a table. Rounding needs only the mantissa's
// first four bits, and whether any other is set.
func (m *minifloat) fromFloat32() Convert {
	const (
		dropped = mantissaBits32 - 5
		refused = 1 << 8
	)
	table := new([1 << (32 - dropped)]uint16)
	for i := range table {
		table[i] = refused
		if code, ok := m.encode(uint32(i) << dropped); ok {
			table[i] = uint16(code)
		}
	}
	return func(dst, src []byte) int {
		for i := range len(src) / 4 {
			const rest = 1<<dropped - 1
			bits := native.Uint32(src[4*i : 4*i+4])
			code := table[(bits|(bits&rest+rest))>>dropped]
			if code == refused {
				return i
			}
			dst[i] = byte(code)
		}
		return -1
	}
}

// negate gives NaN where there is no sign to flip.
func (m *minifloat) negate(code byte) byte {
	switch {
	case m.sign == 0:
		return m.nan
	case m.nan == m.sign && code&^m.sign == 0:
		return code
	}
	return code ^ m.sign
}
