//go:build !purego

package simd

func init() {
	interleavers = [...]interleaver{2: interleave2SSE2, 4: interleave4SSE2, 8: interleave8SSE2}
	bitInterleaver = interleaveBitsSSE2
}
