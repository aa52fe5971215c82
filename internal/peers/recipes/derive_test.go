package recipes

import (
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

func TestDerivedWeights(t *testing.T) {
	folder := t.TempDir()
	check.Must(python.Run(t.Context(), "make_derived.py", folder))
	t.Chdir(folder)
	open := func(path string) *codec.File {
		f := check.Must(registry.Open(path))
		t.Cleanup(func() { check.OK(t, f.Close()) })
		return f
	}
	agrees := func(name string, tree any, tolerance tensortest.Option) {
		t.Helper()
		tensortest.AssertTreeFile(t, tree, name+".want.safetensors", "", tolerance)
	}
	rounding := tensortest.Tolerance(1e-6, 1e-7)

	agrees("lora", check.Must(MergeLoRA(open("base"), open("lora"))), rounding)
	agrees("rslora", check.Must(MergeLoRA(open("base"), open("rslora"))), rounding)
	_, err := MergeLoRA(open("base"), open("dora"))
	check.Fails(t, err, nil, "use_dora")
	_, err = MergeLoRA(open("normed.pt"), open("lora"))
	check.Fails(t, err, codec.ErrNotFound, "q_proj.weight")

	agrees("normed", check.Must(record.Select(open("normed.pt"), FoldWeightNorm...)), rounding)

	block := [2]int{128, 128}
	agrees("fp8", check.Must(record.Select(open("fp8.safetensors"), ApplyBlockScales("whole", block), ApplyBlockScales("ragged", block))), tensortest.Tolerance(0, 0))
	_, err = record.Select(open("fp8.safetensors"), ApplyBlockScales("whole", [2]int{64, 64}))
	check.Fails(t, err, nil, "whole.weight_scale_inv")
}
