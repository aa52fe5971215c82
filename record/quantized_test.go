package record_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

const fp8Config = `{"quantization_config": {"quant_method": "fp8", "activation_scheme": "static"}}`

var (
	storedKeys = []string{
		"model.attn.k.input_scale", "model.attn.k.weight", "model.attn.k.weight_scale", "model.attn.k_scale",
		"model.attn.q.input_scale", "model.attn.q.weight", "model.attn.q.weight_scale", "model.norm",
	}
	decodedKeys = []string{"model.attn.k.weight", "model.attn.q.weight", "model.norm"}

	qCodes  = []float32{1, 2, 3, 4}
	qValues = []float32{0.5, 1, 1.5, 2}
	kValues = []float32{-4, 8, 0, 16}
)

// fp8Folder saves a model of two FP8 weights, and returns its folder.
func fp8Folder(t *testing.T, config string, opts ...codec.Option) string {
	codes := func(values []float32) *tensor.Tensor {
		return check.Must(check.Must(tensor.New(values, 2, 2)).Convert(tensor.Float8E4M3FN))
	}
	dir := t.TempDir()
	check.OK(t, registry.Save(filepath.Join(dir, "model.safetensors"), map[string]any{
		"model.attn.q.weight": codes(qCodes), "model.attn.q.weight_scale": float32(0.5), "model.attn.q.input_scale": float32(7),
		"model.attn.k.weight": codes([]float32{-1, 2, 0, 4}), "model.attn.k.weight_scale": float32(4), "model.attn.k.input_scale": float32(8),
		"model.attn.k_scale": float32(9), "model.norm": []float32{1, 1},
	}, opts...))
	check.OK(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o666))
	return dir
}

