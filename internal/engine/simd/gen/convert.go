package main

import (
	"fmt"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	plain     = "func(dst, src *byte, n int)"
	narrowing = "func(dst, src *byte, n int) (overflow bool)"
)

// Predicates of VCMPPS and VCMPPD.
const (
	unordered = operand.U8(0x03)
	less      = operand.U8(0x11)
	atLeast   = operand.U8(0x1d)
)

// interleaved is the VPERMQ order 0, 2, 1, 3.
const interleaved = operand.U8(0b11_01_10_00)

func swap(unit int) {
	order := make([]byte, 16)
	for i := range order {
		order[i] = byte(i ^ (unit - 1))
	}
	table := x.ConstData(fmt.Sprint("reversed", unit), operand.String(order))
	function(fmt.Sprint("swap", unit), plain)
	shuffle := apply1(x.VBROADCASTI128, table)
	eachStep(unit, unit, func(dst, src operand.Mem) {
		for i := 0; i < step*unit; i += 32 {
			x.VMOVDQU(apply(x.VPSHUFB, shuffle, apply1(x.VMOVDQU, src.Offset(i))), dst.Offset(i))
		}
	})
	leave()
}

// widen doubles elements of size bytes, where one instruction does it.
func widen(name string, instruction func(...operand.Op), size int) {
	function(name, plain)
	eachStep(2*size, size, func(dst, src operand.Mem) {
		for i := range size {
			x.VMOVDQU(apply(instruction, src.Offset(16*i)), dst.Offset(32*i))
		}
	})
	leave()
}

func bfloat16ToFloat32() {
	function("bfloat16ToFloat32", plain)
	eachStep(4, 2, func(dst, src operand.Mem) {
		for i := range 2 {
			x.VMOVDQU(apply(x.VPSLLD, operand.U8(16), apply(x.VPMOVZXWD, src.Offset(16*i))), dst.Offset(32*i))
		}
	})
	leave()
}

// float8ToFloat32 goes by way of float16, as simd's halfForm describes.
func float8ToFloat32() {
	const halfForm = "struct{ factor, keep, nanMask, nan uint16; scale float32 }"
	function("float8ToFloat32", "func(dst, src *byte, n int, form *"+halfForm+")")
	form := x.Dereference(x.Param("form"))
	field := func(broadcast func(...operand.Op), name string) reg.VecVirtual {
		place, err := form.Field(name).Resolve()
		if err != nil {
			panic(err)
		}
		return apply(broadcast, place.Addr)
	}
	factor, keep := field(x.VPBROADCASTW, "factor"), field(x.VPBROADCASTW, "keep")
	nanMask, nan := field(x.VPBROADCASTW, "nanMask"), field(x.VPBROADCASTW, "nan")
	scale, quietNaN := field(x.VBROADCASTSS, "scale"), splat32(0x7e00_7e00)
	eachStep(4, 1, func(dst, src operand.Mem) {
		codes := apply(x.VPMOVSXBW, src)
		isNaN := apply(x.VPCMPEQW, nan, apply2(x.VPAND, nanMask, codes))
		halves := apply2(x.VPAND, keep, apply(x.VPMULLW, factor, codes))
		x.VPOR(apply2(x.VPAND, quietNaN, isNaN), halves, halves)
		upper := x.XMM()
		x.VEXTRACTI128(operand.U8(1), halves, upper)
		for i, eight := range []operand.Op{halves.AsX(), upper} {
			x.VMOVDQU(apply(x.VMULPS, scale, apply(x.VCVTPH2PS, eight)), dst.Offset(32*i))
		}
	})
	leave()
}

// narrowFloat32 runs body on 16 float32 at a time, and reports whether any
// magnitude was finite and at least limit, which is given as bits.
func narrowFloat32(limit uint32, body func(dst operand.Mem, values [2]reg.VecVirtual)) {
	// Doubling drops the sign. Less the limit, smaller magnitudes wrap round to
	// the top, so the least difference tells.
	const infinity = 0x7f80_0000
	doubledLimit, least := splat32(2*limit), splat32(0xffff_ffff)
	eachStep(2, 4, func(dst, src operand.Mem) {
		var values [2]reg.VecVirtual
		for i := range values {
			values[i] = apply1(x.VMOVDQU, src.Offset(32*i))
			x.VPMINUD(apply(x.VPSUBD, doubledLimit, apply(x.VPADDD, values[i], values[i])), least, least)
		}
		body(dst, values)
	})
	returnAny(apply(x.VPCMPEQD, least, apply(x.VPMINUD, splat32(2*(infinity-limit)-1), least)))
}

// returnAny ends a kernel whose result is whether mask has a bit set.
func returnAny(mask reg.VecVirtual) {
	result := x.GP8()
	x.VPTEST(mask, mask)
	x.SETNE(result)
	x.Store(result, x.ReturnIndex(0))
	leave()
}

func float32ToFloat16() {
	function("float32ToFloat16", narrowing)
	const nearestEven = operand.U8(0)
	narrowFloat32(0x477f_f000, func(dst operand.Mem, values [2]reg.VecVirtual) {
		for i, v := range values {
			x.VCVTPS2PH(nearestEven, v, dst.Offset(16*i))
		}
	})
}

func float32ToBFloat16() {
	function("float32ToBFloat16", narrowing)
	one, almostHalf, quiet := splat32(1), splat32(0x7fff), splat32(0x0040_0000)
	narrowFloat32(0x7f7f_8000, func(dst operand.Mem, values [2]reg.VecVirtual) {
		for i, v := range values {
			odd := apply2(x.VPAND, one, apply(x.VPSRLD, operand.U8(16), v))
			rounded := apply(x.VPADDD, odd, apply(x.VPADDD, almostHalf, v))
			x.VBLENDVPS(apply(x.VCMPPS, unordered, v, v), apply2(x.VPOR, quiet, v), rounded, rounded)
			values[i] = apply(x.VPSRLD, operand.U8(16), rounded)
		}
		x.VMOVDQU(apply(x.VPERMQ, interleaved, apply(x.VPACKUSDW, values[1], values[0])), dst)
	})
}

func float64ToFloat32() {
	function("float64ToFloat32", narrowing)
	magnitudeBits, limit, infinity := splat64(1<<63-1), splat64(0x47ef_ffff_f000_0000), splat64(0x7ff<<52)
	overflow := splat64(0)
	eachStep(4, 8, func(dst, src operand.Mem) {
		for i := range 4 {
			values, narrow := apply1(x.VMOVDQU, src.Offset(32*i)), x.XMM()
			x.VCVTPD2PSY(values, narrow)
			x.VMOVDQU(narrow, dst.Offset(16*i))
			magnitude := apply2(x.VPAND, magnitudeBits, values)
			large, finite := apply(x.VCMPPD, atLeast, limit, magnitude), apply(x.VCMPPD, less, infinity, magnitude)
			x.VPOR(apply2(x.VPAND, large, finite), overflow, overflow)
		}
	})
	returnAny(overflow)
}
