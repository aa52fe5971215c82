package ggml

import "math"

// The types of this file have one scale, and perhaps one offset, for a short
// run of codes. Sixteen bytes hold 32 codes of four bits: the first half in
// their low nibbles, and the second in their high ones.

// Q8_0: scale, 32 signed bytes.
func decodeQ8_0(dst []float32, block []byte) {
	scale := half(block)
	for i, code := range block[2:34] {
		dst[i] = float32(int8(code)) * scale
	}
}

// Q4_0: scale, nibbles.
func decodeQ4_0(dst []float32, block []byte) { centered(dst, block[2:], 0, 8, half(block)) }

// Q5_0: scale, the fifth bit of each code, nibbles.
func decodeQ5_0(dst []float32, block []byte) {
	centered(dst, block[6:], little.Uint32(block[2:]), 16, half(block))
}

// Q4_1: scale, least value, nibbles.
func decodeQ4_1(dst []float32, block []byte) {
	shifted(dst, block[4:], 0, half(block), half(block[2:]))
}

// Q5_1: scale, least value, the fifth bit of each code, nibbles.
func decodeQ5_1(dst []float32, block []byte) {
	shifted(dst, block[8:], little.Uint32(block[4:]), half(block), half(block[2:]))
}

// codePair returns codes i and i+16, which share the byte pair.
func codePair(pair byte, fifthBits uint32, i int) (first, second int32) {
	return int32(pair&15) | int32(fifthBits>>i&1)<<4, int32(pair>>4) | int32(fifthBits>>(i+16)&1)<<4
}

func centered(dst []float32, nibbles []byte, fifthBits uint32, zero int32, scale float32) {
	for i, pair := range nibbles[:16] {
		first, second := codePair(pair, fifthBits, i)
		dst[i] = float32(first-zero) * scale
		dst[i+16] = float32(second-zero) * scale
	}
}

func shifted(dst []float32, nibbles []byte, fifthBits uint32, scale, least float32) {
	for i, pair := range nibbles[:16] {
		first, second := codePair(pair, fifthBits, i)
		dst[i] = float32(float32(first)*scale) + least
		dst[i+16] = float32(float32(second)*scale) + least
	}
}

// Q1_0: scale, 128 bits that are set for plus.
func decodeQ1_0(dst []float32, block []byte) {
	scale := half(block)
	values := [2]float32{-scale, scale}
	for i := range dst {
		dst[i] = values[bitsAt(block[2:], 1, i)]
	}
}

// Q2_0: scale, 64 codes of two bits for -1 to 2.
func decodeQ2_0(dst []float32, block []byte) {
	scale := half(block)
	for i := range dst {
		dst[i] = float32(bitsAt(block[2:], 2, i)-1) * scale
	}
}

var (
	nonlinear = [16]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	// doubledFloat4 is twice each E2M1 value, with no negative zero. Its scales are halved to match.
	doubledFloat4 = [16]float32{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

// lookUp decodes nibbles that are indexes into a table.
func lookUp(dst []float32, nibbles []byte, table *[16]float32, scale float32) {
	for i, pair := range nibbles {
		dst[i] = table[pair&15] * scale
		dst[i+len(nibbles)] = table[pair>>4] * scale
	}
}

// IQ4_NL: scale, nibbles.
func decodeIQ4NL(dst []float32, block []byte) { lookUp(dst, block[2:], &nonlinear, half(block)) }

// IQ4_XS: scale, the high two and the low four bits of 8 factors, 8 runs of nibbles.
func decodeIQ4XS(dst []float32, block []byte) {
	scale := half(block)
	for run := range 8 {
		factor := bitsAt(block[2:], 2, run)<<4 | bitsAt(block[4:], 4, run)
		lookUp(dst[32*run:], block[8+16*run:][:16], &nonlinear, scale*float32(factor-32))
	}
}

// MXFP4: an E8M0 scale, nibbles. ggml reads 255 as a power of two too.
func decodeMXFP4(dst []float32, block []byte) {
	exponent := uint32(block[0])
	bits := (exponent - 1) << 23
	if exponent < 2 {
		bits = 1 << (21 + exponent) // subnormal once it is halved
	}
	lookUp(dst, block[1:], &doubledFloat4, math.Float32frombits(bits))
}

// NVFP4: four E4M3 scales whose sign is ignored, and for each 8 bytes of nibbles.
func decodeNVFP4(dst []float32, block []byte) {
	for run, code := range block[:4] {
		exponent, steps := code>>3&15, int32(code&7)
		if exponent > 0 {
			steps = (8 + steps) << (exponent - 1)
		}
		if code == 0x7f { // ggml reads this NaN as zero
			steps = 0
		}
		lookUp(dst[16*run:], block[4+8*run:][:8], &doubledFloat4, float32(steps)*0x1p-10)
	}
}
