package simd

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/internal/engine/mem"
)

// portable switches the vector loops off while f runs.
func portable(f func()) {
	saved := vector
	defer func() { vector = saved }()
	vector = kernels{}
	f()
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

type conversion struct {
	name             string
	dstSize, srcSize int
	run              func(dst, src []byte) int
	limit            uint64 // the bits of the least value that overflows
	infinity         uint64
}

func sure(name string, dstSize, srcSize int, f func(dst, src []byte)) conversion {
	return conversion{name: name, dstSize: dstSize, srcSize: srcSize, run: func(dst, src []byte) int { f(dst, src); return -1 }}
}

var narrowings = []conversion{
	{"Float32ToFloat16", 2, 4, Float32ToFloat16, uint64(math.Float32bits(65520)), infinity32},
	{"Float32ToBFloat16", 2, 4, Float32ToBFloat16, uint64(math.Float32bits(0x1.ffp127)), infinity32},
	{"Float64ToFloat32", 4, 8, Float64ToFloat32, math.Float64bits(0x1.ffffffp127), math.Float64bits(math.Inf(1))},
}

var conversions = append([]conversion{
	sure("Swap16", 2, 2, Swap16),
	sure("Swap32", 4, 4, Swap32),
	sure("Swap64", 8, 8, Swap64),
	sure("Float16ToFloat32", 4, 2, Float16ToFloat32),
	sure("BFloat16ToFloat32", 4, 2, BFloat16ToFloat32),
	sure("Float32ToFloat64", 8, 4, Float32ToFloat64),
	sure("E4M3FN", 4, 1, E4M3FN.ToFloat32),
	sure("E4M3FNUZ", 4, 1, E4M3FNUZ.ToFloat32),
	sure("E5M2", 4, 1, E5M2.ToFloat32),
}, narrowings...)

func (c conversion) put(src []byte, i int, bits uint64) {
	if c.srcSize == 4 {
		native.PutUint32(src[4*i:], uint32(bits))
	} else {
		native.PutUint64(src[8*i:], bits)
	}
}

// input returns n elements, none of which overflows. Short ones take every value
// in turn; the others are random, with NaNs, infinities and ties among them.
func (c conversion) input(n int) []byte {
	src := noise(1, n*c.srcSize)
	r := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		switch {
		case c.srcSize == 1:
			src[i] = byte(i)
		case c.srcSize == 2:
			native.PutUint16(src[2*i:], uint16(i))
		case c.limit != 0:
			sign, cut := uint64(1)<<(8*c.srcSize-1), r.IntN(6*c.srcSize)
			bits := r.Uint64N(c.limit)
			if i%8 == 0 {
				bits = c.infinity + r.Uint64N(sign-c.infinity)>>r.IntN(64)
			} else {
				bits = bits >> cut << cut
			}
			c.put(src, i, bits|r.Uint64()&sign)
		}
	}
	return src
}

func TestVectorLoopsMatchTheirTwins(t *testing.T) {
	if vector.swap2 == nil {
		t.Skipf("no vector loops in this build for %s", runtime.GOARCH)
	}
	const guard = 64
	for _, c := range conversions {
		input := c.input(1<<16 + 7)
		for _, n := range []int{0, 1, 15, 16, 17, 31, 32, 33, 63, 100, 257, 1<<16 + 7} {
			for _, offset := range []int{0, 1, 3, 8, 13} {
				src := append(make([]byte, offset), input[:n*c.srcSize]...)[offset:]
				got := noise(2, 2*guard+n*c.dstSize)
				want := bytes.Clone(got)
				bad := c.run(got[guard-offset:][:n*c.dstSize], src)
				portable(func() { c.run(want[guard-offset:][:n*c.dstSize], src) })
				if bad != -1 || !bytes.Equal(got, want) {
					t.Fatalf("%s of %d at offset %d differs from its twin; bad = %d", c.name, n, offset, bad)
				}
			}
		}
	}
}

func TestOverflowIsFoundAtEveryPosition(t *testing.T) {
	const n = 37
	for _, c := range narrowings {
		sign := uint64(1) << (8*c.srcSize - 1)
		overflows := map[uint64]bool{c.limit - 1: false, c.limit: true, c.infinity - 1: true, c.infinity: false, c.infinity + 1: false}
		for bits, overflow := range overflows {
			for i := range 2 * n {
				src := c.input(n)
				c.put(src, i/2, bits|sign*uint64(i%2))
				want := -1
				if overflow {
					want = i / 2
				}
				if got := c.run(make([]byte, n*c.dstSize), src); got != want {
					t.Fatalf("%s of ±%#x at %d: bad = %d, want %d", c.name, bits, i/2, got, want)
				}
			}
		}
	}
}

