package main

import (
	"fmt"

	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// lane is the span, in bytes, within which AVX2 interleaves.
const lane = 16

// cursor walks down the rows of a matrix.
type cursor struct{ pointer, stride reg.Register }

func newCursor(start, stride reg.Register) cursor {
	pointer := x.GP64()
	x.MOVQ(start, pointer)
	return cursor{pointer, stride}
}

// row hands the current row to use, and moves to the next.
func (c cursor) row(use func(operand.Mem)) {
	use(at(c.pointer))
	x.ADDQ(c.stride, c.pointer)
}

// transpose takes the source in bands of rows, each as tall as a lane has
// elements, and each band from left to right.
func transpose(size int) {
	function(fmt.Sprint("transpose", size), "func(dst, src *byte, dstStride, srcStride, rows, width int)")
	dst, src, dstStride, srcStride := param("dst"), param("src"), param("dstStride"), param("srcStride")
	height, blockWidth, block := lane/size, 2*lane, func(to, from cursor) { wideBlock(to, from, size) }
	if size == 1 {
		blockWidth, block = lane, byteBlock
	}
	countDown("band", param("rows"), height, func() {
		to, column := newCursor(dst, dstStride), newCursor(src, srcStride)
		countDown("block", param("width"), blockWidth, func() {
			block(to, newCursor(column.pointer, srcStride))
			x.ADDQ(operand.U8(blockWidth), column.pointer)
		})
		band := x.GP64()
		x.IMUL3Q(operand.U8(height), srcStride, band)
		x.ADDQ(band, src)
		x.ADDQ(operand.U8(lane), dst)
	})
	leave()
}

// wideBlock transposes two squares that lie side by side, one in each lane.
func wideBlock(to, from cursor, size int) {
	rows := make([]reg.VecVirtual, lane/size)
	for i := range rows {
		from.row(func(m operand.Mem) { rows[i] = apply1(x.VMOVDQU, m) })
	}
	rows = riffle(rows, size)
	for _, r := range rows {
		to.row(func(m operand.Mem) { x.VMOVDQU(r.AsX(), m) })
	}
	for _, r := range rows {
		to.row(func(m operand.Mem) { x.VEXTRACTI128(operand.U8(1), r, m) })
	}
}

// byteBlock transposes one square of bytes. Sixteen rows would leave no register
// to work in, so its upper and lower halves take a lane each.
func byteBlock(to, from cursor) {
	rows := make([]reg.VecVirtual, lane/2)
	for i := range rows {
		from.row(func(m operand.Mem) { rows[i] = apply1(x.VBROADCASTI128, m) })
	}
	for _, r := range rows {
		from.row(func(m operand.Mem) { x.VINSERTI128(operand.U8(1), m, r, r) })
	}
	for _, r := range riffle(rows, 1) {
		pair := apply(x.VPERMQ, interleaved, r)
		to.row(func(m operand.Mem) { x.VMOVDQU(pair.AsX(), m) })
		to.row(func(m operand.Mem) { x.VEXTRACTI128(operand.U8(1), pair, m) })
	}
}

// riffle transposes within each lane. Interleaving the first half of the rows with the
// second rotates the bits of every element's index, until row and column have changed places.
func riffle(rows []reg.VecVirtual, size int) []reg.VecVirtual {
	unpack := map[int][]func(...operand.Op){
		1: {x.VPUNPCKLBW, x.VPUNPCKHBW},
		2: {x.VPUNPCKLWD, x.VPUNPCKHWD},
		4: {x.VPUNPCKLDQ, x.VPUNPCKHDQ},
		8: {x.VPUNPCKLQDQ, x.VPUNPCKHQDQ},
	}[size]
	half := len(rows) / 2
	for n := 1; n < len(rows); n *= 2 {
		var next []reg.VecVirtual
		for i := range half {
			for _, instruction := range unpack {
				next = append(next, apply(instruction, rows[half+i], rows[i]))
			}
		}
		rows = next
	}
	return rows
}

func stream() {
	function("stream", "func(dst, src *byte, dstStride, rows, width int)")
	dst, src, dstStride := param("dst"), param("src"), param("dstStride")
	countDown("row", param("rows"), 1, func() {
		to := x.GP64()
		x.MOVQ(dst, to)
		countDown("line", param("width"), cacheLine, func() {
			for i := 0; i < cacheLine; i += 32 {
				x.VMOVNTDQ(apply1(x.VMOVDQU, at(src).Offset(i)), at(to).Offset(i))
			}
			x.ADDQ(operand.U8(cacheLine), src)
			x.ADDQ(operand.U8(cacheLine), to)
		})
		x.ADDQ(dstStride, dst)
	})
	x.Comment("Without a fence, another core could see later stores before these.")
	x.SFENCE()
	leave()
}

func prefetchRow() {
	function("prefetch", "func(row *byte, width int)")
	row := param("row")
	countDown("line", param("width"), cacheLine, func() {
		x.PREFETCHT0(at(row))
		x.ADDQ(operand.U8(cacheLine), row)
	})
	x.RET()
}
