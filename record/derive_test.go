package record_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const (
	derivedLayers = 48
	derivedLength = 1 << 19 // 2 MiB a layer
)

// seeds has one number for each layer, from which a Derive makes a large weight.
func seeds() *nested.Dict {
	tree := new(nested.Dict)
	for i := range derivedLayers {
		tree.Set(fmt.Sprint(i, ".seed"), vector(float32(i)))
	}
	return tree
}

func repeatInMemory(from ...*tensor.Tensor) (*tensor.Tensor, error) {
	return tensor.New(slices.Repeat(floats(from[0]), derivedLength))
}

func repeatLazily(from ...*tensor.Tensor) (*tensor.Tensor, error) {
	seed := floats(from[0])[0]
	return tensor.Compute([]int{derivedLength}, 1, func(*tensor.Pass) (tensor.Fill[float32], error) {
		return func(dst []float32, _ int64) error {
			for i := range dst {
				dst[i] = seed
			}
			return nil
		}, nil
	})
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestASaveDoesNotHoldAllDerivedTensors(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("there may be no folder for temporary files")
	}
	for name, repeat := range map[string]func(...*tensor.Tensor) (*tensor.Tensor, error){"in memory": repeatInMemory, "computed": repeatLazily} {
		t.Run(name, func(t *testing.T) {
			before, calls, held := liveBytes(), 0, int64(0)
			rule := record.Derive("weight", func(from ...*tensor.Tensor) (*tensor.Tensor, error) {
				if calls++; calls == derivedLayers {
					held = liveBytes() - before
				}
				return repeat(from...)
			}, "seed")
			path := filepath.Join(t.TempDir(), "m.safetensors")
			check.OK(t, record.Save(path, seeds(), rule))
			check.Equal(t, calls, derivedLayers)
			check.AtMost(t, held, 24<<20) // of 96 MiB

			f := check.Must(registry.Open(path))
			defer f.Close()
			for _, i := range []int{0, 20, derivedLayers - 1} {
				check.Equal(t, floats(check.Must(f.Tensor(fmt.Sprint(i, ".weight")))), slices.Repeat([]float32{float32(i)}, derivedLength))
			}
		})
	}
}

func TestSelectedResultsStillActAsMemory(t *testing.T) {
	var file bytes.Buffer
	check.OK(t, registry.Write(&file, seeds(), codec.Format("safetensors")))
	for _, temporary := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		t.Setenv("TMPDIR", temporary)
		f := check.Must(registry.OpenReaderAt(bytes.NewReader(file.Bytes()), int64(file.Len())))
		tree := check.Must(record.Select(f, record.Derive("weight", repeatInMemory, "seed")))
		check.OK(t, f.Close())
		check.Equal(t, check.Must(filepath.Glob(filepath.Join(temporary, "*"))), nil)

		last := check.Must(nested.Find(tree, "47.weight")).(*tensor.Tensor)
		check.Equal(t, floats(last)[:2], []float32{47, 47})
		check.Must(tensor.View[float32](last))[0] = -1
		check.Equal(t, floats(last)[:2], []float32{-1, 47})
	}
}
