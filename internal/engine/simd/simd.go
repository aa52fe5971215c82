// Package simd holds the loops that have a vector form: AVX2 with F16C on
// amd64, and NEON on arm64. Each has a portable fallback that gives the same bits,
// and that serves other processors and builds with the purego tag.
//
// Data is in native byte order, at any alignment. Bounds are checked in Go
// before any assembly runs, and a slice that is too short is a panic.
package simd

import "github.com/tensorio/tensorio/internal/core/dtype"

// vectorStep is the number of elements that every vector loop takes at once.
const vectorStep = 16

// kernels are the assembly loops of one processor. A count n is in elements,
// and is a positive multiple of vectorStep.
type kernels struct {
	swap2, swap4, swap8 func(dst, src *byte, n int)

	float16ToFloat32, bfloat16ToFloat32, float32ToFloat64 func(dst, src *byte, n int)
	float8ToFloat32                                       func(dst, src *byte, n int, form *halfForm)

	float32ToFloat16, float32ToBFloat16, float64ToFloat32 func(dst, src *byte, n int) (overflow bool)

	transpose [9]transposer // by element size

	blocks map[dtype.Type]blockDecoder

	// See weights.go for these three. Their n and size are positive multiples of 8.
	scaleGroups func(values, scales, zeros, biases *float32, groups, size int)
	nibbles     func(dst *float32, src *byte, n int, table *[16]float32, shifts *[8]uint32)
	band        [2]bandDecoder // by Packing

	// addProduct does the first n columns of AddProduct, a positive multiple of productStep. It may be nil.
	addProduct func(dst, row, matrix *float32, n, rank, stride int, scale float32)

	// stream copies packed rows of whole cache lines to aligned rows of dst,
	// bypassing the cache. A processor may lack only this one and the next.
	stream func(dst, src *byte, dstStride, rows, width int)

	// prefetch starts to bring a row into the cache.
	prefetch func(row *byte, width int)
}

// A transposer reads rows of width bytes, and writes them as columns. Those are
// positive multiples of blockHeight/size and of blockWidth.
type transposer func(dst, src *byte, dstStride, srcStride, rows, width int)

// vector is zero where there are no vector loops.
var vector kernels

// vectorCount returns how many of src's elements a vector loop can take, having
// checked that dst can hold them.
func vectorCount(dst []byte, dstSize int, src []byte, srcSize int) int {
	n := len(src) / srcSize
	if len(dst)/dstSize < n {
		panic("simd: the destination is too short")
	}
	return n &^ (vectorStep - 1)
}

// run calls loop, unless it is nil, on as many elements as it can take, and returns the rest.
func run(loop func(dst, src *byte, n int), dst []byte, dstSize int, src []byte, srcSize int) (dstLeft, srcLeft []byte) {
	n := vectorCount(dst, dstSize, src, srcSize)
	if loop == nil || n == 0 {
		return dst, src
	}
	loop(&dst[0], &src[0], n)
	return dst[n*dstSize:], src[n*srcSize:]
}
