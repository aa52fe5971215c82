package lora_test

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

const (
	fixtures = "../../../testdata/adapters/"
	prefix   = "base_model.model."
)

var rounding = tensortest.Tolerance(1e-6, 1e-6)

func open(t *testing.T, path string, opts ...codec.Option) *codec.File {
	t.Helper()
	f, err := registry.Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check.OK(t, f.Close()) })
	return f
}

func with(adapter string) codec.Option { return codec.LoRA(fixtures + adapter) }

// agrees compares a tree with PEFT's merge of the named adapter.
func agrees(t *testing.T, tree any, name string, rules ...record.Option) {
	t.Helper()
	want := check.Must(registry.Load(fixtures + "want/" + name + ".safetensors"))
	tensortest.AssertTree(t, tree, check.Must(record.Select(want, rules...)), rounding, tensortest.IgnoreMetadata())
}

// edited returns a copy of a fixture's folder whose weights and config edit has changed.
func edited(t *testing.T, name string, edit func(weights, config *nested.Dict)) string {
	folder := t.TempDir()
	weights := check.Must(registry.Load(fixtures + name)).(*nested.Dict)
	config := codec.Metadata(weights)
	edit(weights, config)
	file, configFile := "model.safetensors", "config.json"
	if _, isAdapter := config.Get("peft_type"); isAdapter {
		file, configFile = "adapter_"+file, "adapter_"+configFile
	}
	check.OK(t, registry.Save(filepath.Join(folder, file), weights))
	check.OK(t, registry.Save(filepath.Join(folder, configFile), config))
	return folder
}

func zeros(shape ...int) *tensor.Tensor {
	n := 1
	for _, each := range shape {
		n *= each
	}
	return check.Must(tensor.New(make([]float32, n), shape...))
}

func TestMergesAsPEFTDoes(t *testing.T) {
	for adapter, base := range map[string]string{
		"plain": "layers", "dora": "layers", "biases": "layers", "pickled": "layers", "patterns": "layers",
		"bfloat16": "layers_bfloat16", "tied_head": "gpt2", "tied_words": "gpt2", "grown": "llama",
	} {
		t.Run(adapter, func(t *testing.T) {
			agrees(t, open(t, fixtures+base, with(adapter)).Root(), adapter)
			agrees(t, check.Must(registry.Load(fixtures+base, with(adapter))), adapter)
		})
	}
	agrees(t, open(t, fixtures+"layers", with("plain"), with("second")).Root(), "second")
	agrees(t, open(t, fixtures+"gpt2", with("transposed")).Root(), "transposed", record.Drop("^lm_head"))
	classifier := open(t, fixtures+"llama", with("classifier"))
	agrees(t, check.Must(record.Select(classifier, record.Drop("^lm_head"))), "classifier")
}

func TestEachAdapterIsRoundedOnce(t *testing.T) {
	base, adapter := fixtures+"layers_bfloat16", with("bfloat16")
	once := filepath.Join(t.TempDir(), "once.safetensors")
	check.OK(t, registry.Save(once, open(t, base, adapter).Root()))
	exact := []tensortest.Option{tensortest.Tolerance(0, 0), tensortest.IgnoreMetadata()}
	tensortest.AssertTreeFile(t, open(t, once).Root(), fixtures+"want/bfloat16.safetensors", "", exact...)
	tensortest.AssertTree(t, open(t, base, adapter, adapter).Root(), open(t, once, adapter).Root(), exact...)

	var widened map[string][]float32
	check.OK(t, record.Load(base, &widened, record.With(adapter), record.Keep("^wide")))
	check.Equal(t, widened["wide.weight"], tensortest.Values[float32](t, once, "wide.weight"))
}

