package dequant

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

func floats(values []float32, shape ...int) *tensor.Tensor {
	return check.Must(tensor.New(values, shape...))
}

// pack stores fields as n says, one bit at a time.
func pack(n Numbers, fields []int, rows, columns int) Numbers {
	at := func(r, c int) int { return fields[r*columns+c] }
	streams, length := rows, columns
	if n.Transposed != n.Down {
		streams, length = columns, rows
		at = func(c, r int) int { return fields[r*columns+c] }
	}
	starts := make([]int, length)
	for i, bit := 0, 0; i < length; i++ {
		if n.Order == WholeWords && bit%32+n.Bits > 32 {
			bit += 32 - bit%32
		}
		starts[i] = map[Order]int{
			HighFirst:   i/2*8 + 4 - i%2*4,
			Interleaved: i/8*32 + 4*slices.Index([]int{0, 2, 4, 6, 1, 3, 5, 7}, i%8),
		}[n.Order]
		if n.Order == LowFirst || n.Order == WholeWords {
			starts[i] = bit
		}
		bit += n.Bits
	}
	width := (slices.Max(starts) + n.Bits + 31) / 32
	words := make([]uint32, streams*width)
	for s := range streams {
		for i, start := range starts {
			for b := range n.Bits {
				words[s*width+(start+b)/32] |= uint32(at(s, i)>>b&1) << ((start + b) % 32)
			}
		}
	}
	n.Tensor = check.Must(tensor.New(words, streams, width))
	if n.Down {
		n.Tensor = stored(check.Must(n.Tensor.Permute(1, 0)))
	}
	return n
}

// stored returns a row-major copy.
func stored(t *tensor.Tensor) *tensor.Tensor {
	return check.Must(tensor.FromBytes(t.DType(), check.Must(tensor.Bytes(t)), t.Shape()...))
}

// layout is a kind of weight.
type layout struct {
	codes, zeros    Numbers
	group           int
	biases, shuffle bool
}

var (
	gptq = layout{codes: Numbers{Bits: 4, Transposed: true, Down: true}, zeros: Numbers{Bits: 4, Transposed: true, Offset: 1}, group: 32}
	awq  = layout{codes: Numbers{Bits: 4, Transposed: true, Order: Interleaved}, zeros: Numbers{Bits: 4, Transposed: true, Order: Interleaved}, group: 32}
	mlx  = layout{codes: Numbers{Bits: 4}, biases: true, group: 32}
)

// random returns a weight, and the values that it stands for.
func (l layout) random(rows, columns int) (Weight, []float32) {
	rng := rand.New(rand.NewPCG(uint64(rows), uint64(columns)))
	groups := (columns + l.group - 1) / l.group
	fields, zeros := make([]int, rows*columns), make([]int, rows*groups)
	scales, biases := make([]float32, rows*groups), make([]float32, rows*groups)
	for i := range scales {
		zeros[i], scales[i], biases[i] = rng.IntN(1<<l.zeros.Bits), rng.Float32()-0.5, rng.Float32()
	}
	index := make([]int32, columns)
	for i := range index {
		index[i] = int32(i / l.group)
	}
	w := Weight{Shape: []int{rows, columns}, GroupRows: 1, GroupColumns: l.group}
	if l.shuffle {
		rng.Shuffle(columns, func(i, j int) { index[i], index[j] = index[j], index[i] })
		w.GroupIndex = Numbers{Name: "g_idx", Tensor: check.Must(tensor.New(index, columns))}
	}
	want := make([]float32, len(fields))
	for i := range fields {
		g := i/columns*groups + int(index[i%columns])
		fields[i] = rng.IntN(1 << l.codes.Bits)
		want[i] = float32(fields[i]+l.codes.Offset-zeros[g]-l.zeros.Offset) * scales[g]
		if l.biases {
			want[i] = float32(want[i]) + biases[g]
		}
	}
	w.Codes = pack(l.codes, fields, rows, columns)
	w.Scales = Numbers{Name: "scales", Tensor: floats(scales, rows, groups), Transposed: l.codes.Transposed}
	if l.codes.Transposed {
		w.Scales.Tensor = stored(check.Must(w.Scales.Tensor.Permute(1, 0)))
	}
	if l.zeros.Bits > 0 {
		w.Zeros = pack(l.zeros, zeros, rows, groups)
	}
	if l.biases {
		w.Biases.Tensor = floats(biases, rows, groups)
	}
	return w, want
}

