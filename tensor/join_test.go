package tensor_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// countingFrom holds first, first+1, ...
func countingFrom(first int, shape ...int) *tensor.Tensor {
	count := 1
	for _, dim := range shape {
		count *= dim
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(first + i)
	}
	return check.Must(tensor.New(values, shape...))
}

func float32s(t *tensor.Tensor) []float32 { return check.Must(tensor.Values[float32](t)) }

// inFile returns t as a lazy tensor of a file, and what counts the reads of that.
func inFile(tb testing.TB, t *tensor.Tensor, opts ...codec.Option) (*tensor.Tensor, *check.CountingReader) {
	var file bytes.Buffer
	check.OK(tb, registry.Write(&file, map[string]any{"t": t}, opts...))
	r := &check.CountingReader{ReaderAt: bytes.NewReader(file.Bytes())}
	f := check.Must(registry.OpenReaderAt(r, int64(file.Len())))
	tb.Cleanup(func() { f.Close() })
	return check.Must(f.Tensor("t")), r
}

func TestConcatAndStack(t *testing.T) {
	a, b := countingFrom(0, 2, 2), countingFrom(10, 2, 2)
	check.Equal(t, float32s(check.Must(tensor.Concat(0, a, countingFrom(0, 0, 2), b))), []float32{0, 1, 2, 3, 10, 11, 12, 13})
	wide := check.Must(tensor.Concat(1, a, check.Must(b.Permute(1, 0))))
	check.Equal(t, float32s(wide), []float32{0, 1, 10, 12, 2, 3, 11, 13})
	check.Equal(t, float32s(check.Must(wide.Slice(1, 1, 3))), []float32{1, 10, 3, 11})
	last := check.Must(tensor.Stack(2, a, b))
	check.Equal(t, last.Shape(), []int{2, 2, 2})
	check.Equal(t, float32s(last), []float32{0, 10, 1, 11, 2, 12, 3, 13})
	check.Equal(t, check.Must(tensor.Values[int](check.Must(tensor.Stack(0, tensor.Scalar(4), tensor.Scalar(5))))), []int{4, 5})
	words := check.Must(tensor.FromStrings([]string{"ab", "cd"}))
	both := check.Must(check.Must(tensor.Concat(0, words, words)).Take(0, []int{3, 0}))
	check.Equal(t, check.Must(tensor.Strings(both)), []string{"cd", "ab"})

	failure := func(_ *tensor.Tensor, err error) error { return err }
	check.Fails(t, failure(tensor.Concat(0)), codec.ErrShape, "no tensor")
	check.Fails(t, failure(tensor.Concat(2, a, b)), codec.ErrShape, "no axis 2")
	check.Fails(t, failure(tensor.Concat(0, a, wide)), codec.ErrShape, "[2 2] and [2 4]")
	check.Fails(t, failure(tensor.Stack(1, a, wide)), codec.ErrShape, "[2 2] and [2 4]")
	check.Fails(t, failure(tensor.Concat(0, a, check.Must(b.Convert(tensor.Float16)))), codec.ErrType, "float32 and float16")
	check.Fails(t, failure(tensor.Concat(0, a, nil)), codec.ErrType, "nil")
	check.Fails(t, failure(a.Take(0, []int{2})), codec.ErrShape, "index 2")
	check.Fails(t, failure(a.Take(2, nil)), codec.ErrShape, "no axis 2")
}

// Take must equal a Concat of slices, along each axis and from each kind of storage.
func TestTake(t *testing.T) {
	memory := countingFrom(0, 4, 5, 64)
	summed, _ := inFile(t, memory, codec.Format("pth"))
	deflated, _ := inFile(t, memory, codec.Format("npz"), codec.Compress())
	blocks, _ := inFile(t, check.Must(memory.Convert(tensor.Q8_0)), codec.Format("gguf"))
	for _, from := range []*tensor.Tensor{
		memory, summed, deflated, blocks, check.Must(summed.Permute(2, 0, 1)),
		check.Must(tensor.Concat(1, summed, deflated)), check.Must(tensor.Concat(0, blocks, blocks)),
	} {
		for axis := range 3 {
			indexes := []int{3, 0, 1, 1, 3}
			var rows []*tensor.Tensor
			for _, i := range indexes {
				rows = append(rows, check.Must(from.Slice(axis, i, i+1)))
			}
			got, want := check.Must(from.Take(axis, indexes)), check.Must(tensor.Concat(axis, rows...))
			clear(indexes)
			check.Equal(t, got.String(), want.String())
			check.Equal(t, float32s(got), float32s(want))
			check.Equal(t, float32s(check.Must(got.Slice(2, 1, 3))), float32s(check.Must(want.Slice(2, 1, 3))))
			if axis < 2 {
				check.Equal(t, check.Must(tensor.Bytes(got)), check.Must(tensor.Bytes(want)))
			}
			check.Equal(t, len(float32s(check.Must(from.Take(axis, nil)))), 0)
		}
	}
}

func TestTakeThatRepeatsIsNoBadChecksum(t *testing.T) {
	const width = 1 << 17 // too long for rows to share a read
	piece, _ := inFile(t, countingFrom(0, 2, width), codec.Format("pth"))
	twice := check.Must(check.Must(tensor.Concat(0, piece, piece)).Take(0, []int{0, 0}))
	check.Equal(t, float32s(twice)[width+1], 1)
}

func TestTakeReadsOnlyItsRows(t *testing.T) {
	const rows, width = 50_000, 8
	table, r := inFile(t, countingFrom(0, rows, width), codec.Format("safetensors"))
	indexes := make([]int, 100_000)
	for i := range indexes {
		indexes[i] = rand.N(rows)
	}
	copy(indexes[500:], []int{29_000, 17_000, 24_000})
	taken := check.Must(table.Take(0, indexes))
	before := r.Bytes()
	float32s(check.Must(taken.Slice(0, 500, 503)))
	check.Equal(t, r.Bytes()-before, 3*width*4)
	i := 0
	for row := range slices.Chunk(float32s(taken), width) {
		if row[1] != float32(indexes[i]*width+1) {
			t.Fatalf("row %d is %v", i, row)
		}
		i++
	}
}

func BenchmarkTake(b *testing.B) {
	table, _ := inFile(b, countingFrom(0, 200_000, 64), codec.Format("safetensors"))
	indexes := rand.Perm(200_000)[:100_000]
	for b.Loop() {
		float32s(check.Must(table.Take(0, indexes)))
	}
}

func TestConcatOfAReshapedViewOfAConcat(t *testing.T) {
	a := check.Must(tensor.New([]int32{0, 1, 2, 3}, 2, 2))
	flat := check.Must(check.Must(check.Must(tensor.Concat(0, a, a)).Permute(1, 0)).Reshape(-1))
	got := check.Must(tensor.Values[int32](check.Must(tensor.Concat(0, flat, flat))))
	check.Equal(t, got, []int32{0, 2, 0, 2, 1, 3, 1, 3, 0, 2, 0, 2, 1, 3, 1, 3})
}
