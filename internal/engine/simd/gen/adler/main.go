// Adler writes the vector loop of checksum.Adler.
package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const width = 32 // of a register

func main() {
	x.ConstraintExpr("!purego")
	table := x.GLOBL("adlerWeights", x.RODATA|x.NOPTR)
	for i := range width {
		x.DATA(i, operand.U8(width-i))
	}
	x.TEXT("adlerAVX2", x.NOSPLIT, "func(data *byte, n int, sums, running *[4]uint64, weighted *[8]uint32)")
	x.Pragma("noescape")
	data, n := x.Load(x.Param("data"), x.GP64()), x.Load(x.Param("n"), x.GP64())
	zero, ones, weights, sums, running, weighted, bytes, part := x.YMM(), x.YMM(), x.YMM(), x.YMM(), x.YMM(), x.YMM(), x.YMM(), x.YMM()
	for _, r := range []operand.Op{zero, sums, running, weighted} {
		x.VPXOR(r, r, r)
	}
	x.VPCMPEQW(zero, zero, ones)
	x.VPSRLW(operand.U8(15), ones, ones)
	x.VMOVDQU(table, weights)
	x.Label("loop")
	x.VMOVDQU(operand.Mem{Base: data}, bytes)
	x.VPADDQ(sums, running, running)
	x.VPSADBW(zero, bytes, part)
	x.VPADDQ(part, sums, sums)
	x.VPMADDUBSW(weights, bytes, part)
	x.VPMADDWD(ones, part, part)
	x.VPADDD(part, weighted, weighted)
	x.ADDQ(operand.U32(width), data)
	x.SUBQ(operand.U32(width), n)
	x.JG(operand.LabelRef("loop"))
	store := func(r operand.Op, name string) { x.VMOVDQU(r, operand.Mem{Base: x.Load(x.Param(name), x.GP64())}) }
	store(sums, "sums")
	store(running, "running")
	store(weighted, "weighted")
	x.VZEROUPPER()
	x.RET()
	x.Generate()
}
