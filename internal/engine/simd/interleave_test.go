package simd

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
)

func TestInterleaveBits(t *testing.T) {
	for count := 0; count <= 400; count += 8 {
		src, want, got := make([]byte, count), make([]byte, count), make([]byte, count)
		for i := range want {
			want[i] = byte(rand.Uint32())
			for bit := range 8 {
				src[bit*count/8+i/8] |= want[i] >> bit & 1 << (i % 8)
			}
		}
		InterleaveBits(got, src)
		check.Equal(t, got, want)
	}
}

func TestInterleave(t *testing.T) {
	for size := 1; size <= 16; size++ {
		for _, count := range []int{0, 1, 7, 8, 33, 128, 1001} {
			want := make([]byte, size*count)
			planes := make([][]byte, size)
			for i := range want {
				want[i] = byte(i*i>>3 + i)
				planes[i%size] = append(planes[i%size], want[i])
			}
			whole, apart := make([]byte, len(want)), make([]byte, len(want))
			Interleave(whole, slices.Concat(planes...), size)
			InterleavePlanes(apart, planes)
			check.Equal(t, whole, want)
			check.Equal(t, apart, want)
		}
	}
}
