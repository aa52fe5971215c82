// Interleave writes the loops of simd.Interleave and simd.InterleaveBits. They need only SSE2, which every amd64 has.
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
		interleave(fmt.Sprintf("interleave%dSSE2", size), size, false)
	}
	interleave("interleaveBitsSSE2", 8, true)
	x.Generate()
}

func interleave(name string, size int, ofBits bool) {
	x.TEXT(name, x.NOSPLIT, "func(dst *byte, planes *[8]*byte, n int)")
	x.Pragma("noescape")
	dst, n := x.Load(x.Param("dst"), x.GP64()), x.Load(x.Param("n"), x.GP64())
	starts := x.Dereference(x.Param("planes"))
	planes := make([]reg.Register, size)
	for i := range planes {
		planes[i] = x.Load(starts.Index(i), x.GP64())
	}
	at := x.GP64()
	x.XORQ(at, at)
	var masks []reg.VecVirtual
	if ofBits {
		masks = []reg.VecVirtual{repeated(0x55), repeated(0x33), repeated(0x0f)}
	}
	x.Label("loop")
	rows := make([]reg.VecVirtual, size)
	for i := range rows {
		rows[i] = x.XMM()
		x.MOVOU(operand.Mem{Base: planes[i], Index: at, Scale: 1}, rows[i])
	}
	for round, mask := range masks {
		exchangeBits(rows, mask, 1<<round)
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
	x.ADDQ(operand.U32(width), at)
	x.ADDQ(operand.U32(width*size), dst)
	x.SUBQ(operand.U32(width), n)
	x.JG(operand.LabelRef("loop"))
	x.RET()
}

// repeated returns a register with b in every byte.
func repeated(b uint64) reg.VecVirtual {
	word, all := x.GP64(), x.XMM()
	x.MOVQ(operand.U64(b*0x0101010101010101), word)
	x.MOVQ(word, all)
	x.PUNPCKLQDQ(all, all)
	return all
}

// exchangeBits is one of the three rounds that transpose the bits of a byte from each of eight rows.
// It swaps units of so many bits between rows that are as far apart. The mask selects even units.
func exchangeBits(rows []reg.VecVirtual, mask reg.VecVirtual, bits int) {
	for i, row := range rows {
		if i&bits != 0 {
			continue
		}
		differ := x.XMM()
		x.MOVO(row, differ)
		x.PSRLQ(operand.U8(bits), differ)
		x.PXOR(rows[i+bits], differ)
		x.PAND(mask, differ)
		x.PXOR(differ, rows[i+bits])
		x.PSLLQ(operand.U8(bits), differ)
		x.PXOR(differ, row)
	}
}
