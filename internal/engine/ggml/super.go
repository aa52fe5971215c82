package ggml

// The types of this file have blocks of 256 elements. The K types divide them
// into runs of 16 or 32, each with a small integer factor for the block's scale.
//
// Codes lie in planes: 32 bytes hold one field of 32 neighbouring codes in their
// lowest bits, that of the next 32 codes in the bits above, and so on.

// plane returns the bytes that hold a field of the codes from number first to
// the next multiple of 32, and how far up in each byte it lies.
func plane(b []byte, width, first int) (bytes []byte, shift int) {
	bit := first / 32 * width
	return b[bit/8*32:][first%32 : 32], bit % 8
}

// Q2_K: 16 pairs of a factor and an offset, 2-bit codes, scale, scale of the offsets.
func decodeQ2K(dst []float32, block []byte) {
	scale, offsetScale := half(block[80:]), half(block[82:])
	for run, pair := range block[:16] {
		step, offset := scale*float32(pair&15), float32(offsetScale*float32(pair>>4))
		codes, shift := plane(block[16:], 2, 16*run)
		for i, b := range codes[:16] {
			dst[16*run+i] = float32(step*float32(b>>shift&3)) - offset
		}
	}
}

// Q3_K: the third bit of each code, the low two, 16 factors of 6 bits, scale.
func decodeQ3K(dst []float32, block []byte) {
	scale, factors := half(block[108:]), block[96:108]
	for run := range 16 {
		factor := factors[run%8]>>(run/8*4)&15 | factors[8+run%4]>>(run/4*2)&3<<4
		step := scale * float32(int(factor)-32)
		high, highShift := plane(block, 1, 16*run)
		low, lowShift := plane(block[32:], 2, 16*run)
		for i := range 16 {
			code := low[i]>>lowShift&3 | high[i]>>highShift&1<<2
			dst[16*run+i] = step * float32(int(code)-4)
		}
	}
}

// Q4_K: scale, scale of the offsets, 8 factors and 8 offsets of 6 bits, 4-bit codes.
func decodeQ4K(dst []float32, block []byte) {
	var noFifthBits [32]byte
	runsWithOffsets(dst, block, noFifthBits[:], block[16:])
}

// Q5_K is Q4_K with the fifth bit of each code before the others.
func decodeQ5K(dst []float32, block []byte) { runsWithOffsets(dst, block, block[16:48], block[48:]) }

func runsWithOffsets(dst []float32, block, fifthBits, nibbles []byte) {
	scale, offsetScale := half(block), half(block[2:])
	for run := range 8 {
		factor, offsetFactor := sixBitPair(block[4:16], run)
		step, offset := scale*float32(factor), float32(offsetScale*float32(offsetFactor))
		low, shift := plane(nibbles, 4, 32*run)
		for i, b := range low {
			code := b>>shift&15 | fifthBits[i]>>run&1<<4
			dst[32*run+i] = float32(step*float32(code)) - offset
		}
	}
}

// sixBitPair returns the two factors of a run. Those of the first four runs are
// the low bits of bytes 0 to 7. The others have their top bits above those, and
// the rest in bytes 8 to 11.
func sixBitPair(b []byte, run int) (factor, offsetFactor byte) {
	if run < 4 {
		return b[run] & 63, b[run+4] & 63
	}
	return b[run+4]&15 | b[run-4]>>6<<4, b[run+4]>>4 | b[run]>>6<<4
}

// Q6_K: the low four bits of each code, in planes of 64 bytes; the high two; 16 signed factors; scale.
func decodeQ6K(dst []float32, block []byte) {
	scale := half(block[208:])
	for run, factor := range block[192:208] {
		step := scale * float32(int8(factor))
		low, lowShift := block[run/8*64+run%4*16:], run%8/4*4
		high, highShift := plane(block[128:], 2, 16*run)
		for i := range 16 {
			code := low[i]>>lowShift&15 | high[i]>>highShift&3<<4
			dst[16*run+i] = step * float32(int(code)-32)
		}
	}
}

// TQ2_0: 2-bit codes, scale.
func decodeTQ2_0(dst []float32, block []byte) {
	scale := half(block[64:])
	for first := 0; first < 256; first += 32 {
		codes, shift := plane(block, 2, first)
		for i, b := range codes {
			dst[first+i] = float32(int(b>>shift&3)-1) * scale
		}
	}
}

// TQ1_0: planes of 32 and 16 bytes with five ternary digits each, one of 4 bytes with four, scale.
func decodeTQ1_0(dst []float32, block []byte) {
	scale := half(block[52:])
	ternary(dst[:160], block[:32], scale)
	ternary(dst[160:240], block[32:48], scale)
	ternary(dst[240:], block[48:52], scale)
}

// ternary reads each byte as a fraction of 256, whose digits in base 3 are the codes.
func ternary(dst []float32, fractions []byte, scale float32) {
	for i, fraction := range fractions {
		for at := i; at < len(dst); at += len(fractions) {
			dst[at] = float32(int(fraction)*3>>8-1) * scale
			fraction *= 3
		}
	}
}