func TestTransposeMatchesPlainLoop(t *testing.T) {
	for _, size := range []int{1, 2, 4, 8} {
		for _, c := range []struct{ rows, columns, dstStride, offset int }{
			{32, 16, 16 * size, 0},
			{33, 17, 17 * size, 1},
			{131, 301, 301*size + 3, 5}, // staged
			{131, 301, 1 << 16, 0},      // streamed
			{131, 301, 1 << 16, 24},     // streamed after a part of a line
			{131, 70, 1 << 16, 3},       // never aligned, unless of bytes
		} {
			down, across := Axis{c.rows, c.dstStride, size}, Axis{c.columns, size, c.rows*size + 1}
			src := noise(3, c.columns*across.Src-1)
			span := (c.rows-1)*c.dstStride + c.columns*size
			got, want := make([]byte, c.offset+span+cacheLine), make([]byte, c.offset+span+cacheLine)
			CopyPlane(got[c.offset:][:span], src, down, across, size)
			for i := range c.rows {
				for j := range c.columns {
					copy(want[c.offset+i*down.Dst+j*size:][:size], src[i*size+j*across.Src:])
				}
			}
			if !bytes.Equal(got, want) {
				t.Errorf("size %d, %+v: wrong result", size, c)
			}
		}
	}
}

func TestShortSlicesPanicBeforeAnyWrite(t *testing.T) {
	dst, src := make([]byte, 1024), noise(4, 1024)
	calls := map[string]func(){
		"short dst":       func() { CopyPlane(dst[:1023], src, Axis{16, 64, 4}, Axis{16, 4, 64}, 4) },
		"short src":       func() { CopyPlane(dst, src[:1023], Axis{16, 64, 4}, Axis{16, 4, 64}, 4) },
		"negative stride": func() { CopyPlane(dst, src, Axis{16, 64, 4}, Axis{16, 4, -64}, 4) },
		"span wraps":      func() { CopyPlane(dst, src, Axis{1, 0, 0}, Axis{5, 4, math.MaxInt/2 + 1}, 4) },
	}
	for _, c := range conversions {
		calls[c.name] = func() { c.run(dst[:32*c.dstSize-1], src[:32*c.srcSize]) }
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil || !bytes.Equal(dst, make([]byte, len(dst))) {
					t.Error("want a panic, and dst untouched")
				}
			}()
			call()
		})
	}
}

// Short of registers, avo takes those of AVX-512, and only a processor without them would notice.
func TestAssemblyKeepsToAVX2(t *testing.T) {
	text, err := os.ReadFile("vector_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`AVX512\w*|\b[XY](1[6-9]|[23]\d)\b`).Find(text); found != nil {
		t.Errorf("the generated assembly uses %s", found)
	}
}

// compare benchmarks f with the vector loops and without.
func compare(b *testing.B, name string, size int, f func()) {
	b.Helper()
	loop := func(b *testing.B) {
		b.SetBytes(int64(size))
		for b.Loop() {
			f()
		}
	}
	b.Run(name+"/vector", loop)
	portable(func() { b.Run(name+"/portable", loop) })
}

// Throughput counts the bytes written.
func BenchmarkConvert(b *testing.B) {
	const n = 16 << 10
	for _, c := range conversions {
		dst, src := make([]byte, n*c.dstSize), make([]byte, n*c.srcSize)
		for i := range src {
			src[i] = 0x3c + byte(i%7) // ordinary magnitudes in every format
		}
		compare(b, c.name, len(dst), func() { c.run(dst, src) })
	}
}

// A tile in the cache is transposed into each part of a large matrix in turn.
func BenchmarkTranspose(b *testing.B) {
	const rows, width, stride = 2048, 256, 64 << 10
	dst, src := mem.Alloc(rows*(stride+8)), noise(5, rows*width)
	clear(dst)
	for _, size := range []int{1, 2, 4, 8} {
		for _, stride := range []int{stride, stride + 8} {
			column := 0
			compare(b, fmt.Sprintf("size=%d/stride=%d", size, stride), len(src), func() {
				CopyPlane(dst[column:], src, Axis{rows, stride, size}, Axis{width / size, size, rows * size}, size)
				column = (column + width) % (stride &^ (width - 1))
			})
		}
	}
}
