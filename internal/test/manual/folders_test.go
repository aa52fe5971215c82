package manual_test

import (
	"os"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func savePlain() error {
	f, err := registry.Open("Qwen3-0.6B-FP8")
	if err != nil {
		return err
	}
	defer f.Close()
	return registry.Save("plain/", f.Root(), codec.CastFloats(tensor.BF16), registry.CopyFiles(f, nil))
}

func TestSaveAModelFolder(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, os.CopyFS(folder+"/Qwen3-0.6B-FP8", os.DirFS(root+"testdata/quantized/fp8_block")))
	t.Chdir(folder)
	check.OK(t, os.WriteFile("Qwen3-0.6B-FP8/tokenizer.json", []byte("{}"), 0o666))

	check.OK(t, savePlain())

	check.Contains(t, listing("plain"), "bfloat16")
	check.Lacks(t, listing("plain"), "float8")
	check.Lacks(t, read("plain/config.json"), "quantization_config")
	check.Equal(t, read("plain/tokenizer.json"), "{}")
}
