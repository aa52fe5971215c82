package simd

import (
	"math"

	"github.com/x448/float16"
)

// Float8 is an 8-bit float format whose bits can be moved into a float16,
// which the processor then widens.
type Float8 struct {
	form   halfForm
	values Table
}

// The formats that fit. The top exponent of e5m2fnuz would read as infinity.
var (
	E4M3FN   = newFloat8(halfForm{factor: 1 << 7, keep: 0xbf80, nanMask: 0x7f, nan: 0x7f, scale: 1 << 8})
	E4M3FNUZ = newFloat8(halfForm{factor: 1 << 7, keep: 0xbf80, nanMask: 0xff, nan: 0x80, scale: 1 << 7})
	E5M2     = newFloat8(halfForm{factor: 1 << 8, keep: 0xff00, nanMask: 0x7f, nan: 0x7f, scale: 1})
)

// halfForm says how a byte becomes a float16. The assembly knows its layout.
type halfForm = struct {
	factor, keep uint16  // the sign-extended byte is multiplied, then masked
	nanMask, nan uint16  // it is a NaN if byte&nanMask == nan
	scale        float32 // makes up for the difference in bias
}

func newFloat8(form halfForm) *Float8 {
	f := &Float8{form: form}
	for b := range uint16(len(f.values)) {
		half := float16.Frombits(uint16(int8(b)) * form.factor & form.keep)
		if b&form.nanMask == form.nan {
			half |= 0x7e00
		}
		value := half.Float32()
		if !half.IsNaN() {
			value *= form.scale
		}
		f.values[b] = math.Float32bits(value)
	}
	return f
}

// ToFloat32 widens all of src into dst.
func (f *Float8) ToFloat32(dst, src []byte) {
	if n := vectorCount(dst, 4, src, 1); n > 0 && vector.float8ToFloat32 != nil {
		vector.float8ToFloat32(&dst[0], &src[0], n, &f.form)
		dst, src = dst[4*n:], src[n:]
	}
	f.values.ToFloat32(dst, src)
}

// Table holds the float32 bits for each value of a byte.
type Table [256]uint32

// ToFloat32 looks all of src up into dst.
func (t *Table) ToFloat32(dst, src []byte) {
	for i, b := range src {
		native.PutUint32(dst[4*i:4*i+4], t[b])
	}
}
