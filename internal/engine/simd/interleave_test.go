package simd

import (
	"math/rand/v2"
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
