package ggml

import (
	_ "embed"
	"math"
	"math/bits"
)

// The types of this file have blocks of 256 elements, in 32 groups of 8. A group
// is one or two points of a fixed grid, which the block gives by their indexes.

// grids holds the points of the six grids, a signed byte for each coordinate.
// They are data of ggml (https://github.com/ggml-org/ggml), copyright The ggml
// authors, under the MIT license. testdata/make.py reads them out of libggml.
//
//go:embed grids.bin
var grids string

// Where each grid starts in grids.
const (
	gridIQ2XXS = 0
	gridIQ2XS  = gridIQ2XXS + 256*8
	gridIQ2S   = gridIQ2XS + 512*8
	gridIQ3XXS = gridIQ2S + 1024*8
	gridIQ3S   = gridIQ3XXS + 256*4
	gridIQ1    = gridIQ3S + 512*4
)

// signedPoint fills dst with a point of a grid, and negates the coordinates whose bits are set in signs.
func signedPoint(dst []float32, grid, index int, signs byte, step float32) {
	point := grids[grid+index*len(dst):][:len(dst)]
	for i := range dst {
		dst[i] = math.Float32frombits(math.Float32bits(step*float32(point[i])) ^ uint32(signs>>i)<<31)
	}
}

// evenSigns takes seven bits, and adds the eighth that makes their number even.
func evenSigns(seven uint32) byte {
	seven &= 127
	return byte(seven) | byte(bits.OnesCount32(seven))<<7
}

// midStep returns the scale times a factor and a half.
func midStep(scale float32, factor int) float32 { return scale * (float32(factor) + 0.5) }

// IQ2_XXS: scale, and for every four groups their indexes and a word of their signs and a factor.
func decodeIQ2XXS(dst []float32, block []byte) {
	scale := half(block)
	for g := range 32 {
		four := block[2+g/4*8:]
		word := little.Uint32(four[4:])
		signedPoint(dst[8*g:][:8], gridIQ2XXS, int(four[g%4]), evenSigns(word>>(g%4*7)), midStep(scale, int(word>>28))/4)
	}
}

// IQ2_XS: scale, a 9-bit index and 7 signs for each group, a factor for every two.
func decodeIQ2XS(dst []float32, block []byte) {
	scale := half(block)
	for g := range 32 {
		word := uint32(little.Uint16(block[2+2*g:]))
		signedPoint(dst[8*g:][:8], gridIQ2XS, int(word&511), evenSigns(word>>9), midStep(scale, bitsAt(block[66:], 4, g/2))/4)
	}
}

// IQ2_S: scale, the low byte of each index, signs, the high two bits of each index, a factor for every two groups.
func decodeIQ2S(dst []float32, block []byte) {
	scale := half(block)
	for g := range 32 {
		index := int(block[2+g]) | bitsAt(block[66:], 2, g)<<8
		signedPoint(dst[8*g:][:8], gridIQ2S, index, block[34+g], midStep(scale, bitsAt(block[74:], 4, g/2))/4)
	}
}

// IQ3_XXS: scale, two indexes for each group, and for every four groups a word of their signs and a factor.
func decodeIQ3XXS(dst []float32, block []byte) {
	scale := half(block)
	for p, index := range block[2:66] {
		word := little.Uint32(block[66+p/8*4:])
		signs := evenSigns(word>>(p/2%4*7)) >> (p % 2 * 4)
		signedPoint(dst[4*p:][:4], gridIQ3XXS, int(index), signs, midStep(scale, int(word>>28))/2)
	}
}

// IQ3_S: scale, the low byte of 64 indexes, their ninth bits, signs, a factor for every four groups.
func decodeIQ3S(dst []float32, block []byte) {
	scale := half(block)
	for p, low := range block[2:66] {
		index := int(low) | bitsAt(block[66:], 1, p)<<8
		step := scale * float32(2*bitsAt(block[106:], 4, p/8)+1)
		signedPoint(dst[4*p:][:4], gridIQ3S, index, byte(bitsAt(block[74:], 4, p)), step)
	}
}

// nudgedPoint fills a group with a point of IQ1's grid, moved up or down by an eighth.
func nudgedPoint(dst []float32, index int, down bool, scale float32, factor uint16) {
	step, nudge := scale*float32(2*factor+1), float32(0.125)
	if down {
		nudge = -nudge
	}
	for i := range 8 {
		dst[i] = step * (float32(int8(grids[gridIQ1+8*index+i])) + nudge)
	}
}

// IQ1_S: scale, the low byte of each index, and for every four groups a word of
// their indexes' high three bits, a factor, and the direction of the nudge.
func decodeIQ1S(dst []float32, block []byte) {
	scale := half(block)
	for g, low := range block[2:34] {
		word := little.Uint16(block[34+g/4*2:])
		nudgedPoint(dst[8*g:], int(low)|int(word>>(g%4*3)&7)<<8, word>>15 != 0, scale, word>>12&7)
	}
}

// IQ1_M: the low byte of each index; a nibble of its high bits and the direction
// of the nudge; four words, each with four factors and a nibble of the scale.
func decodeIQ1M(dst []float32, block []byte) {
	scale := half([]byte{block[49]>>4 | block[51]&0xf0, block[53]>>4 | block[55]&0xf0})
	for g, low := range block[:32] {
		nibble := bitsAt(block[32:], 4, g)
		factor := little.Uint16(block[48+g/8*2:]) >> (g / 2 % 4 * 3) & 7
		nudgedPoint(dst[8*g:], int(low)|nibble&7<<8, nibble&8 != 0, scale, factor)
	}
}
