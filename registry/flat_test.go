package registry_test

import (
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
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
