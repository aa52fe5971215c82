package kernel

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// shifted returns a copy of b that starts offset bytes past an aligned address.
func shifted(b []byte, offset int) []byte {
	moved := mem.Alloc(offset + len(b))[offset:]
	copy(moved, b)
	return moved
}

func TestEveryPairAgreesWithTheOracle(t *testing.T) {
	for _, from := range numbers {
		t.Run(string(from), func(t *testing.T) {
			t.Parallel()
			elements := edges(from)
			values := make([]number, len(elements))
			for i, element := range elements {
				values[i] = meaning(element, from)
			}
			for _, to := range numbers {
				if !isLong(to) {
					checkPair(t, from, to, elements, values)
				}
			}
		})
	}
}

// checkPair converts each element alone, then the good ones in bulk, then with bad ones among them.
func checkPair(t *testing.T, from, to dtype.Type, elements [][]byte, values []number) {
	t.Helper()
	convert := Converter(from, to)
	var good, converted, refused []byte
	for i, element := range elements {
		dst := make([]byte, to.Size())
		want, ok := expect(values[i], to)
		if bad := convert(dst, element); ok != (bad == -1) || ok && !meaning(dst, to).equal(want) || to == dtype.Bool && ok && dst[0] > 1 {
			t.Fatalf("%x (%s) to %s: got %x, bad = %d; want %v, ok = %t", element, Format(element, from), to, dst, bad, want, ok)
		}
		if ok {
			good, converted = append(good, element...), append(converted, dst...)
		} else {
			refused = append(refused, element...)
		}
	}
	repeats := 1 + 2*len(block{}.bytes)/len(good)
	good, converted = bytes.Repeat(good, repeats), bytes.Repeat(converted, repeats)
	n := len(good) / from.Size()
	for offsets := range 4 {
		dst := shifted(make([]byte, len(converted)+len(refused)/from.Size()*to.Size()), offsets%2)
		if bad := convert(dst[:len(converted)], shifted(good, offsets/2)); bad != -1 || !bytes.HasPrefix(dst, converted) {
			t.Fatalf("to %s in bulk: wrong result, bad = %d", to, bad)
		}
		if refused == nil {
			continue
		}
		clear(dst)
		if bad := convert(dst, shifted(slices.Concat(good, refused), offsets/2)); bad != n || !bytes.HasPrefix(dst, converted) {
			t.Fatalf("to %s in bulk: bad = %d, want %d and all right before it", to, bad, n)
		}
	}
}

func TestConverterRefusesOtherTypes(t *testing.T) {
	for _, pair := range [][2]dtype.Type{
		{"U3", "U3"}, {dtype.QInt8, dtype.Float32}, {dtype.Float32, dtype.Bits16},
		{dtype.Float64, dtype.FloatX87}, {dtype.Binary128, dtype.Binary128},
	} {
		if Converter(pair[0], pair[1]) != nil {
			t.Errorf("there is a conversion from %s to %s", pair[0], pair[1])
		}
	}
}

func convertAll[D, S any](t *testing.T, src []S, from, to dtype.Type) []D {
	t.Helper()
	dst := make([]D, len(src))
	if bad := Converter(from, to)(mem.Bytes(dst), mem.Bytes(src)); bad >= 0 {
		t.Fatalf("%s %v does not become %s", from, src[bad], to)
	}
	return dst
}

func TestEverySixteenBitFloat(t *testing.T) {
	for half, reference := range map[dtype.Type]func(uint16) float32{
		dtype.Float16:  func(code uint16) float32 { return float16.Frombits(code).Float32() },
		dtype.BFloat16: func(code uint16) float32 { return math.Float32frombits(uint32(code) << 16) },
	} {
		codes := make([]uint16, 1<<16)
		for i := range codes {
			codes[i] = uint16(i)
		}
		wide := convertAll[float32](t, codes, half, dtype.Float32)
		for i, back := range convertAll[uint16](t, wide, dtype.Float32, half) {
			isNaN := math.IsNaN(float64(wide[i])) && math.IsNaN(float64(reference(back)))
			if math.Float32bits(wide[i]) != math.Float32bits(reference(codes[i])) || back != codes[i] && !isNaN {
				t.Fatalf("%s %#x widens to %v, and comes back as %#x", half, i, wide[i], back)
			}
		}
		checkMidpoints(t, half, wide)
	}
}