func TestTheBaseMayHaveALevelMoreOrLess(t *testing.T) {
	full := open(t, fixtures+"llama", with("bare"))
	agrees(t, check.Must(record.Select(full, record.TopLevelKey("model"))), "bare")

	bare := edited(t, "gpt2", func(weights, _ *nested.Dict) {
		check.OK(t, open(t, fixtures+"gpt2").Walk(func(key string, leaf any) error {
			weights.Delete(key)
			weights.Set(strings.TrimPrefix(key, "transformer."), leaf)
			return nil
		}))
	})
	agrees(t, open(t, bare, with("tied_head")).Root(), "tied_head", record.Remap(`^transformer\.`, ""))

	layers := func() any { return check.Must(registry.Load(fixtures + "layers")) }
	checkpoint := filepath.Join(t.TempDir(), "last.pt")
	check.OK(t, registry.Save(checkpoint, map[string]any{"state_dict": layers(), "epoch": 3}))
	agrees(t, check.Must(nested.Find(check.Must(registry.Load(checkpoint, with("plain"))), "state_dict")), "plain")

	check.OK(t, registry.Save(checkpoint, map[string]any{"model": layers(), "ema": layers()}))
	_, err := registry.Load(checkpoint, with("plain"))
	check.Fails(t, err, codec.ErrAmbiguous, "several parts")
}

func TestTheConfigIsTheBasesAndFollowsTheWeights(t *testing.T) {
	type config struct {
		ModelType         string
		VocabSize         int
		TieWordEmbeddings bool
	}
	for _, c := range []struct {
		base, adapter string
		want          config
	}{
		{"llama", "grown", config{"llama", 9, false}},
		{"gpt2", "transposed", config{"gpt2", 6, true}},
		{"gpt2", "tied_words", config{"gpt2", 6, false}},
	} {
		var got config
		check.OK(t, record.Load(fixtures+c.base, &got, record.FromMetadata(), record.With(with(c.adapter))))
		check.Equal(t, got, c.want)
	}
}

func TestViewsEqualThoseOfTheWhole(t *testing.T) {
	for _, adapter := range []string{"plain", "dora"} {
		loaded := check.Must(registry.Load(fixtures+"layers", with(adapter)))
		for _, key := range []string{"words.weight", "wide.weight", "plane.weight"} {
			for axis := range 2 {
				lazy := check.Must(open(t, fixtures+"layers", with(adapter)).Tensor(key))
				whole := check.Must(nested.Find(loaded, key)).(*tensor.Tensor)
				tensortest.AssertClose(t, check.Must(lazy.Slice(axis, 1, 2)), check.Must(whole.Slice(axis, 1, 2)), tensortest.Tolerance(0, 0))
			}
		}
	}
}

func TestAdaptersThatCannotBeMerged(t *testing.T) {
	type edit = func(weights, config *nested.Dict)
	setting := func(key string, value any) edit { return func(_, config *nested.Dict) { config.Set(key, value) } }
	pattern := func(key string) edit {
		return setting("alpha_pattern", nested.NewDict(nested.Entry{Key: key, Value: 1}))
	}
	set := func(key string, t *tensor.Tensor) edit {
		return func(weights, _ *nested.Dict) { weights.Set(prefix+key, t) }
	}
	unsupported := errors.ErrUnsupported
	for _, c := range []struct {
		edit edit
		kind error
		text string
	}{
		{setting("peft_type", "IA3"), unsupported, "IA3"},
		{setting("init_lora_weights", "pissa_niter_4"), unsupported, "no plain sum"},
		{setting("init_lora_weights", "loftq"), unsupported, "no plain sum"},
		{setting("use_qalora", true), unsupported, "use_qalora"},
		{setting("target_parameters", []string{"experts"}), unsupported, "target_parameters"},
		{setting("trainable_token_indices", map[string][]int{"words": {1}}), unsupported, "trainable_token_indices"},
		{pattern("(?!wide).*"), unsupported, "Go's regexp"},
		{pattern("w{,2}ide"), unsupported, "Go's regexp"},
		{setting("rank_pattern", "wide"), codec.ErrDamaged, "not an object"},
		{setting("r", 4), codec.ErrDamaged, "rank 4"},
		{setting("lora_alpha", nil), codec.ErrDamaged, "lora_alpha"},
		{setting("lora_alpha", math.Inf(1)), codec.ErrDamaged, "lora_alpha"},
		{setting("use_dora", true), codec.ErrDamaged, "use_dora"},
		{set("wide.lora_magnitude_vector", zeros(3)), codec.ErrDamaged, "use_dora"},
		{set("wide.lora_E", zeros(3)), unsupported, "no part of a plain sum"},
		{set("other.lora_A.weight", zeros(3, 3)), codec.ErrDamaged, "missing"},
		{set("wide.lora_A.weight", zeros()), codec.ErrDamaged, "cannot be multiplied"},
		{set("wide.lora_B.weight", zeros(3, 2)), codec.ErrDamaged, "cannot be multiplied"},
		{set("wide.lora_B.bias", zeros(4)), codec.ErrDamaged, "3 outputs"},
		{set("wide.lora_A.weight", zeros(3, 71)), codec.ErrShape, "wide.weight"},
		{set("plane.lora_A.weight", zeros(3, 2, 2, 3)), codec.ErrShape, "plane.weight"},
		{set("wide.lora_A.weight", check.Must(zeros(3, 70).Convert(tensor.Int8))), codec.ErrType, "int8"},
		{set("words.lora_B.bias", zeros(5)), codec.ErrNotFound, "words.bias"},
		{set("words.bias", zeros(5)), codec.ErrNotFound, "fits no weight"},
		{set("wide.2.weight", zeros(5)), codec.ErrNotFound, "fits no weight"},
		{set("wide.base_layer.weight", zeros(3, 71)), codec.ErrShape, "cannot replace"},
		{set("norm.bias", zeros(5)), codec.ErrShape, "cannot replace"},
		{func(weights, _ *nested.Dict) { weights.Set("lora_unet.alpha", zeros()) }, unsupported, prefix},
	} {
		adapter := edited(t, "plain", c.edit)
		_, err := registry.Open(fixtures+"layers", codec.LoRA(adapter))
		check.Fails(t, err, c.kind, c.text, adapter)
	}
}

