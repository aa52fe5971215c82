package ggml

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/test/check"
)

// noise returns the bytes that testdata/make.py gives to libggml.
func noise(size int) (b []byte) {
	for i := 0; len(b) < size; i++ {
		digest := sha256.Sum256([]byte(strconv.Itoa(i)))
		b = append(b, digest[:]...)
	}
	return b[:size]
}

// recorded returns libggml's digests of one verb.
func recorded(verb string) map[dtype.Type]string {
	digests := map[dtype.Type]string{}
	for line := range strings.Lines(string(check.Must(os.ReadFile("testdata/digests.txt")))) {
		if words := strings.Fields(line); words[0] == verb {
			digests[dtype.Type(words[1])] = words[2]
		}
	}
	return digests
}

func digestOf(b []byte) string { return fmt.Sprintf("%x", sha256.Sum256(b)) }

// digestOfFloats takes all NaNs as one.
func digestOfFloats(values []float32) string {
	var b []byte
	for _, v := range values {
		bits := math.Float32bits(v)
		if v != v {
			bits = 0x7fc00000
		}
		b = little.AppendUint32(b, bits)
	}
	return digestOf(b)
}

func TestDecodersEqualLibggml(t *testing.T) {
	digests := recorded("decode")
	check.Equal(t, len(digests), len(decoders)-1) // Q2_0 is newer than that libggml
	for d, want := range digests {
		t.Run(string(d), func(t *testing.T) {
			elements, bytes := d.Block()
			src, values := noise(1024*bytes), make([]float32, 1024*elements)
			decodePortably(d, values, src)
			check.Equal(t, digestOfFloats(values), want)

			// This is the vector loop if there is one, with neither side aligned.
			room := mem.Alloc(4*len(values) + 2)
			Decode(d, room[1:len(room)-1], append([]byte{0}, src...)[1:])
			copy(mem.Bytes(values), room[1:])
			check.Equal(t, digestOfFloats(values), want)
			check.Equal(t, room[0]|room[len(room)-1], 0)
		})
	}
}

func TestQuantizersEqualLibggml(t *testing.T) {
	integers, values := noise(1024*64), make([]float32, 1024*32)
	for i := range values {
		block, n := i/32, int16(little.Uint16(integers[2*i:]))
		if block%2 == 1 {
			n &^= 0xfff
		}
		values[i] = float32(math.Ldexp(float64(n), -(block / 2 % 180)))
	}
	digests := recorded("quantize")
	check.Equal(t, len(digests), len(quantizers))
	for d, want := range digests {
		t.Run(string(d), func(t *testing.T) {
			blocks := noise(int(d.SizeOf(int64(len(values)))))
			check.Equal(t, Quantize(d, blocks, values), -1)
			check.Equal(t, digestOf(blocks), want)
		})
	}
}

func TestQuantizeRefusesWhatNoBlockHolds(t *testing.T) {
	for d := range quantizers {
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e7, -1e7} {
			for _, at := range []int{32, 45} {
				values := make([]float32, 96)
				values[at] = float32(bad)
				check.Equal(t, Quantize(d, make([]byte, d.SizeOf(96)), values), at)
			}
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	const count = 64 << 10
	values := make([]float32, count)
	for d := range recorded("decode") {
		src := noise(int(d.SizeOf(count)))
		b.Run(string(d), func(b *testing.B) {
			b.SetBytes(4 * count)
			for b.Loop() {
				Decode(d, mem.Bytes(values), src)
			}
		})
	}
}
