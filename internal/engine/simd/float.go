package simd

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// Bits of a float32.
const (
	magnitude32 = 0x7fff_ffff
	infinity32  = 0x7f80_0000
	quiet32     = 0x0040_0000
)

var native = binary.NativeEndian

// Float16ToFloat32 widens all of src into dst. A NaN comes out quiet.
func Float16ToFloat32(dst, src []byte) {
	float16ToFloat32(run(vector.float16ToFloat32, dst, 4, src, 2))
}

// BFloat16ToFloat32 widens all of src into dst.
func BFloat16ToFloat32(dst, src []byte) {
	bfloat16ToFloat32(run(vector.bfloat16ToFloat32, dst, 4, src, 2))
}

// Float32ToFloat64 widens all of src into dst. A NaN comes out quiet.
func Float32ToFloat64(dst, src []byte) {
	float32ToFloat64(run(vector.float32ToFloat64, dst, 8, src, 4))
}

// Float32ToFloat16 rounds all of src into dst, to nearest even. It returns -1,
// or stops at a finite element that overflows and returns its index.
func Float32ToFloat16(dst, src []byte) (bad int) {
	return narrow(vector.float32ToFloat16, float32ToFloat16, dst, src, 2)
}

// Float32ToBFloat16 is like Float32ToFloat16.
func Float32ToBFloat16(dst, src []byte) (bad int) {
	return narrow(vector.float32ToBFloat16, float32ToBFloat16, dst, src, 2)
}

// Float64ToFloat32 is like Float32ToFloat16.
func Float64ToFloat32(dst, src []byte) (bad int) {
	return narrow(vector.float64ToFloat32, float64ToFloat32, dst, src, 4)
}

// narrow halves elements to size bytes. The vector loop tells only whether one
// overflowed, so the fallback goes over them again to find which.
func narrow(loop func(dst, src *byte, n int) bool, fallback func(dst, src []byte) int, dst, src []byte, size int) (bad int) {
	n := vectorCount(dst, size, src, 2*size)
	if loop == nil || n == 0 || loop(&dst[0], &src[0], n) {
		return fallback(dst, src)
	}
	if bad := fallback(dst[n*size:], src[2*n*size:]); bad >= 0 {
		return n + bad
	}
	return -1
}

// RoundToBFloat16 rounds to nearest even. Overflow gives infinity, and a NaN comes out quiet.
func RoundToBFloat16(f float32) uint16 { return roundToBFloat16(math.Float32bits(f)) }

func roundToBFloat16(bits uint32) uint16 {
	if bits&magnitude32 > infinity32 {
		return uint16((bits | quiet32) >> 16)
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func float16ToFloat32(dst, src []byte) {
	for i := range len(src) / 2 {
		half := float16.Frombits(native.Uint16(src[2*i : 2*i+2]))
		native.PutUint32(dst[4*i:4*i+4], math.Float32bits(half.Float32()))
	}
}

func bfloat16ToFloat32(dst, src []byte) {
	for i := range len(src) / 2 {
		native.PutUint32(dst[4*i:4*i+4], uint32(native.Uint16(src[2*i:2*i+2]))<<16)
	}
}

func float32ToFloat64(dst, src []byte) {
	for i := range len(src) / 4 {
		bits := native.Uint32(src[4*i : 4*i+4])
		wide := math.Float64bits(float64(math.Float32frombits(bits)))
		if bits&magnitude32 > infinity32 { // processors differ in what they keep of a NaN
			wide = uint64(bits>>31)<<63 | 0x7ff<<52 | uint64(bits|quiet32)<<29
		}
		native.PutUint64(dst[8*i:8*i+8], wide)
	}
}

func float32ToFloat16(dst, src []byte) (bad int) {
	for i := range len(src) / 4 {
		bits := native.Uint32(src[4*i : 4*i+4])
		half := float16.Fromfloat32(math.Float32frombits(bits))
		if half.IsInf(0) && bits&magnitude32 != infinity32 {
			return i
		}
		native.PutUint16(dst[2*i:2*i+2], half.Bits())
	}
	return -1
}

func float32ToBFloat16(dst, src []byte) (bad int) {
	for i := range len(src) / 4 {
		bits := native.Uint32(src[4*i : 4*i+4])
		half := roundToBFloat16(bits)
		if half&(magnitude32>>16) == infinity32>>16 && bits&magnitude32 != infinity32 {
			return i
		}
		native.PutUint16(dst[2*i:2*i+2], half)
	}
	return -1
}

func float64ToFloat32(dst, src []byte) (bad int) {
	for i := range len(src) / 8 {
		wide := native.Uint64(src[8*i : 8*i+8])
		f := math.Float64frombits(wide)
		bits := math.Float32bits(float32(f))
		if bits&infinity32 == infinity32 {
			if math.IsNaN(f) {
				bits = uint32(wide>>63)<<31 | infinity32 | quiet32 | uint32(wide>>29)&(quiet32-1)
			} else if !math.IsInf(f, 0) {
				return i
			}
		}
		native.PutUint32(dst[4*i:4*i+4], bits)
	}
	return -1
}
