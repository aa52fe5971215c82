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
	check.OK(t, w.Add("w", []float32{1}))
	check.OK(t, w.Close())
	check.Equal(t, nested.Repr(check.Must(npz.Load(path))), "{'w': float32[1]}")
}
