package hdf5file

import (
	"math/rand/v2"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

func TestLookup3(t *testing.T) {
	check.Equal(t, lookup3(nil), 0xdeadbeef)
	check.Equal(t, lookup3([]byte("Four score and seven years ago")), 0x17770551) // the example of its author
}

func TestUnshuffle(t *testing.T) {
	src := make([]byte, 203)
	check.Must(rand.NewChaCha8([32]byte{}).Read(src))
	for size := 1; size < 20; size++ {
		for n := range src {
			want := append([]byte{}, src[:n]...)
			for i := range n / size * size {
				want[i] = src[i%size*(n/size)+i/size]
			}
			got := make([]byte, n)
			check.Must(codec.ShuffleFilter(size).Decode(got, src[:n]))
			check.Equal(t, got, want)
		}
	}
}
