package inflate

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"

	"github.com/tensorio/tensorio/internal/test/check"
)

func compressed(data []byte, level int) []byte {
	var b bytes.Buffer
	w := check.Must(flate.NewWriter(&b, level))
	half := len(data) / 2
	_, _ = w.Write(data[:half]) // a buffer does not fail
	_ = w.Flush()
	_, _ = w.Write(data[half:])
	_ = w.Close()
	return b.Bytes()
}

// sample mixes runs of every short period, far matches, and bytes so skewed that some get the longest codes.
func sample(n int, seed uint64) []byte {
	random, data := rand.New(rand.NewPCG(seed, 1)), []byte{0}
	for len(data) < n {
		distance := 1 + random.IntN(min(len(data), 1<<random.IntN(16)))
		for range random.IntN(1 << random.IntN(10)) {
			data = append(data, data[len(data)-distance])
		}
		for range random.IntN(40) {
			data = append(data, byte(random.ExpFloat64()*float64(1+seed)))
		}
	}
	return data[:n]
}

func TestEveryKindOfBlock(t *testing.T) {
	r := new(Reader)
	for seed, n := range []int{0, 1, 30, 5000, 3 * outSize, outSize} {
		data := sample(n, uint64(seed))
		for _, level := range []int{flate.HuffmanOnly, flate.NoCompression, 1, 6} {
			stream := append(compressed(data, level), "rest"...)
			r.Reset(iotest.HalfReader(bytes.NewReader(stream)))
			check.Equal(t, check.Must(io.ReadAll(r)), data)
			check.Equal(t, string(r.Rest()), "rest")
			r.Reset(bytes.NewReader(stream))
			check.Equal(t, check.Must(io.ReadAll(iotest.OneByteReader(r))), data)
		}
	}
}

func TestACutStreamGivesAPrefix(t *testing.T) {
	r, data := new(Reader), sample(3000, 9)
	for _, level := range []int{flate.NoCompression, 6} {
		stream := compressed(data, level)
		for i := range stream {
			r.Reset(bytes.NewReader(stream[:i]))
			got, err := io.ReadAll(r)
			check.Fails(t, err, io.ErrUnexpectedEOF)
			check.Equal(t, got, data[:min(len(got), len(data))])
		}
	}
	r.Reset(iotest.ErrReader(os.ErrClosed))
	_, err := io.ReadAll(r)
	check.Fails(t, err, os.ErrClosed)
}

// agree compares r with the standard library on any input.
func agree(t *testing.T, r *Reader, stream []byte) {
	r.Reset(bytes.NewReader(stream))
	got, err := io.ReadAll(r)
	want, wantErr := io.ReadAll(flate.NewReader(bytes.NewReader(stream)))
	if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%x gives %d bytes and %v, but should give %d and %v", stream, len(got), err, len(want), wantErr)
	}
}

func TestEveryFlippedBit(t *testing.T) {
	r := new(Reader)
	for _, n := range []int{40, 2000} {
		stream := compressed(sample(n, 3), 6)
		for i := range 8 * len(stream) {
			stream[i/8] ^= 1 << (i % 8)
			agree(t, r, stream)
			stream[i/8] ^= 1 << (i % 8)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, n := range []int{0, 40, 2000} {
		f.Add(compressed(sample(n, 3), 6))
	}
	r := new(Reader)
	f.Fuzz(func(t *testing.T, stream []byte) { agree(t, r, stream) })
}
