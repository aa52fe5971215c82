package main

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// addProduct is the loop of simd.AddProduct.
func addProduct() {
	const width = 32 // of a register, in bytes
	function("addProduct", "func(dst, row, matrix *float32, n, rank, stride int, scale float32)")
	dst, matrix, stride := param("dst"), param("matrix"), param("stride")
	x.SHLQ(operand.U8(2), stride)
	scale := apply(x.VBROADCASTSS, x.Load(x.Param("scale"), x.XMM()))
	var sums [8]reg.VecVirtual
	countDown("columns", param("n"), len(sums)*width/4, func() {
		for i := range sums {
			sums[i] = x.YMM()
			x.VXORPS(sums[i], sums[i], sums[i])
		}
		row, terms := param("row"), x.GP64()
		x.MOVQ(matrix, terms)
		countDown("terms", param("rank"), 1, func() {
			factor := apply(x.VBROADCASTSS, at(row))
			for i, sum := range sums {
				x.VADDPS(apply(x.VMULPS, at(terms).Offset(width*i), factor), sum, sum)
			}
			x.ADDQ(stride, terms)
			x.ADDQ(operand.U8(4), row)
		})
		for i, sum := range sums {
			out := at(dst).Offset(width * i)
			x.VMOVUPS(apply(x.VADDPS, out, apply(x.VMULPS, scale, sum)), out)
		}
		x.ADDQ(operand.U32(width*len(sums)), dst)
		x.ADDQ(operand.U32(width*len(sums)), matrix)
	})
	leave()
}
