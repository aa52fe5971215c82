package crosscheck

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestNumPyReadsOurVectors(t *testing.T) {
	noise := func(d tensor.DType, shape ...int) *tensor.Tensor {
		size := d.Size()
		for _, dim := range shape {
			size *= dim
		}
		data := make([]byte, size)
		check.Must(rand.NewChaCha8([32]byte{byte(size)}).Read(data))
		return check.Must(tensor.FromBytes(d, data, shape...))
	}
	folder := t.TempDir()
	want := map[string][]*tensor.Tensor{}
	for name, d := range map[string]tensor.DType{
		"x.fvecs": tensor.Float32, "x.ivecs": tensor.Int32, "x.bvecs": tensor.Uint8,
		"x.fbin": tensor.Float32, "x.ibin": tensor.Int32, "x.u8bin": tensor.Uint8, "x.i8bin": tensor.Int8,
		"x-idx2-ubyte.gz": tensor.Uint8,
	} {
		path := filepath.Join(folder, name)
		want[path] = []*tensor.Tensor{noise(d, 25_000, 97)}
		check.OK(t, registry.Save(path, want[path][0]))
	}
	for rank, d := range []tensor.DType{tensor.Uint8, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Float32, tensor.Float64} {
		path := filepath.Join(folder, string(d))
		want[path] = []*tensor.Tensor{noise(d, []int{2, 3, 4, 5, 6}[:rank]...)}
		check.OK(t, registry.Save(path, want[path][0], codec.Format("idx")))
	}
	truth := filepath.Join(folder, "truth.ibin")
	want[truth] = []*tensor.Tensor{noise(tensor.Int32, 7, 5), noise(tensor.Float32, 7, 5)}
	check.OK(t, registry.Save(truth, map[string]any{"ids": want[truth][0], "distances": want[truth][1]}))

	check.Must(python.Run(t.Context(), "vectors.py", slices.Collect(maps.Keys(want))...))

	for path, tensors := range want {
		f := check.Must(registry.Open(path + ".npz"))
		for i, w := range tensors {
			got := check.Must(f.Tensor(fmt.Sprint("arr_", i)))
			check.Equal(t, got.String(), w.String())
			check.Equal(t, check.Must(tensor.Bytes(got)), check.Must(tensor.Bytes(w)))
		}
		check.OK(t, f.Close())
	}
}
