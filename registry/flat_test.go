package registry_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestEmptyContainersHaveNoKeyInAFileOfTensors(t *testing.T) {
	keras := check.Must(registry.Load("../testdata/hdf5/model.keras"))
	plain := map[string]any{"w": []float32{1}, "dict": map[string]any{}, "lists": []any{[]any{}, nested.Tuple{}}}
	for _, name := range []string{"a.safetensors", "a.gguf", "a.safetensors.index.json"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, plain))
		check.Equal(t, nested.Repr(check.Must(registry.Load(path))), "{'w': float32[1]}")
		check.OK(t, registry.Save(path, keras))
		check.Equal(t, check.Must(registry.Load(path)).(*nested.Dict).Len(), 4)
		check.Fails(t, registry.Save(path, map[string]any{"o": new(nested.Object)}), codec.ErrType, `"o"`)
	}
}

func TestTensorsOnlyNeedsATensor(t *testing.T) {
	config := map[string]any{"name": "a", "inner": map[string]any{"note": "b"}}
	for _, name := range []string{"a.safetensors", "a.gguf", "a.npz", "a.npy", "a.pt", "a.mat", "a.json", "a.safetensors.index.json"} {
		path := filepath.Join(t.TempDir(), name)
		check.Fails(t, registry.Save(path, config, codec.TensorsOnly()), codec.ErrType, name, "no tensor")
		check.Fails(t, record.Save(path, config, record.With(codec.TensorsOnly())), codec.ErrType, name, "no tensor")
		_, err := os.Stat(path)
		check.Fails(t, err, fs.ErrNotExist)
	}
}

func TestTensorsOnlyNeedsATensorInAWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npz")
	w := check.Must(npz.Create(path, codec.TensorsOnly()))
	check.OK(t, w.Add("name", "a"))
	check.Fails(t, w.Close(), codec.ErrType, "a.npz", "no tensor")

	w = check.Must(npz.Create(path, codec.TensorsOnly()))
	check.OK(t, w.Add("name", "a"))
	check.OK(t, w.Add("w", []uint8{1}))
	check.OK(t, w.Close())
	check.Equal(t, nested.Repr(check.Must(npz.Load(path))), "{'w': uint8[1]}")
}

func TestTensorsOnlyKeepsSlicesOfUint8(t *testing.T) {
	value := map[string]any{"mask": []uint8{1, 0}, "ragged": [][]uint8{{1}, {2, 3}}, "note": "dropped"}
	for _, name := range []string{"x.safetensors", "x.npz", "x.h5", "x.pt", "x.zarr"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, value, codec.TensorsOnly()))
		tree := check.Must(registry.Load(path))
		for key, want := range map[string][]uint8{"mask": {1, 0}, "ragged.1": {2, 3}} {
			check.Equal(t, check.Must(tensor.Values[uint8](check.Must(nested.Find(tree, key)).(*tensor.Tensor))), want)
		}
	}
}

func TestBytesAreAVectorInFormatsOfArrays(t *testing.T) {
	for _, name := range []string{"x.safetensors", "x.npz", "x.h5", "x.zarr"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, map[string]any{"mask": []byte{1, 0}}))
		check.Equal(t, nested.Repr(check.Must(registry.Load(path))), "{'mask': uint8[2]}")
	}
}

func TestOnlyGGUFIsCastToBlocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.safetensors")
	err := registry.Save(path, map[string]any{"w": [2][32]float32{}}, codec.CastFloats(tensor.Q8_0), codec.Densify())
	check.Fails(t, err, codec.ErrType, "only for GGUF")
}