func TestLoadsThatCannotTakeAnAdapter(t *testing.T) {
	_, err := registry.Open(fixtures+"llama", with("plain"))
	check.Fails(t, err, codec.ErrNotFound, "fits no weight")
	_, err = registry.Open(fixtures+"layers", with("plain"), codec.Stored())
	check.Fails(t, err, errors.ErrUnsupported, "codec.Stored")
	_, err = registry.Open(fixtures+"layers", with("absent"))
	check.Fails(t, err, fs.ErrNotExist, "absent")
	_, err = registry.Open(fixtures+"layers", with("llama"))
	check.Fails(t, err, fs.ErrNotExist, "adapter_model.safetensors")
	_, err = registry.Open(fixtures+"layers", with("want/plain.safetensors"))
	check.Fails(t, err, fs.ErrNotExist, "adapter_config.json")

	vector := filepath.Join(t.TempDir(), "x.npy")
	check.OK(t, registry.Save(vector, zeros(2)))
	_, err = registry.Open(vector, with("plain"))
	check.Fails(t, err, codec.ErrType, "fits no weight")

	var all map[string]any
	check.Fails(t, record.Decode(open(t, fixtures+"layers"), &all, record.With(with("plain"))), errors.ErrUnsupported, "codec.LoRA")
	check.Fails(t, registry.Save(vector, zeros(2), with("plain")), errors.ErrUnsupported, "codec.LoRA")
	_, err = safetensors.Load(fixtures+"layers/model.safetensors", with("plain"))
	check.Fails(t, err, errors.ErrUnsupported, "codec.LoRA")
}

func TestQuantizedBases(t *testing.T) {
	folder := t.TempDir()
	weights := check.Must(registry.Load(fixtures + "layers")).(*nested.Dict)
	codes := check.Must(check.Must(nested.Find(weights, "square.weight")).(*tensor.Tensor).Convert("float8_e4m3fn"))
	weights.Set("square.weight", codes)
	weights.Set("square.weight_scale", tensor.Scalar[float32](3))
	check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), weights))
	check.OK(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(`{"quantization_config": {"quant_method": "fp8"}}`), 0o600))

	decoded, merged := filepath.Join(t.TempDir(), "decoded.safetensors"), filepath.Join(t.TempDir(), "merged.safetensors")
	check.OK(t, registry.Save(decoded, open(t, folder).Root(), codec.Densify()))
	check.OK(t, registry.Save(merged, open(t, folder, with("dora")).Root()))
	tensortest.AssertTree(t, open(t, merged).Root(), open(t, decoded, with("dora")).Root(), tensortest.Tolerance(0, 0), tensortest.IgnoreMetadata())

	_, err := registry.Open(filepath.Join(folder, "model.safetensors"), with("dora"))
	check.Fails(t, err, errors.ErrUnsupported, "open the model's folder")
}
