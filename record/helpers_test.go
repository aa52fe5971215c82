package record_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const fixtures = "../testdata/record/"

type linear struct {
	Weight [][]float32
	Bias   []float32 `tensor:"bias,optional"`
}

type weight struct{ Weight []float32 }

// dict takes keys and values in turn.
func dict(pairs ...any) *nested.Dict {
	d := new(nested.Dict)
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

var list = nested.NewList

func vector(values ...float32) *tensor.Tensor { return check.Must(tensor.New(values)) }

// ramp holds 0, 1, 2, ...
func ramp(shape ...int) *tensor.Tensor {
	count := 1
	for _, dim := range shape {
		count *= dim
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(i)
	}
	return check.Must(tensor.New(values, shape...))
}

func floats(t *tensor.Tensor) []float32 { return check.Must(tensor.Values[float32](t)) }

func decoded[T any](t *testing.T, tree any, opts ...record.Option) (v T) {
	t.Helper()
	check.OK(t, record.Decode(tree, &v, opts...))
	return v
}

func loaded[T any](t *testing.T, path string, opts ...record.Option) (v T) {
	t.Helper()
	check.OK(t, record.Load(path, &v, opts...))
	return v
}

func failure[T any](tree any, opts ...record.Option) error {
	return record.Decode(tree, new(T), opts...)
}

func reportOf(t *testing.T, err error) record.Report {
	t.Helper()
	e, ok := errors.AsType[*record.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *record.Error", err)
	}
	return e.Report
}

func saved(t testing.TB, name string, tree any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, registry.Save(path, tree, codec.NoSync()))
	return path
}

func written(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// bytesRead returns an option that counts the bytes of tensor data that are read.
func bytesRead() (record.Option, *atomic.Int64) {
	var most atomic.Int64
	return record.With(codec.Progress(func(done, _ int64) { most.Store(done) })), &most
}

func corrupt(t *testing.T, path string, inside *tensor.Tensor) {
	t.Helper()
	data := check.Must(os.ReadFile(path))
	data[bytes.Index(data, check.Must(tensor.Bytes(inside)))+5] ^= 1
	check.OK(t, os.WriteFile(path, data, 0o600))
}
