package simd

import (
	"math/bits"
	"unsafe"
)

// Axis is one dimension of a copy: Len elements that are Dst bytes apart in the
// destination and Src bytes apart in the source. None is negative.
type Axis struct{ Len, Dst, Src int }

// CopyPlane copies the elements, of size bytes each, that two axes span. It is
// fastest where across is the axis with the shorter step in dst.
func CopyPlane(dst, src []byte, down, across Axis, size int) {
	if down.Len == 0 || across.Len == 0 {
		return
	}
	checkSpan(len(dst), size, down.Len, down.Dst, across.Len, across.Dst)
	checkSpan(len(src), size, down.Len, down.Src, across.Len, across.Src)
	if down.Src == size && across.Dst == size && canTranspose(down, across, size) {
		transpose(dst, src, down, across, size)
	} else {
		copyTiles(dst, src, down, across, size)
	}
}

// checkSpan panics unless m by n elements, at the given strides, fit in length bytes.
func checkSpan(length, size, m, mStride, n, nStride int) {
	mHigh, mSpan := bits.Mul(uint(m-1), uint(mStride))
	nHigh, nSpan := bits.Mul(uint(n-1), uint(nStride))
	left := uint(length - size)
	if m|mStride|n|nStride < 0 || size < 1 || size > length || mHigh|nHigh != 0 || mSpan > left || nSpan > left-mSpan {
		panic("simd: a strided copy is out of bounds")
	}
}

// A tile of this many elements each way keeps its lines in the cache.
const tileSide = 32

// copyTiles is the portable CopyPlane, for bounds already checked.
func copyTiles(dst, src []byte, outer, inner Axis, size int) {
	if inner.Len < 8 && outer.Len > inner.Len {
		outer, inner = inner, outer // a short inner loop would be all overhead
	}
	length := inner.Len
	if outer.Len > 1 {
		length = tileSide * tileSide / min(outer.Len, tileSide)
	}
	for i := 0; i < outer.Len; i += tileSide {
		for j := 0; j < inner.Len; j += length {
			copyTile(dst[i*outer.Dst+j*inner.Dst:], src[i*outer.Src+j*inner.Src:],
				outer.from(i, tileSide), inner.from(j, length), size)
		}
	}
}

// from returns the part of a that starts at start and has at most limit elements.
func (a Axis) from(start, limit int) Axis {
	a.Len = min(a.Len-start, limit)
	return a
}

func copyTile(dst, src []byte, outer, inner Axis, size int) {
	switch size {
	case 1:
		copyElements[[1]byte](dst, src, outer, inner)
	case 2:
		copyElements[[2]byte](dst, src, outer, inner)
	case 3:
		copyElements[[3]byte](dst, src, outer, inner)
	case 4:
		copyElements[[4]byte](dst, src, outer, inner)
	case 8:
		copyElements[[8]byte](dst, src, outer, inner)
	case 12:
		copyElements[[12]byte](dst, src, outer, inner)
	case 16:
		copyElements[[16]byte](dst, src, outer, inner)
	default:
		for i := range outer.Len {
			copyRows(dst[i*outer.Dst:], src[i*outer.Src:], inner, size)
		}
	}
}

// copyRows copies wide elements, such as the rows of a chunk. The processor does not foresee short rows that are far apart.
func copyRows(dst, src []byte, rows Axis, width int) {
	const ahead, page = 2, 4096
	prefetch := vector.prefetch != nil && width >= cacheLine && width < page && rows.Dst >= page
	for i := range rows.Len {
		if prefetch && i+ahead < rows.Len {
			vector.prefetch(&dst[(i+ahead)*rows.Dst], width)
		}
		copy(dst[i*rows.Dst:][:width], src[i*rows.Src:])
	}
}

// copyElements moves each element as a T, a byte array, which needs no alignment.
func copyElements[T any](dst, src []byte, outer, inner Axis) {
	for i := range outer.Len {
		to, from := unsafe.Pointer(&dst[i*outer.Dst]), unsafe.Pointer(&src[i*outer.Src])
		for n, d, s := inner.Len, 0, 0; n > 0; n, d, s = n-1, d+inner.Dst, s+inner.Src {
			*(*T)(unsafe.Add(to, d)) = *(*T)(unsafe.Add(from, s))
		}
	}
}
