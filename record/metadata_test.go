package record_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
)

func TestFromMetadata(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.gguf")
	check.OK(t, registry.Save(path, dict("weight", ramp(2)), codec.NoSync(), codec.WithMetadata(dict(
		"llama.block_count", uint32(2), "scores", []float32{1, 2}, "types", []int32{3}))))
	type config struct {
		Llama  struct{ BlockCount int }
		Scores []float32
	}
	c := loaded[config](t, path, record.FromMetadata())
	check.Equal(t, c.Llama.BlockCount, 2)
	check.Equal(t, c.Scores, []float32{1, 2})
	tree := check.Must(registry.Load(path))
	check.Equal(t, decoded[map[string]int](t, tree, record.FromMetadata(), record.TopLevelKey("llama")), map[string]int{"block_count": 2})
	check.Fails(t, failure[weight](tree, record.FromMetadata()), codec.ErrNotFound, "weight")
}

func TestAFoldersConfigNeedsNoWeights(t *testing.T) {
	type config struct{ N int }
	for _, name := range []string{"config.json", "adapter_config.json"} {
		folder := t.TempDir()
		check.OK(t, registry.Save(filepath.Join(folder, name), dict("n", 4)))
		check.Equal(t, loaded[config](t, folder, record.FromMetadata()).N, 4)
		check.Fails(t, record.Load(folder, new(weight)), codec.ErrUnknownFormat)
	}
	check.Fails(t, record.Load(t.TempDir(), new(config), record.FromMetadata()), codec.ErrUnknownFormat)
}

func TestADamagedConfigFailsOnlyTheMetadata(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte("{"), 0o600))
	check.Fails(t, record.Load(folder, new(any), record.FromMetadata()), codec.ErrTruncated, "config.json")
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), dict("weight", ramp(2))))
	check.Equal(t, loaded[weight](t, folder).Weight, []float32{0, 1})
	check.Fails(t, record.Load(folder, new(any), record.FromMetadata()), codec.ErrTruncated, "config.json")
	check.Fails(t, failure[any](check.Must(registry.Load(folder)), record.FromMetadata()), codec.ErrTruncated, "config.json")
}