func openModel(t *testing.T, path string, opts ...codec.Option) *codec.File {
	f, err := registry.Open(path, opts...)
	check.OK(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

type (
	floatLayer struct{ Weight []float32 }
	floatModel struct {
		Attn struct{ Q, K floatLayer }
		Norm []float32
	}
)

var underModel = record.TopLevelKey("model")

func TestQuantizedWeightsFillAStruct(t *testing.T) {
	for _, dir := range []string{fp8Folder(t, fp8Config), fp8Folder(t, fp8Config, registry.ShardSize(4))} {
		var m floatModel
		check.OK(t, record.Load(dir, &m, underModel))
		check.Equal(t, m.Attn.Q.Weight, qValues)
		check.Equal(t, m.Attn.K.Weight, kValues)

		var renamed struct{ Attn struct{ QK floatLayer } }
		check.OK(t, record.Load(dir, &renamed, record.Remap(`^model\.`, ""), record.Drop("norm"), record.Concat("qk.weight", 0, "q.weight", "k.weight")))
		check.Equal(t, renamed.Attn.QK.Weight, slices.Concat(qValues, kValues))

		var halves struct{ Top, Bottom []float32 }
		check.OK(t, record.Load(dir, &halves, record.TopLevelKey("model.attn.q"), record.Split("weight", 0, "top", "bottom")))
		check.Equal(t, halves.Bottom, qValues[2:])
	}
}

func TestActivationScalesCanBeAskedFor(t *testing.T) {
	dir := fp8Folder(t, fp8Config)
	var layer struct {
		Weight     []float32
		InputScale float32
	}
	check.OK(t, record.Load(dir, &layer, record.TopLevelKey("model.attn.q")))
	check.Equal(t, layer.InputScale, 7)

	var flat map[string][]float32
	check.OK(t, record.Load(dir, &flat, record.Keep(`\.q\.`)))
	check.Equal(t, flat, map[string][]float32{"model.attn.q.weight": qValues, "model.attn.q.input_scale": {7}})

	var layers map[string]floatLayer
	check.OK(t, record.Load(dir, &layers, record.TopLevelKey("model.attn")))
	check.Equal(t, layers, map[string]floatLayer{"q": {qValues}, "k": {kValues}})
}

func TestALoadedQuantizedTreeOutlivesItsFile(t *testing.T) {
	dir := fp8Folder(t, fp8Config, registry.ShardSize(4))
	var tree any
	check.OK(t, record.Load(dir, &tree))
	for _, tree := range []any{tree, check.Must(registry.Load(dir))} {
		for key, want := range map[string][]float32{"model.attn.q.weight": qValues, "model.attn.k_scale": {9}} {
			loaded := check.Must(nested.Find(tree, key)).(*tensor.Tensor)
			check.Equal(t, check.Must(tensor.Values[float32](loaded)), want)
			check.Equal(t, loaded.Stored(), nil)
		}
	}
}

func TestALoadReadsOnlyTheQuantizedWeightsThatItNeeds(t *testing.T) {
	dir := fp8Folder(t, fp8Config, registry.ShardSize(4))
	f := openModel(t, dir)
	index := codec.FormatMetadata(f.Root(), "index")
	shard := check.Must(nested.Find(index, "weight_map.model.attn.k.weight")).(string)
	check.OK(t, os.Truncate(filepath.Join(dir, shard), 0))

	var layer floatLayer
	check.OK(t, record.Decode(f, &layer, record.TopLevelKey("model.attn.q")))
	check.Equal(t, layer.Weight, qValues)
	if err := record.Decode(f, new(floatLayer), record.TopLevelKey("model.attn.k")); err == nil {
		t.Error("a weight was read from an empty file")
	}
}

// savedValues returns what a save writes to one file.
func savedValues(t *testing.T, v any, opts ...record.Option) (saved map[string][]float32) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.safetensors")
	check.OK(t, record.Save(path, v, opts...))
	check.OK(t, record.Load(path, &saved))
	return saved
}

func TestASaveWritesUnchangedWeightsAsStored(t *testing.T) {
	f := openModel(t, fp8Folder(t, fp8Config))
	type lazyLayer struct{ Weight *tensor.Tensor }
	var m struct {
		Attn struct{ Q, K lazyLayer }
		Norm *tensor.Tensor
	}
	check.OK(t, record.Decode(f, &m, underModel))
	for _, saved := range []map[string][]float32{savedValues(t, f.Root()), savedValues(t, m, underModel)} {
		check.Equal(t, slices.Sorted(maps.Keys(saved)), storedKeys)
		check.Equal(t, saved["model.attn.q.weight"], qCodes)
	}
	kept := savedValues(t, f.Root(), record.Keep(`\.q\.`), record.Drop("input_scale"))
	check.Equal(t, kept, map[string][]float32{"model.attn.q.weight": qCodes, "model.attn.q.weight_scale": {0.5}})

	err := registry.Save(filepath.Join(t.TempDir(), "out.gguf"), f.Root())
	check.Fails(t, err, errors.ErrUnsupported, "fp8", "codec.Densify")
}

func TestASaveDecodesAllWeightsIfOneHasChanged(t *testing.T) {
	dir := fp8Folder(t, fp8Config)
	root := openModel(t, dir).Root()
	edited := openModel(t, dir).Root().(*nested.Dict)
	k, _ := edited.Get("model.attn.k.weight")
	edited.Set("model.attn.k.weight", check.Must(k.(*tensor.Tensor).Permute(1, 0)))
	mixed := openModel(t, dir).Root().(*nested.Dict)
	mixed.Set("model.attn.k.weight", k)
	for name, saved := range map[string]map[string][]float32{
		"densified": savedValues(t, root, record.With(codec.Densify())),
		"cast":      savedValues(t, root, record.CastFloats(tensor.Float32)),
		"loaded":    savedValues(t, check.Must(registry.Load(dir))),
		"edited":    savedValues(t, edited),
		"mixed":     savedValues(t, mixed),
	} {
		t.Run(name, func(t *testing.T) {
			check.Equal(t, slices.Sorted(maps.Keys(saved)), decodedKeys)
			check.Equal(t, saved["model.attn.q.weight"], qValues)
		})
	}
	check.Equal(t, savedValues(t, root, record.Remap(`\.k\.`, ".key."))["model.attn.q.weight"], qValues)
	check.Equal(t, savedValues(t, root, record.Split("k.weight", 0, "a.weight", "b.weight"))["model.attn.q.weight"], qValues)
}

func TestCodesOpenedAloneAreNotTakenForWeights(t *testing.T) {
	whole, sharded := fp8Folder(t, fp8Config), fp8Folder(t, fp8Config, registry.ShardSize(4))
	file := filepath.Join(whole, "model.safetensors")
	direct := check.Must(safetensors.Open(file))
	defer direct.Close()
	for name, c := range map[string]struct {
		f    *codec.File
		cure string
	}{
		"file":   {openModel(t, file), "folder"},
		"direct": {direct, "folder"},
		"index":  {openModel(t, filepath.Join(sharded, "model.safetensors.index.json")), "folder"},
		"member": {openModel(t, whole, codec.Member("model.safetensors")), "folder"},
		"stored": {openModel(t, whole, codec.Stored()), "codec.Stored"},
	} {
		t.Run(name, func(t *testing.T) {
			check.Equal(t, check.Must(tensor.Values[float32](check.Must(c.f.Tensor("model.attn.q.weight")))), qCodes)
			check.Equal(t, slices.Sorted(maps.Keys(savedValues(t, c.f.Root()))), storedKeys)

			err := record.Decode(c.f, new(floatModel), underModel)
			check.Fails(t, err, record.ErrUnused, c.cure)
			check.Lacks(t, strings.ReplaceAll(err.Error(), t.Name(), ""), "AllowUnused")

			out := filepath.Join(t.TempDir(), "out.safetensors")
			for _, opt := range []record.Option{record.CastFloats(tensor.BF16), record.With(codec.Densify())} {
				check.Fails(t, record.Save(out, c.f.Root(), opt, record.Keep(`weight$`)), errors.ErrUnsupported, c.cure)
				_, err := record.Encode(c.f.Root(), opt, record.Keep(`weight$`))
				check.Fails(t, err, errors.ErrUnsupported, c.cure)
			}
			err = record.Decode(c.f, new(map[string]*tensor.Tensor), record.CastFloats(tensor.Float32))
			check.Fails(t, err, errors.ErrUnsupported, c.cure)
			check.OK(t, record.Save(out, c.f.Root(), record.CastFloats(tensor.BF16), record.Keep("norm")))
		})
	}
}

func TestCodesWithADamagedConfigAreAnError(t *testing.T) {
	dir := fp8Folder(t, fp8Config[:30])
	var values map[string][]float32
	check.Fails(t, record.Load(dir, &values), codec.Cure("codec.Stored"), "config.json", "codes")
	check.OK(t, record.Load(dir, &values, record.With(codec.Stored())))
	check.Equal(t, values["model.attn.q.weight"], qCodes)
}

func TestStoredIsForOpening(t *testing.T) {
	dir := fp8Folder(t, fp8Config)
	stored := record.With(codec.Stored())
	var values map[string][]float32
	check.Fails(t, record.Decode(openModel(t, dir), &values, stored), errors.ErrUnsupported, "codec.Stored")
	check.OK(t, record.Decode(openModel(t, dir, codec.Stored()), &values, stored))

	plain := filepath.Join(t.TempDir(), "plain.npz")
	check.Fails(t, record.Save(plain, values, stored), errors.ErrUnsupported, "codec.Stored")
	check.OK(t, record.Save(plain, values))
	check.OK(t, record.Load(plain, &values, stored))
}

func TestVerifyCountsWhatIsStored(t *testing.T) {
	found := check.Must(registry.Verify(fp8Folder(t, fp8Config)))
	check.Equal(t, found.Tensors, 6)
	check.Equal(t, found.Bytes, 36)
	check.OK(t, found.Undecoded)

	found = check.Must(registry.Verify(fp8Folder(t, strings.Replace(fp8Config, "fp8", "novel", 1))))
	check.Equal(t, found.Tensors, 8)
	check.Equal(t, found.Bytes, 36)
	check.Fails(t, found.Undecoded, errors.ErrUnsupported, "novel")

	_, err := registry.Verify(fp8Folder(t, fp8Config[:30]))
	check.Fails(t, err, codec.Cure("codec.Stored"), "config.json")
}

func TestAQuantizedWeightJoinsOneThatIsNot(t *testing.T) {
	root := openModel(t, fp8Folder(t, fp8Config)).Root().(*nested.Dict)
	root.Set("model.attn.k.weight", check.Must(check.Must(tensor.New(kValues, 2, 2)).Convert(tensor.BF16)))
	var joined struct{ QK floatLayer }
	check.OK(t, record.Decode(root, &joined, record.TopLevelKey("model.attn"), record.Concat("qk.weight", 0, "q.weight", "k.weight")))
	check.Equal(t, joined.QK.Weight, slices.Concat(qValues, kValues))
}

func TestAStructTakesTheConfigOfTheFolderThatIsCopied(t *testing.T) {
	f := openModel(t, fp8Folder(t, `{"model_type": "t", `+fp8Config[1:]))
	var m floatModel
	check.OK(t, record.Decode(f, &m, underModel))
	out := t.TempDir() + "/"
	check.OK(t, record.Save(out, m, underModel, record.With(registry.CopyFiles(f, nil))))
	var config map[string]any
	check.OK(t, record.Load(out, &config, record.FromMetadata()))
	check.Equal(t, config, map[string]any{"model_type": "t"})
}
