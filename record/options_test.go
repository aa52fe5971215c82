package record_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

func firstOf(from ...*tensor.Tensor) (*tensor.Tensor, error) { return from[0], nil }

// everyCall returns the errors of the calls that take rules, on one tensor named weight.
func everyCall(t *testing.T, opts ...record.Option) []error {
	tree := dict("weight", ramp(2))
	out := filepath.Join(t.TempDir(), "out.safetensors")
	_, selectErr := record.Select(tree, opts...)
	_, encodeErr := record.Encode(weight{[]float32{1}}, opts...)
	return []error{
		record.Load(saved(t, "m.safetensors", tree), new(map[string][]float32), opts...),
		failure[map[string]*tensor.Tensor](tree, opts...),
		failure[any](tree, opts...),
		failure[weight](tree, append(opts, record.AllowMissing())...),
		selectErr,
		encodeErr,
		record.Save(out, weight{[]float32{1}}, append(opts, record.With(codec.NoSync()))...),
	}
}

func TestRulesThatSelectMustMatch(t *testing.T) {
	for call, opts := range map[string][]record.Option{
		"Keep(`wieght`)": {record.Keep("wieght")},
		"Keep(`bias`)":   {record.Keep("weight"), record.Keep("bias")},
		`Concat("qk"`:    {record.Concat("qk", 0, "q", "k")},
		`Split("qk"`:     {record.Split("qk", 0, "q", "k")},
		`SplitAt("qk"`:   {record.SplitAt("qk", 0, []int{1, 1}, "q", "k")},
		`Stack("w"`:      {record.Stack("w", "e.*.w")},
		`Unstack("w"`:    {record.Unstack("w", "e.*.w")},
		`Derive("w"`:     {record.Derive("weight", firstOf, "weight"), record.Derive("w", firstOf, "v")},
	} {
		for _, err := range everyCall(t, opts...) {
			check.Fails(t, err, codec.ErrNotFound, call, "matches no key")
		}
	}
	r := reportOf(t, failure[map[string]any](dict("weight", ramp(2)), record.Keep("wieght")))
	check.Equal(t, r.Problems[0].Kind, record.IdleRule)
}

func TestRulesThatMayMatchNothing(t *testing.T) {
	check.OK(t, errors.Join(everyCall(t, record.Remap("^module", ""), record.Drop("bias"), record.CompactIndexes())...))
	// Rules that make the same name are alternatives.
	check.OK(t, errors.Join(everyCall(t, record.Derive("weight", firstOf, "weight_v"), record.Derive("weight", firstOf, "weight"))...))
}

func TestOptionsThatDoNotApply(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out.safetensors")
	copyValues := record.Converter(func(src *tensor.Tensor, dst *weight) error { return record.Decode(src, &dst.Weight) })
	calls := map[string]func(record.Option) error{
		"Save":    func(o record.Option) error { return record.Save(out, weight{[]float32{1}}, o) },
		"Encode":  func(o record.Option) error { _, err := record.Encode(weight{[]float32{1}}, o); return err },
		"Select":  func(o record.Option) error { _, err := record.Select(dict("weight", ramp(1)), o); return err },
		"Convert": func(o record.Option) error { return record.Convert(ramp(1), new(weight), copyValues, o) },
	}
	for _, c := range []struct {
		name    string
		option  record.Option
		refused []string
	}{
		{"FromMetadata", record.FromMetadata(), []string{"Save", "Encode", "Convert"}},
		{"Share", record.Share(), []string{"Save", "Convert"}},
		{"ExactDTypes", record.ExactDTypes(), []string{"Save", "Encode", "Select", "Convert"}},
		{"Debug", record.Debug(io.Discard), []string{"Convert"}},
		{"CastFloats", record.CastFloats(tensor.Float16), []string{"Select", "Convert"}},
		{"TopLevelKey", record.TopLevelKey("a"), []string{"Convert"}},
		{"Keep", record.Keep("a"), []string{"Convert"}},
		{"Concat", record.Concat("a", 0, "b"), []string{"Convert"}},
	} {
		for _, call := range c.refused {
			check.Fails(t, calls[call](c.option), errors.ErrUnsupported, c.name, "record."+call)
		}
	}
	_, err := os.Stat(out)
	check.Fails(t, err, fs.ErrNotExist)
	for _, call := range calls {
		for _, harmless := range []record.Option{record.AllowUnused(), record.AllowMissing(), record.Variants[any](weight{}), copyValues} {
			check.OK(t, call(harmless))
		}
	}
}

