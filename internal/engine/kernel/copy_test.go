package kernel

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestSwap(t *testing.T) {
	for _, unit := range []int{2, 4, 8, 12, 16} {
		src := shifted(noise(53*unit), 1)
		want, got := slices.Clone(src), make([]byte, len(src))
		for element := range slices.Chunk(want, unit) {
			slices.Reverse(element)
		}
		Swap(got, src, unit)
		Swap(src, src, unit)
		if !bytes.Equal(got, want) || !bytes.Equal(src, want) {
			t.Errorf("unit %d: got %x, and %x in place; want %x", unit, got, src, want)
		}
	}
}

func copyPlainly(dst, src []byte, axes []Axis, size int) {
	if len(axes) == 0 {
		copy(dst[:size], src)
		return
	}
	for i := range axes[0].Len {
		copyPlainly(dst[i*axes[0].Dst:], src[i*axes[0].Src:], axes[1:], size)
	}
}

// randomLayout nests the axes in one order for dst and another for src, now and then with gaps or overlaps.
func randomLayout(r *rand.Rand, size int) (axes []Axis, dstSpan, srcSpan int) {
	axes = make([]Axis, r.IntN(6))
	dstSpan, srcSpan = size, size
	step, room := size, 20_000
	for i := range axes {
		n := 1 + r.IntN(min(room, []int{1, 4, 4, 40, 300}[r.IntN(5)]))
		step += r.IntN(6) / 5 * r.IntN(9)
		axes[i] = Axis{Len: n, Dst: step}
		dstSpan += (n - 1) * step
		step, room = step*n, room/n
	}
	r.Shuffle(len(axes), func(i, j int) { axes[i], axes[j] = axes[j], axes[i] })
	step = size
	for _, i := range r.Perm(len(axes)) {
		axes[i].Src = []int{0, step / 2, step + 3, step}[min(r.IntN(12), 3)]
		srcSpan += (axes[i].Len - 1) * axes[i].Src
		step = max(step, axes[i].Len*axes[i].Src)
	}
	return axes, dstSpan, srcSpan
}

func TestCopyMatchesPlainLoop(t *testing.T) {
	r, source := rand.New(rand.NewPCG(1, 2)), noise(4<<20)
	for range 2000 {
		size := []int{1, 1, 2, 2, 3, 4, 4, 8, 8, 12, 16, 37}[r.IntN(12)]
		axes, dstSpan, srcSpan := randomLayout(r, size)
		src := source[1 : 1+srcSpan : 1+srcSpan]
		got, want := make([]byte, dstSpan+64), make([]byte, dstSpan+64)
		copyPlainly(want[31:], src, axes, size)
		Copy(got[31:][:dstSpan], src, slices.Clone(axes), size)
		if !bytes.Equal(got, want) {
			t.Fatalf("size %d, axes %v: wrong result", size, axes)
		}
	}
}

func TestCopyOfNothing(t *testing.T) {
	dst := []byte{1}
	Copy(dst, nil, []Axis{{Len: 3, Dst: 1, Src: 9}, {Len: 0, Dst: 3, Src: 1}}, 1)
	if dst[0] != 1 {
		t.Error("an empty copy wrote a byte")
	}
}

func BenchmarkCopy(b *testing.B) {
	permuted := func(size, rows, columns int) []Axis {
		return []Axis{{Len: rows, Dst: columns * size, Src: size}, {Len: columns, Dst: size, Src: rows * size}}
	}
	for _, c := range []struct {
		name                string
		size, rows, columns int
	}{
		{"square", 4, 512, 512},
		{"small", 4, 9, 9},
		{"channels-last", 4, 224 * 224, 3},
		{"channels-first", 4, 3, 224 * 224},
		{"bytes-channels-last", 1, 224 * 224, 3},
		{"complex128", 16, 256, 256},
	} {
		src := noise(c.size * c.rows * c.columns)
		dst, axes := make([]byte, len(src)), permuted(c.size, c.rows, c.columns)
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(src)))
			for b.Loop() {
				Copy(dst, src, axes, c.size)
			}
		})
	}
}