func sameBits(t *testing.T, got *tensor.Tensor, want []float32) {
	t.Helper()
	values, err := tensor.Values[float32](got)
	check.OK(t, err)
	check.Equal(t, len(values), len(want))
	for i, v := range values {
		if math.Float32bits(v) != math.Float32bits(want[i]) {
			t.Fatalf("element %d of %v is %v, want %v", i, got, v, want[i])
		}
	}
}

// sameViews compares the weight, and views of it.
func sameViews(t *testing.T, w Weight, values []float32) {
	t.Helper()
	got, want := check.Must(New(w)), floats(values, w.Shape...)
	rows, columns := w.Shape[0], w.Shape[1]
	for _, view := range []func(*tensor.Tensor) (*tensor.Tensor, error){
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t, nil },
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Slice(0, rows/3, rows-rows/5) },
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Slice(1, columns/3, columns/2) },
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Step(0, 11) },
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Permute(1, 0) },
		func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Take(0, []int{rows - 1, 0, rows / 2}) },
	} {
		sameBits(t, check.Must(view(got)), check.Must(tensor.Values[float32](check.Must(view(want)))))
	}
	var streamed bytes.Buffer
	check.Must(got.WriteTo(&streamed))
	sameBits(t, check.Must(tensor.FromBytes(tensor.Float32, streamed.Bytes(), w.Shape...)), values)
}

func TestEveryLayoutOnOddShapes(t *testing.T) {
	layouts := []layout{gptq, awq, mlx, {codes: Numbers{Bits: 4, Order: HighFirst}, group: 5}}
	for _, bits := range []int{1, 2, 3, 4, 5, 8} {
		layouts = append(layouts,
			layout{codes: Numbers{Bits: bits}, biases: true, group: 12},
			layout{codes: Numbers{Bits: bits, Order: WholeWords, Offset: -2}, zeros: Numbers{Bits: bits, Order: WholeWords, Down: true, Offset: -2}, group: 16},
			layout{codes: Numbers{Bits: bits, Transposed: true, Down: true}, zeros: Numbers{Bits: bits, Transposed: true}, group: 7})
	}
	for i, l := range layouts {
		for _, shape := range [][2]int{{1, 1}, {8, 8}, {13, 67}, {24, 72}, {43, 64}} {
			for _, l.shuffle = range []bool{false, true} {
				t.Run(fmt.Sprint(i, shape, l.shuffle), func(t *testing.T) {
					w, want := l.random(shape[0], shape[1])
					sameViews(t, w, want)
				})
			}
		}
	}
}

