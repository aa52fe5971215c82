package registry_test

import (
	"io"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestAnOptionalOptionAppliesWhereItCan(t *testing.T) {
	fsys := codec.FS(files{"model.safetensors": 1, "model.fp16.safetensors": 2}.fs())
	for path, want := range map[string]struct {
		w       float32
		ignored []string
	}{".": {2, nil}, "model.safetensors": {1, []string{"codec.Variant"}}} {
		f := check.Must(registry.Open(path, fsys, codec.Optional(codec.Variant("fp16"))))
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor("w")))), []float32{want.w})
		check.Equal(t, f.Ignored(), want.ignored)
		check.OK(t, f.Close())
	}
	check.OK(t, registry.Write(io.Discard, []float32{1}, codec.Format("npy"), codec.Optional(codec.Compress())))
}