func TestDebugOfASave(t *testing.T) {
	for key, rule := range map[string]record.Option{"weight": nil, "w": record.Remap("eight", "")} {
		var table strings.Builder
		check.OK(t, record.Save(filepath.Join(t.TempDir(), "m.npz"), weight{[]float32{1}}, record.Debug(&table), rule))
		_, row, _ := strings.Cut(table.String(), "\n")
		check.Equal(t, strings.Fields(row), []string{"weight", key, "float32", "[1]", "-"})
	}
}

func TestCastFloatsOfAWholeTree(t *testing.T) {
	tied := vector(1, 2)
	tree := dict("weight", tied, "state", dict("mean", tied, "var", vector(3), "count", tensor.Scalar(int64(7)), "name", "a"))
	const state = "{'mean': float16[2], 'var': float16[1], 'count': int64[], 'name': 'a'}"
	half := record.CastFloats(tensor.Float16)
	path := saved(t, "m.pt", tree)
	type model struct {
		Weight *tensor.Tensor
		State  any
	}
	for _, m := range []model{decoded[model](t, tree, half), loaded[model](t, path, half)} {
		check.Equal(t, m.Weight.DType(), tensor.Float16)
		check.Equal(t, nested.Repr(m.State), state)
		for key, want := range map[string][]float32{"mean": {1, 2}, "var": {3}, "count": {7}} {
			check.Equal(t, floats(check.Must(nested.Find(m.State, key)).(*tensor.Tensor)), want)
		}
	}
	check.Equal(t, nested.Repr(loaded[any](t, path, half)), "{'weight': float16[2], 'state': "+state+"}")
	check.Equal(t, nested.Repr(check.Must(nested.Find(tree, "state.var"))), "float32[1]")
}

func TestAnEmptyListIsSavedOnlyWhereItLoadsAgain(t *testing.T) {
	type required struct {
		Weight []float32
		Layers []weight
	}
	type optional struct {
		Weight []float32
		Layers []weight `tensor:",optional"`
	}
	w := []float32{1}
	for _, name := range []string{"m.safetensors", "m.gguf", "m.safetensors.index.json"} {
		path := filepath.Join(t.TempDir(), name)
		check.Fails(t, record.Save(path, required{Weight: w}), codec.ErrType, name, `"layers"`, "optional")
		check.Fails(t, record.Save(path, map[string]any{"rows": [][]weight{{}, {{w}}}}), codec.ErrType, `"rows.0"`)
		check.OK(t, record.Save(path, required{Weight: w}, record.Drop("layers")))
		check.OK(t, record.Save(path, map[string]any{"weight": w, "vars": map[string]any{}}))
		check.OK(t, record.Save(path, optional{w, []weight{}}))
		check.Equal(t, loaded[optional](t, path), optional{Weight: w})
	}
	for _, name := range []string{"m.npz", "m.pt"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, record.Save(path, required{Weight: w}))
		check.Equal(t, loaded[required](t, path), required{w, []weight{}})
	}
}

func TestCastFloatsLeavesPlainFloats(t *testing.T) {
	type state struct {
		W    []float32
		Step float64
		Seen float64 `tensor:"num_batches_tracked"`
	}
	for _, name := range []string{"x.safetensors", "x.npz", "x.h5", "x.pt", "x.gguf"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, record.Save(path, state{[]float32{1}, 12345, 12347}, record.CastFloats(tensor.Float16)))
		var got state
		check.OK(t, record.Load(path, &got))
		check.Equal(t, got, state{[]float32{1}, 12345, 12347})
	}
}
