package manual_test

import (
	"os"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensortest"
)

func TestMergeAnAdapter(t *testing.T) {
	const fixtures, key = root + "testdata/adapters/", "model.embed_tokens.weight"
	want := tensortest.Load(t, fixtures+"want/grown.safetensors", key)
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder+"/Qwen3-0.6B", os.DirFS(fixtures+"llama")))
	check.OK(t, os.CopyFS(folder+"/my-adapter", os.DirFS(fixtures+"grown")))
	t.Chdir(folder)

	var weights map[string][]float32
	err := record.Load("Qwen3-0.6B", &weights, record.With(codec.LoRA("my-adapter")))

	check.OK(t, err)
	tensortest.AssertClose(t, tensortest.New(t, weights[key], want.Shape()...), want)
}
