package simd

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/engine/mem"
)

// reals returns n finite numbers, with both zeros and subnormals among them.
func reals(seed byte, n int) []float32 {
	values := mem.As[float32](noise(seed, 4*n+8))[:n]
	for i, v := range values {
		bits := math.Float32bits(v) &^ (1 << 30)
		if bits%5 == 0 {
			bits &= 1 << 31
		}
		values[i] = math.Float32frombits(bits)
	}
	return values
}

// twins checks that the vector loop and the portable one write the same bits to n floats, and none beyond.
func twins(t *testing.T, n int, run func(dst []float32)) {
	t.Helper()
	got := reals(1, n+16)
	want := slices.Clone(got)
	run(got[1 : 1+n])
	portable(func() { run(want[1 : 1+n]) })
	if !bytes.Equal(mem.Bytes(got), mem.Bytes(want)) {
		t.Fatalf("the vector loop gives\n%v, and the portable one\n%v", got, want)
	}
}

func TestScaleGroupsMatchesItsTwin(t *testing.T) {
	for n := range 70 {
		for _, size := range []int{1, 7, 8, 12, 16, 32, 100} {
			groups := (n + size - 1) / size
			twins(t, n, func(dst []float32) { ScaleGroups(dst, reals(2, groups), reals(3, groups), reals(4, groups), size) })
		}
	}
}

func TestNibblesMatchesItsTwin(t *testing.T) {
	table := (*[16]float32)(reals(2, 16))
	for n := range 70 {
		for _, shifts := range [][8]uint32{{0, 4, 8, 12, 16, 20, 24, 28}, {4, 0, 12, 8, 20, 16, 28, 24}} {
			twins(t, n, func(dst []float32) { Nibbles(dst, noise(3, 1+(n+7)/8*4)[1:], table, &shifts) })
		}
	}
}

func TestBandMatchesItsTwin(t *testing.T) {
	const groups, stride = 5, 37
	for _, packing := range []Packing{WordPerRow, WordPerColumn} {
		for n := 0; n < 100; n += 8 {
			list := make([]int32, n)
			for i, b := range noise(2, n) {
				list[i] = int32(b % groups)
			}
			factors := mem.As[[16]float32](mem.Bytes(reals(3, 16*groups)))
			band := Band{Packing: packing, Codes: noise(4, n*stride), Stride: stride, Factors: factors, Groups: NewIndexes(list)}
			twins(t, BandRows*n, band.Decode)
		}
	}
}
