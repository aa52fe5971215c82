package crosscheck

import (
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestTransformersOpensSavedFolders(t *testing.T) {
	const quantized = "../../../examples/llama/int4"
	folder := t.TempDir() + "/"
	check.Must(python.Run(t.Context(), "folders.py", "write", folder))
	merge := codec.LoRA(folder + "adapter")
	for name, c := range map[string]struct {
		from       string
		open, save codec.Option
	}{
		"cast":               {from: folder + "base", save: codec.CastFloats(tensor.Float16)},
		"llava":              {from: folder + "llava", save: codec.CastFloats(tensor.BF16)},
		"resharded":          {from: folder + "base", save: registry.ShardSize(20_000)},
		"pickled":            {from: folder + "pickled"},
		"adapter":            {from: folder + "adapter"},
		"decoded":            {from: quantized, save: codec.Densify()},
		"merged":             {from: folder + "base", open: merge},
		"decoded_and_merged": {from: quantized, open: merge},
	} {
		f := check.Must(registry.Open(c.from, c.open))
		check.OK(t, registry.Save(folder+"out/"+name+"/", f.Root(), c.save, registry.CopyFiles(f, nil)))
		check.OK(t, f.Close())
	}

	model := check.Must(registry.Load(folder + "pickled")).(*nested.Dict)
	head, _ := model.Get("lm_head.weight")
	values := check.Must(tensor.Values[float32](head.(*tensor.Tensor)))
	values[len(values)-1]++
	model.Set("lm_head.weight", check.Must(tensor.New(values, head.(*tensor.Tensor).Shape()...)))
	check.OK(t, registry.Save(folder+"out/untied/", model))

	check.Must(python.Run(t.Context(), "folders.py", "check", folder))
}
