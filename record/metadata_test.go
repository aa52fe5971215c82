package record_test

import (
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
