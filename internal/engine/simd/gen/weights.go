package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The loops for quantized weights. weights.go in package simd describes them.
func weightDecoders() {
	scaleGroups()
	nibbles()
	bandOfRows()
	bandOfColumns()
}

func scaleGroups() {
	function("scaleGroups", "func(values, scales, zeros, biases *float32, groups, size int)")
	values := param("values")
	next := func(pointer reg.Register) reg.VecVirtual {
		defer x.ADDQ(operand.U8(4), pointer)
		return apply(x.VBROADCASTSS, at(pointer))
	}
	scales, zeros, biases := param("scales"), param("zeros"), param("biases")
	countDown("group", param("groups"), 1, func() {
		scale, zero, bias := next(scales), next(zeros), next(biases)
		countDown("loop", param("size"), 8, func() {
			centered := apply(x.VSUBPS, zero, apply(x.VMOVUPS, at(values)))
			x.VMOVUPS(apply(x.VADDPS, bias, apply(x.VMULPS, scale, centered)), at(values))
			x.ADDQ(operand.U8(32), values)
		})
	})
	leave()
}

func nibbles() {
	function("nibbles", "func(dst *float32, src *byte, n int, table *[16]float32, shifts *[8]uint32)")
	dst, src, table := param("dst"), param("src"), at(param("table"))
	low, high := apply(x.VMOVUPS, table), apply(x.VMOVUPS, table.Offset(32))
	shifts := apply1(x.VMOVDQU, at(param("shifts")))
	countDown("loop", param("n"), 8, func() {
		prefetch(at(dst), 32)
		// A permutation looks at three bits of each lane, and a blend at the top one.
		codes := apply(x.VPSRLVD, shifts, apply(x.VPBROADCASTD, at(src)))
		values := x.YMM()
		x.VBLENDVPS(apply(x.VPSLLD, operand.U8(28), codes), apply(x.VPERMPS, high, codes), apply(x.VPERMPS, low, codes), values)
		x.VMOVUPS(values, at(dst))
		x.ADDQ(operand.U8(32), dst)
		x.ADDQ(operand.U8(4), src)
	})
	leave()
}

func bandFunction(name string) {
	function(name, "func(dst *float32, n int, codes *byte, stride int, factors *[16]float32, groups *int32)")
}

func bandOfRows() {
	bandFunction("bandOfRows")
	codes := newCursor(param("codes"), param("stride"))
	var words reg.VecVirtual
	eachSquare(func(column int) reg.VecVirtual {
		if column == 0 {
			codes.row(func(m operand.Mem) { words = apply1(x.VMOVDQU, m) })
			return words
		}
		return apply(x.VPSRLD, operand.U8(4*column), words)
	})
}

func bandOfColumns() {
	bandFunction("bandOfColumns")
	codes := newCursor(param("codes"), param("stride"))
	shifts := apply(x.VPMOVZXBD, splat64(0x1c0c_1808_1404_1000).AsX())
	eachSquare(func(int) (words reg.VecVirtual) {
		codes.row(func(m operand.Mem) { words = apply(x.VPBROADCASTD, m) })
		return apply(x.VPSRLVD, shifts, words)
	})
}

// eachSquare decodes a band, 8 columns at a time, and ends the kernel. A register has one
// column, so its zeros and scales are plain loads in any order of the groups. The square
// is transposed last. codesOf returns a column's codes, in the low bits of the lanes.
func eachSquare(codesOf func(column int) reg.VecVirtual) {
	dst, n, factors, groups := param("dst"), param("n"), param("factors"), param("groups")
	rowBytes, nibble := x.GP64(), splat32(15)
	x.IMUL3Q(operand.U8(4), n, rowBytes)
	countDown("loop", n, 8, func() {
		columns := make([]reg.VecVirtual, 8)
		for i := range columns {
			group := x.GP64()
			x.MOVL(at(groups).Offset(4*i), group.As32())
			x.SHLQ(operand.U8(6), group)
			zeros := operand.Mem{Base: factors, Index: group, Scale: 1}
			codes := apply(x.VCVTDQ2PS, apply2(x.VPAND, nibble, codesOf(i)))
			columns[i] = apply(x.VMULPS, zeros.Offset(32), apply(x.VSUBPS, zeros, codes))
		}
		left, right := riffle(columns[:4], 4), riffle(columns[4:], 4)
		to := newCursor(dst, rowBytes)
		for _, halves := range []operand.U8{0x20, 0x31} {
			for i := range left {
				row := x.YMM()
				x.VPERM2I128(halves, right[i], left[i], row)
				to.row(func(m operand.Mem) { x.VMOVUPS(row, m) })
			}
		}
		x.ADDQ(operand.U8(32), dst)
		x.ADDQ(operand.U8(32), groups)
	})
	leave()
}
