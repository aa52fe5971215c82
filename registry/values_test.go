package registry_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func resaved(t *testing.T, format string, v any, opts ...codec.Option) any {
	t.Helper()
	var b bytes.Buffer
	check.OK(t, registry.Write(&b, v, append(opts, codec.Format(format))...))
	return check.Must(registry.Read(&b))
}

func TestSavesGoValues(t *testing.T) {
	tied := check.Must(tensor.New([]float32{7}))
	v := map[string]any{"matrix": [][]float64{{1, 2}, {3, 4}}, "layer": map[string]*tensor.Tensor{"b": tied, "a": tied}}
	for _, format := range binaryFormats {
		tree := resaved(t, format, v)
		check.Equal(t, tensorsOf(tree), map[string][]float32{"layer.a": {7}, "layer.b": {7}, "matrix": {1, 2, 3, 4}})
		check.Equal(t, check.Must(nested.Find(tree, "matrix")).(*tensor.Tensor).String(), "float64[2 2]")
	}
	flat := resaved(t, "npz", v).(*nested.Dict)
	check.Equal(t, slices.Collect(flat.Keys()), []any{"layer.a", "layer.b", "matrix"})
	for _, format := range []string{"pth", "pickle"} {
		check.Equal(t, resaved(t, format, 3), any(int64(3)))
	}
}

func TestSaysTheWayOut(t *testing.T) {
	write := func(format string, v any) error { return registry.Write(io.Discard, v, codec.Format(format)) }
	v := map[string]any{"epoch": 3, "model": map[string]any{"w": []tensor.BFloat16{tensor.NewBFloat16(1)}}}
	check.Fails(t, write("npz", v), codec.ErrType, `"model.w"`, "CastFloats")
	check.Fails(t, write("safetensors", v), codec.ErrType, `"epoch"`, "TensorsOnly")
	check.Fails(t, write("mat", map[string]int{"a.b": 1}), nil, "a.b")
	check.Fails(t, write("json", []any{struct{}{}}), codec.ErrType, `"0"`, "record")
	for _, format := range []string{"npz", "safetensors", "npy.gz"} {
		tree := resaved(t, format, v, codec.TensorsOnly(), codec.CastFloats(tensor.Float32))
		check.Equal(t, tensorsOf(tree), map[string][]float32{"model.w": {1}})
	}
}

func TestGlobals(t *testing.T) {
	system := nested.Global{Module: "os", Name: "system"}
	call := func() any { return &nested.Object{Class: system, Args: nested.Tuple{"true"}} }
	for _, format := range []string{"pickle", "pickle.gz", "pth", "npy", "npz"} {
		v := map[string]any{"a": weights, "b": call(), "c": call()}
		name, files := named("x", encoded(t, format, v))
		globals := check.Must(registry.Globals(name, files))
		check.Equal(t, len(globals) > 1, true)
		check.Equal(t, slices.Contains(globals, system), true)
		check.Equal(t, slices.Contains(globals[slices.Index(globals, system)+1:], system), false)

		_, err := registry.Load(name, files, codec.KnownGlobalsOnly())
		check.Fails(t, err, errors.ErrUnsupported, "os.system")
		_, err = registry.Open(name, files, codec.KnownGlobalsOnly())
		check.Fails(t, err, errors.ErrUnsupported, "os.system")
		check.Must(registry.LoadBytes(encoded(t, format, weights), codec.KnownGlobalsOnly()))
	}
	globals, err := registry.Globals(named("cut.pkl", []byte("cos\nsystem\n(")))
	check.Equal(t, globals, []nested.Global{system})
	check.Fails(t, err, codec.ErrTruncated)

	check.Equal(t, len(check.Must(registry.Globals(fixtures+indexName))), 0)
	globals = check.Must(registry.Globals(fixtures + "pytorch_model.bin.index.json"))
	check.Equal(t, slices.Contains(globals, nested.Global{Module: "torch", Name: "BFloat16Storage"}), true) // in the last shard
}
