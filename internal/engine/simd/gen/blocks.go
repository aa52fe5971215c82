package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The decoders of ggml's blocks work on 8 codes at once, one to a 32-bit lane.
// Package ggml describes the layouts.
func blockDecoders() {
	decodeQ8_0()
	decodeCentered("decodeQ4_0", false)
	decodeCentered("decodeQ5_0", true)
	decodeWithOffsets("decodeQ4K", false)
	decodeWithOffsets("decodeQ5K", true)
	decodeQ6K()
}

func blockFunction(name string) { function(name, "func(dst, src *byte, blocks int)") }

// eachBlock runs body over the parameters dst, src and blocks, and ends the kernel.
func eachBlock(elements, bytes int, body func(dst, src operand.Mem)) {
	dst, src := param("dst"), param("src")
	countDown("loop", param("blocks"), 1, func() {
		prefetch(at(dst), 4*elements)
		body(at(dst), at(src))
		x.ADDQ(operand.U32(4*elements), dst)
		x.ADDQ(operand.U32(bytes), src)
	})
	leave()
}

// splatHalf returns the float16 at m in every lane.
func splatHalf(m operand.Mem) reg.VecVirtual {
	halves := x.XMM()
	x.VPBROADCASTW(m, halves)
	return apply(x.VCVTPH2PS, halves)
}

// field moves the bits of v that start at from to where mask has them, which is at to.
func field(v, mask reg.VecVirtual, from, to int) reg.VecVirtual {
	switch {
	case from > to:
		v = apply(x.VPSRLD, operand.U8(from-to), v)
	case from < to:
		v = apply(x.VPSLLD, operand.U8(to-from), v)
	}
	return apply2(x.VPAND, mask, v)
}

func scaled(codes, scale reg.VecVirtual) reg.VecVirtual {
	return apply(x.VMULPS, scale, apply(x.VCVTDQ2PS, codes))
}

func decodeQ8_0() {
	blockFunction("decodeQ8_0")
	eachBlock(32, 34, func(dst, src operand.Mem) {
		scale := splatHalf(src)
		for i := 0; i < 32; i += 8 {
			x.VMOVUPS(scaled(apply(x.VPMOVSXBD, src.Offset(2+i)), scale), dst.Offset(4*i))
		}
	})
}

func decodeCentered(name string, fifthBits bool) {
	blockFunction(name)
	nibble, zero, nibblesAt := splat32(15), splat32(8), 2
	var lanes reg.VecVirtual
	if fifthBits {
		zero = splat32(16)
		nibblesAt = 6
		lanes = apply(x.VPMOVZXBD, splat64(0x0706050403020100).AsX())
	}
	eachBlock(32, nibblesAt+16, func(dst, src operand.Mem) {
		scale := splatHalf(src)
		var high reg.VecVirtual // lane i starts with the fifth bit of code i
		if fifthBits {
			high = apply(x.VPSRLVD, lanes, apply(x.VPBROADCASTD, src.Offset(2)))
		}
		for i := 0; i < 32; i += 8 {
			codes := field(apply(x.VPMOVZXBD, src.Offset(nibblesAt+i%16)), nibble, i/16*4, 0)
			if fifthBits {
				codes = apply2(x.VPOR, field(high, zero, i, 4), codes)
			}
			x.VMOVUPS(scaled(apply(x.VPSUBD, zero, codes), scale), dst.Offset(4*i))
		}
	})
}

func decodeWithOffsets(name string, fifthBits bool) {
	blockFunction(name)
	steps, offsets := x.AllocLocal(32), x.AllocLocal(32)
	nibble, nibblesAt := splat32(15), 16
	var fifth reg.VecVirtual
	if fifthBits {
		fifth = splat32(16)
		nibblesAt = 48
	}
	eachBlock(256, nibblesAt+128, func(dst, src operand.Mem) {
		x.VMOVUPS(scaled(sixBitFactors(src.Offset(4), src.Offset(12), 0), splatHalf(src)), steps)
		x.VMOVUPS(scaled(sixBitFactors(src.Offset(8), src.Offset(12), 4), splatHalf(src.Offset(2))), offsets)
		for run := range 8 {
			step, offset := apply(x.VBROADCASTSS, steps.Offset(4*run)), apply(x.VBROADCASTSS, offsets.Offset(4*run))
			for i := 0; i < 32; i += 8 {
				codes := field(apply(x.VPMOVZXBD, src.Offset(nibblesAt+run/2*32+i)), nibble, run%2*4, 0)
				if fifthBits {
					codes = apply2(x.VPOR, field(apply(x.VPMOVZXBD, src.Offset(16+i)), fifth, run, 4), codes)
				}
				x.VMOVUPS(apply(x.VSUBPS, offset, scaled(codes, step)), dst.Offset(4*(32*run+i)))
			}
		}
	})
}

// sixBitFactors returns eight factors. Four are the low bits of the bytes at
// first. The others are those bytes' top bits over a nibble of the bytes at rest.
func sixBitFactors(first, rest operand.Mem, shift int) reg.VecVirtual {
	low, top, nibbles, both := x.GP64(), x.GP64(), x.GP64(), x.XMM()
	x.MOVL(first, low.As32())
	x.MOVL(low.As32(), top.As32())
	x.ANDL(operand.U32(0x3f3f3f3f), low.As32())
	x.SHRL(operand.U8(2), top.As32())
	x.ANDL(operand.U32(0x30303030), top.As32())
	x.MOVL(rest, nibbles.As32())
	if shift > 0 {
		x.SHRL(operand.U8(shift), nibbles.As32())
	}
	x.ANDL(operand.U32(0x0f0f0f0f), nibbles.As32())
	x.ORL(nibbles.As32(), top.As32())
	x.VMOVD(low.As32(), both)
	x.VPINSRD(operand.U8(1), top.As32(), both, both)
	return apply(x.VPMOVZXBD, both)
}

func decodeQ6K() {
	blockFunction("decodeQ6K")
	steps, codes := x.AllocLocal(64), x.AllocLocal(256)
	nibble, pair, zero := splat32(0x0f0f0f0f), splat32(0x30303030), splat32(0x20202020)
	eachBlock(256, 210, func(dst, src operand.Mem) {
		scale := splatHalf(src.Offset(208))
		for i := 0; i < 16; i += 8 {
			x.VMOVUPS(scaled(apply(x.VPMOVSXBD, src.Offset(192+i)), scale), steps.Offset(4*i))
		}
		// Putting a code together takes enough work to be done on bytes, 32 at once.
		for p := range 8 {
			low := field(apply1(x.VMOVDQU, src.Offset(p/4*64+p%2*32)), nibble, p%4/2*4, 0)
			high := field(apply1(x.VMOVDQU, src.Offset(128+p/4*32)), pair, p%4*2, 4)
			x.VMOVDQU(apply(x.VPSUBB, zero, apply2(x.VPOR, high, low)), codes.Offset(32*p))
		}
		for run := range 16 {
			step := apply(x.VBROADCASTSS, steps.Offset(4*run))
			for i := 16 * run; i < 16*run+16; i += 8 {
				x.VMOVUPS(scaled(apply(x.VPMOVSXBD, codes.Offset(i)), step), dst.Offset(4*i))
			}
		}
	})
}
