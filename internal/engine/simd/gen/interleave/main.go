// Interleave writes the loops of simd.Interleave. They need only SSE2, which every amd64 has.
package main

import (
	"fmt"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const width = 16 // of a register

func main() {
	x.ConstraintExpr("!purego")
	for _, size := range []int{2, 4, 8} {
		interleave(size)
	}
	x.Generate()
}

func interleave(size int) {
	x.TEXT(fmt.Sprintf("interleave%dSSE2", size), x.NOSPLIT, "func(dst, src *byte, stride, n int)")
	x.Pragma("noescape")
	dst, src := x.Load(x.Param("dst"), x.GP64()), x.Load(x.Param("src"), x.GP64())
	stride, n := x.Load(x.Param("stride"), x.GP64()), x.Load(x.Param("n"), x.GP64())
	x.Label("loop")
	plane := x.GP64()
	x.MOVQ(src, plane)
	rows := make([]reg.VecVirtual, size)
	for i := range rows {
		rows[i] = x.XMM()
		x.MOVOU(operand.Mem{Base: plane}, rows[i])
		x.ADDQ(stride, plane)
	}
	// Each round is a perfect shuffle of the bytes of all registers.
	for round := 1; round < size; round *= 2 {
		var next []reg.VecVirtual
		for i, low := range rows[:size/2] {
			high := x.XMM()
			x.MOVO(low, high)
			x.PUNPCKLBW(rows[i+size/2], low)
			x.PUNPCKHBW(rows[i+size/2], high)
			next = append(next, low, high)
		}
		rows = next
	}
	for i, row := range rows {
		x.MOVOU(row, operand.Mem{Base: dst, Disp: width * i})
	}
	x.ADDQ(operand.U32(width), src)
	x.ADDQ(operand.U32(width*size), dst)
	x.SUBQ(operand.U32(width), n)
	x.JG(operand.LabelRef("loop"))
	x.RET()
}