func TestBlocksOfAStackHaveShortEdges(t *testing.T) {
	codes := check.Must(tensor.New(slices.Repeat([]int8{2}, 18), 2, 3, 3))
	w := Weight{Shape: []int{2, 3, 3}, Codes: Numbers{Tensor: codes}, GroupRows: 2, GroupColumns: 2}
	w.Scales.Tensor = floats([]float32{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2)
	w.Divisor.Tensor = floats([]float32{4})
	w.Factor = new(float32(2))
	sameBits(t, check.Must(New(w)), []float32{1, 1, 2, 1, 1, 2, 3, 3, 4, 5, 5, 6, 5, 5, 6, 7, 7, 8})
}

func TestFlatGroupsCrossRowsAndKeepTheSignOfZero(t *testing.T) {
	table := make([]float32, 16)
	table[1], table[2], table[15] = 1, 2, minusZero
	w := Weight{Shape: []int{3, 3}, Flat: true, GroupColumns: 4, Scales: Numbers{Tensor: floats([]float32{1, 10, 100}, 3)}}
	w.Codes = Numbers{Bits: 4, Order: HighFirst, Table: floats(table, 16), Tensor: check.Must(tensor.New([]uint8{0x12, 0xf0, 0x21, 0x1f, 0x20}, 5, 1))}
	sameViews(t, w, []float32{1, 2, minusZero, 0, 20, 10, 10, minusZero, 200})
	w.Addend = new(float32(0.5))
	sameViews(t, w, []float32{1.5, 2.5, 0.5, 0.5, 20.5, 10.5, 10.5, 0.5, 200.5})
}

func TestEmptyWeights(t *testing.T) {
	for _, shape := range [][]int{{0, 8}, {8, 0}} {
		w := Weight{Shape: shape, Codes: Numbers{Tensor: floats(nil, shape...)}, Scales: Numbers{Tensor: floats(nil, min(shape[0], 1), min(shape[1], 1))}}
		sameBits(t, check.Must(New(w)), nil)
	}
}

func TestPartsAreChecked(t *testing.T) {
	for text, spoil := range map[string]func(*Weight){
		"scales has the shape [2 16], but its weight needs [4 16]": func(w *Weight) { w.GroupColumns = 16 },
		"qweight has the shape [8 16], but its weight needs [8 8]": func(w *Weight) { w.Shape[0] = 8 },
		"qweight has codes of 9 bits":                              func(w *Weight) { w.Codes.Bits = 9 },
		"needs words of 32 bits":                                   func(w *Weight) { w.Codes.Tensor = check.Must(w.Codes.Tensor.Convert(tensor.Uint8)) },
		"the table of qweight has the shape [1]":                   func(w *Weight) { w.Codes.Table = floats([]float32{1}, 1) },
		"which is no matrix":                                       func(w *Weight) { w.Shape = []int{16} },
	} {
		w, _ := gptq.random(16, 64)
		w.Codes.Name = "qweight"
		spoil(&w)
		_, err := New(w)
		check.Contains(t, fmt.Sprint(err), text)
	}
}

func TestGroupIndexIsCheckedWhenRead(t *testing.T) {
	w, want := gptq.random(16, 64)
	for _, bad := range []int32{2, -1} {
		index := make([]int32, 64)
		index[9] = bad
		w.GroupIndex = Numbers{Name: "g_idx", Tensor: check.Must(tensor.New(index, 64))}
		_, err := tensor.Values[float32](check.Must(New(w)))
		check.Fails(t, err, fault.ErrDamaged, fmt.Sprint("g_idx puts column 9 in group ", bad))
	}
	w.MayBeUnindexed = true
	sameBits(t, check.Must(New(w)), want)
}

// inFile moves w's parts into one file, which open makes of their bytes.
func inFile(w Weight, open func([]byte) io.ReaderAt, opts ...func(*options.Options)) Weight {
	parts := slices.DeleteFunc([]*Numbers{&w.Codes, &w.Scales, &w.Zeros, &w.Biases, &w.GroupIndex}, func(n *Numbers) bool { return n.Tensor == nil })
	var data []byte
	var offsets []int64
	for _, n := range parts {
		offsets = append(offsets, int64(len(data)))
		data = append(data, check.Must(tensor.Bytes(n.Tensor))...)
	}
	file := storage.NewFile("model", open(data), int64(len(data)), scope.New(opts))
	for i, n := range parts {
		l := array.Layout{DType: dtype.Type(n.Tensor.DType()), Order: dtype.LittleEndian, Shape: n.Tensor.Shape()}
		n.Tensor = (*tensor.Tensor)(check.Must(array.At(file, offsets[i], l)))
	}
	return w
}

func TestLargeWeightsInFiles(t *testing.T) {
	const rows, columns = 2072, 1056 // several tiles and slabs, none of a round size
	for name, l := range map[string]layout{"gptq": gptq, "awq": awq, "mlx": mlx} {
		t.Run(name, func(t *testing.T) {
			l.shuffle = name == "gptq"
			w, want := l.random(rows, columns)
			local := func(data []byte) io.ReaderAt { return bytes.NewReader(data) }
			sameViews(t, inFile(w, local), want)
			tight := func(o *options.Options) { o.Limits.Memory = 4*rows*columns + 300<<10 } // which needs many panels
			sameBits(t, check.Must(New(inFile(w, local, tight))), want)

			var counter *check.CountingReader
			remote := func(data []byte) io.ReaderAt {
				counter = &check.CountingReader{ReaderAt: bytes.NewReader(data)}
				return counter
			}
			sameViews(t, inFile(w, remote), want)
			sameBits(t, check.Must(New(inFile(w, remote))), want)
			whole := counter.Bytes()
			check.AtMost(t, counter.Reads(), 6)
			check.AtMost(t, whole, rows*columns*4/5)

			noGaps := func(o *options.Options) { o.MaxGap = 0 }
			sameBits(t, check.Must(check.Must(New(inFile(w, remote, noGaps))).Slice(0, 800, 816)), want[800*columns:816*columns])
			check.AtMost(t, counter.Bytes(), whole/25) // packed zeros are read whole
		})
	}
}
