// Product writes the loop of simd.AddProduct.
package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	width = 32 // of a register, in bytes
	sums  = 8  // registers that hold a sum
)

func main() {
	x.ConstraintExpr("!purego")
	x.TEXT("addProductAVX", x.NOSPLIT, "func(dst, row, matrix *float32, n, rank, stride int, scale float32)")
	x.Pragma("noescape")
	load := func(name string) reg.Register { return x.Load(x.Param(name), x.GP64()) }
	dst, row, matrix := load("dst"), load("row"), load("matrix")
	n, rank, stride := load("n"), load("rank"), load("stride")
	x.SHLQ(operand.U8(2), stride)
	scale := x.YMM()
	scaleAt, _ := x.Param("scale").Resolve() // the signature has it
	x.VBROADCASTSS(scaleAt.Addr, scale)

	x.Label("columns")
	var sum [sums]reg.VecVirtual
	for i := range sum {
		sum[i] = x.YMM()
		x.VXORPS(sum[i], sum[i], sum[i])
	}
	k, at := x.GP64(), x.GP64()
	x.XORQ(k, k)
	x.MOVQ(matrix, at)

	x.Label("terms")
	factor := x.YMM()
	x.VBROADCASTSS(operand.Mem{Base: row, Index: k, Scale: 4}, factor)
	for i := range sum {
		term := x.YMM()
		x.VMULPS(operand.Mem{Base: at, Disp: width * i}, factor, term)
		x.VADDPS(term, sum[i], sum[i])
	}
	x.ADDQ(stride, at)
	x.INCQ(k)
	x.CMPQ(k, rank)
	x.JL(operand.LabelRef("terms"))

	for i := range sum {
		out := operand.Mem{Base: dst, Disp: width * i}
		x.VMULPS(scale, sum[i], sum[i])
		x.VADDPS(out, sum[i], sum[i])
		x.VMOVUPS(sum[i], out)
	}
	x.ADDQ(operand.U32(width*sums), dst)
	x.ADDQ(operand.U32(width*sums), matrix)
	x.SUBQ(operand.U32(width*sums/4), n)
	x.JG(operand.LabelRef("columns"))
	x.VZEROUPPER()
	x.RET()
	x.Generate()
}