// checkMidpoints rounds the tie between each two neighbours, and the floats on either side of it.
func checkMidpoints(t *testing.T, half dtype.Type, values []float32) {
	t.Helper()
	var singles []float32
	var doubles []float64
	var want []uint16
	for i := range len(values) - 1 {
		low, high := values[i], values[i+1]
		tie := (float64(low) + float64(high)) / 2
		if math.IsNaN(tie) || math.IsInf(tie, 0) {
			continue
		}
		singles = append(singles, math.Nextafter32(float32(tie), low), float32(tie), math.Nextafter32(float32(tie), high))
		doubles = append(doubles, math.Nextafter(tie, float64(low)), tie, math.Nextafter(tie, float64(high)))
		want = append(want, uint16(i), uint16(i+i%2), uint16(i+1))
	}
	if !slices.Equal(convertAll[uint16](t, singles, dtype.Float32, half), want) {
		t.Errorf("float32 to %s rounds a midpoint wrongly", half)
	}
	if !slices.Equal(convertAll[uint16](t, doubles, dtype.Float64, half), want) {
		t.Errorf("float64 to %s rounds a midpoint wrongly", half)
	}
}

func TestFloat32ToBFloat16(t *testing.T) {
	for bits, want := range map[uint32]uint16{
		0x3f80_8000: 0x3f80, 0x3f81_8000: 0x3f82, 0x7f7f_ffff: 0x7f80, 0xff80_0001: 0xffc0, 0x7fff_ffff: 0x7fff,
	} {
		if got := Float32ToBFloat16(math.Float32frombits(bits)); got != want {
			t.Errorf("%#x gives %#x, want %#x", bits, got, want)
		}
	}
}

func TestMinifloatsAgreeWithPyTorch(t *testing.T) {
	text, err := os.ReadFile("testdata/minifloats.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		mini := dtype.Type(fields[0])
		var words []uint32
		for _, field := range fields[2:] {
			word, err := strconv.ParseUint(field, 16, 32)
			if err != nil {
				t.Fatal(err)
			}
			words = append(words, uint32(word))
		}
		if fields[1] == "encode" {
			for pair := range slices.Chunk(words, 2) {
				if got := convertAll[byte](t, pair[:1], dtype.Float32, mini)[0]; uint32(got) != pair[1] {
					t.Errorf("float32 %#x becomes %s %#x, want %#x", pair[0], mini, got, pair[1])
				}
			}
			continue
		}
		for code, got := range convertAll[uint32](t, slices.Concat(edges(mini)[:len(words)]...), mini, dtype.Float32) {
			if want := words[code]; got != want && min(got&^sign32, want&^sign32) <= infinity32 {
				t.Errorf("%s %#x becomes float32 %#x, want %#x", mini, code, got, want)
			}
		}
	}
}

// Throughput counts the bytes written.
func BenchmarkConvert(b *testing.B) {
	const n = 16 << 10
	for _, pair := range [][2]dtype.Type{
		{dtype.Int64, dtype.Int32}, {dtype.Int32, dtype.Int64}, {dtype.Uint8, dtype.Float32}, {dtype.Int64, dtype.Float32},
		{dtype.Float32, dtype.Float64}, {dtype.Float64, dtype.Int64}, {dtype.BFloat16, dtype.Float16},
		{dtype.Float64, dtype.Float16}, {dtype.Float32, dtype.Float8E4M3FN}, {dtype.Bool, dtype.Bool},
	} {
		from, to := pair[0], pair[1]
		dst, src := mem.Alloc(n*to.Size()), mem.Alloc(n*from.Size())
		Converter(dtype.Uint8, from)(src, bytes.Repeat([]byte{1}, n))
		b.Run(string(from+"-"+to), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(dst)))
			for b.Loop() {
				Converter(from, to)(dst, src)
			}
		})
	}
}
