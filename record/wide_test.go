package record_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// table returns records with the fields f0, f1, ..., which hold 0, 1, ... row by row.
func table(rows, columns int) *tensor.Tensor {
	fields := make([]dtype.Field, columns)
	for i := range fields {
		fields[i] = dtype.Field{Name: fmt.Sprint("f", i), Type: dtype.Float32, Offset: 4 * i}
	}
	t := check.Must(dtype.RecordOf(4*columns, fields))
	return check.Must(tensor.FromBytes(tensor.DType(t), check.Must(tensor.Bytes(ramp(rows, columns))), rows))
}

// checkLinear bounds the memory that f allocates for each of count items. Quadratic work allocates far more.
func checkLinear(t *testing.T, count int, f func()) {
	t.Helper()
	const most = 16 << 10
	if got := allocatedBy(f) / count; got > most {
		t.Errorf("it allocates %d bytes for each item, want at most %d", got, most)
	}
}

func TestWideRecord(t *testing.T) {
	const columns = 2000
	path := saved(t, "wide.npy", table(2, columns))
	checkLinear(t, columns, func() {
		check.Equal(t, loaded[[]struct{ F7 float32 }](t, path)[1].F7, columns+7)
	})
	checkLinear(t, columns, func() {
		check.Equal(t, loaded[map[string][]float64](t, path)["f1999"], []float64{1999, 3999})
	})
}

// bytesReadSoFar returns Linux's count for this process.
func bytesReadSoFar(t *testing.T) (count int64) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not count reads:", err)
	}
	check.Must(fmt.Sscanf(string(text), "rchar: %d", &count))
	return count
}

func TestManyColumnsAreReadOnce(t *testing.T) {
	const rows, columns = 500, 200
	path := saved(t, "wide.npy", table(rows, columns))
	size := check.Must(os.Stat(path)).Size()
	before := bytesReadSoFar(t)
	check.Equal(t, loaded[map[string][]float32](t, path)["f5"][rows-1], (rows-1)*columns+5)
	if got := bytesReadSoFar(t) - before; got > 4*size {
		t.Errorf("it reads %d bytes of a file of %d", got, size)
	}
}

func TestManyColumnsWithNoRoomForACopy(t *testing.T) {
	const rows, columns = 8192, 64
	path := saved(t, "wide.npy", table(rows, columns))
	size := check.Must(os.Stat(path)).Size()
	m := loaded[map[string][]float32](t, path, record.With(codec.WithLimits(codec.Limits{Memory: size * 3 / 2})))
	check.Equal(t, m["f5"][rows-1], (rows-1)*columns+5)
}

func TestUnstackOfALongStack(t *testing.T) {
	const count = 2000
	tree := dict()
	for i := range count {
		tree.Set(fmt.Sprint("e.", i), vector(float32(i)))
	}
	checkLinear(t, count, func() {
		m := decoded[struct{ X [][]float32 }](t, tree, record.Stack("w", "e.*"), record.Unstack("w", "x.*"))
		check.Equal(t, m.X[count-1], []float32{count - 1})
	})
}

func TestLongLoopsHonourTheContext(t *testing.T) {
	const count = 5000
	tree := dict()
	for i := range count {
		tree.Set(fmt.Sprint("k", i), vector(1))
	}
	for name, run := range map[string]func(ctx record.Option, step func()) error{
		"tensors": func(ctx record.Option, step func()) error {
			return failure[map[string]weight](tree, ctx, record.Converter(func(*tensor.Tensor, *weight) error { step(); return nil }))
		},
		"elements": func(ctx record.Option, step func()) error {
			return failure[[]half](ramp(count), ctx, record.Converter(func(float64, *half) error { step(); return nil }))
		},
		"save": func(ctx record.Option, step func()) error {
			adapter := registry.Adapter("", func(weight) (any, error) { step(); return 1, nil })
			_, err := record.Encode(make([]weight, count), ctx, record.With(adapter))
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		steps := 0
		err := run(record.With(codec.Context(ctx)), func() {
			steps++
			cancel()
		})
		check.Fails(t, err, context.Canceled)
		if steps > count/2 {
			t.Errorf("%s: it took %d steps after the context ended", name, steps)
		}
	}
}
