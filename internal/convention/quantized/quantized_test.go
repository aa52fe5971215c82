package quantized_test

import (
	"errors"
	"maps"
	"math"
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
	"github.com/tensorio/tensorio/textfile"
)

const fixtures = "../../../testdata/quantized"

type tensors = map[string]*tensor.Tensor

// eachFixture runs test for each folder, with the tensors that its tool decodes.
func eachFixture(t *testing.T, test func(t *testing.T, folder string, want tensors)) {
	files := check.Must(filepath.Glob(filepath.Join(fixtures, "*.safetensors")))
	check.AtLeast(t, len(files), 26)
	for _, file := range files {
		folder := strings.TrimSuffix(file, ".safetensors")
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder, open(t, file)) })
	}
}

// open returns the lazy tensors of a model, without its extras.
func open(t *testing.T, path string, opts ...codec.Option) tensors {
	t.Helper()
	f, err := registry.Open(path, opts...)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, f.Close()) })
	all := tensors{}
	children, _ := nested.Children(f.Root())
	for key, value := range children {
		all[key] = value.(*tensor.Tensor)
	}
	return all
}

func bitsOf(values []float32) []uint32 {
	bits := make([]uint32, len(values))
	for i, v := range values {
		bits[i] = math.Float32bits(v)
	}
	return bits
}

// same compares bit for bit, so that the order of the operations and the sign of zero count.
func same(t *testing.T, got, want *tensor.Tensor) {
	t.Helper()
	check.Equal(t, got.DType(), want.DType())
	check.Equal(t, got.Shape(), want.Shape())
	values, err := tensor.Values[float32](got)
	check.OK(t, err)
	check.Equal(t, bitsOf(values), bitsOf(check.Must(tensor.Values[float32](want))))
}

func sameKeys(t *testing.T, got, want tensors) {
	t.Helper()
	check.Equal(t, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
}

func sameModel(t *testing.T, got, want tensors) {
	t.Helper()
	sameKeys(t, got, want)
	for key := range want {
		same(t, got[key], want[key])
	}
}

func TestDecodesAsItsTool(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, want tensors) {
		sameModel(t, open(t, folder), want)

		var loaded map[string][]float32
		check.OK(t, record.Load(folder, &loaded))
		for key := range want {
			check.Equal(t, loaded[key], check.Must(tensor.Values[float32](want[key])))
		}
	})
}

func TestViews(t *testing.T) {
	type view = func(*tensor.Tensor) (*tensor.Tensor, error)
	last := func(w *tensor.Tensor) int { return len(w.Shape()) - 1 }
	transpose := func(w *tensor.Tensor) (*tensor.Tensor, error) {
		axes := []int{0, 1, 2}[:len(w.Shape())]
		slices.Reverse(axes)
		return w.Permute(axes...)
	}
	views := map[string]view{
		"rows":       func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Slice(0, 1, w.Shape()[0]) },
		"one row":    func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Slice(0, 1, 2) },
		"columns":    func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Slice(last(w), 1, w.Shape()[last(w)]-1) },
		"step":       func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Step(last(w), 3) },
		"take":       func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Take(0, []int{1, 0, 1}) },
		"joined":     func(w *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(0, w, w) },
		"abreast":    func(w *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(last(w), w, w) },
		"stacked":    func(w *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Stack(1, w, w) },
		"flat":       func(w *tensor.Tensor) (*tensor.Tensor, error) { return check.Must(w.Reshape(-1)).Slice(0, 5, 61) },
		"cast":       func(w *tensor.Tensor) (*tensor.Tensor, error) { return w.Convert(tensor.BF16) },
		"transposed": transpose,
		"rows of the transposed": func(w *tensor.Tensor) (*tensor.Tensor, error) {
			return check.Must(transpose(w)).Slice(0, 1, 3)
		},
	}
	eachFixture(t, func(t *testing.T, folder string, want tensors) {
		got := open(t, folder)
		delete(want, "norm.weight")
		for name, view := range views {
			t.Run(name, func(t *testing.T) {
				for key := range want {
					same(t, check.Must(view(got[key])), check.Must(view(want[key])))
				}
			})
		}
	})
}

// edition is a fixture to edit.
type edition struct {
	config   *nested.Dict
	settings *nested.Dict // in config
	stored   tensors
	files    map[string]string // beside config.json
}

type edit func(*edition)

// edited writes a changed copy of a fixture, and returns its folder.
func edited(t *testing.T, name string, edits ...edit) string {
	t.Helper()
	e := &edition{
		config: check.Must(registry.Load(filepath.Join(fixtures, name, "config.json"))).(*nested.Dict),
		stored: open(t, filepath.Join(fixtures, name, "model.safetensors")),
		files:  map[string]string{},
	}
	for _, key := range []string{"quantization", "quantization_config"} {
		if v, ok := e.config.Get(key); ok {
			e.settings = v.(*nested.Dict)
		}
	}
	for _, change := range edits {
		change(e)
	}
	folder := t.TempDir()
	var weights, config strings.Builder // a Save would sync each of these many files
	check.OK(t, codec.Write(safetensors.Codec{}, &weights, e.stored))
	check.OK(t, codec.Write(textfile.JSON{}, &config, e.config))
	e.files["model.safetensors"], e.files["config.json"] = weights.String(), config.String()
	for file, text := range e.files {
		check.OK(t, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600))
	}
	return folder
}

// set changes a setting, given by its dotted path, to a JSON value.
func set(path, text string) edit {
	return func(e *edition) {
		parent := e.settings
		if at := strings.LastIndexByte(path, '.'); at >= 0 {
			parent, path = check.Must(nested.Find(parent, path[:at])).(*nested.Dict), path[at+1:]
		}
		parent.Set(path, check.Must(codec.Read(textfile.JSON{}, strings.NewReader(text))))
	}
}

func modelType(name string) edit { return func(e *edition) { e.config.Set("model_type", name) } }

// moveSettings puts the settings under another key of the config or, given "", removes them.
func moveSettings(key string) edit {
	return func(e *edition) {
		e.config.Delete("quantization_config")
		e.config.Delete("quantization")
		if key != "" {
			e.config.Set(key, e.settings)
		}
	}
}

func sideFile(name, text string) edit {
	return func(e *edition) {
		moveSettings("")(e)
		e.files[name] = text
	}
}

func drop(key string) edit { return func(e *edition) { delete(e.stored, key) } }

func put[T tensor.Element](key string, values ...T) edit {
	return func(e *edition) { e.stored[key] = check.Must(tensor.New(values, len(values))) }
}

// shorten leaves out the last row of a part.
func shorten(key string) edit {
	return func(e *edition) { e.stored[key] = check.Must(e.stored[key].Slice(0, 0, e.stored[key].Shape()[0]-1)) }
}

func reinterpret(key string, as tensor.DType) edit {
	return func(e *edition) { e.stored[key] = check.Must(e.stored[key].Reinterpret(as)) }
}

func TestOtherSpellings(t *testing.T) {
	unset := slices.Repeat([]int32{-1}, 48)
	for name, c := range map[string]struct {
		fixture string
		edits   []edit
	}{
		"quantize_config.json": {"gptq_act_order", []edit{sideFile("quantize_config.json", `{"bits": 4, "group_size": 16, "desc_act": true}`)}},
		"quant_config.json":    {"awq", []edit{sideFile("quant_config.json", `{"w_bit": 4, "q_group_size": 16, "version": "GEMM"}`)}},
		"no g_idx":             {"gptq", []edit{drop("proj.g_idx")}},
		"GPTQ unnamed":         {"gptq_act_order", []edit{set("quant_method", "null")}},
		"GPTQModel":            {"gptq", []edit{set("meta", "{}"), set("pack_dtype", `"int32"`), set("is_marlin_format", "false")}},
		"dynamic":              {"gptq_3", []edit{set("bits", "4"), set("group_size", "128"), set("dynamic", `{"+:.*": {"bits": 3}}`)}},
		"bitsandbytes unnamed": {"bnb_int8", []edit{set("quant_method", "null"), drop("proj.weight_format")}},
		"compression_config":   {"compressed_int4", []edit{moveSettings("compression_config"), set("config_groups.group_0.format", "null")}},
		"unset g_idx":          {"compressed_int4", []edit{put("proj.weight_g_idx", unset...)}},
		"dense":                {"compressed_int8", []edit{set("sparsity_config", `{"format": "dense"}`), set("transform_config", "{}")}},
		"cache's scales":       {"compressed_fp8", []edit{put[float32]("attention.k_scale", 2)}},
		"MLX's copy":           {"mlx", []edit{moveSettings("quantization_config")}},
	} {
		t.Run(name, func(t *testing.T) {
			sameModel(t, open(t, edited(t, c.fixture, c.edits...)), open(t, filepath.Join(fixtures, c.fixture+".safetensors")))
		})
	}
}

func TestSettingsOfTheLanguageModel(t *testing.T) {
	for _, key := range []string{"text_config", "llm_config", "language_config"} {
		folder := edited(t, "awq", moveSettings(""), func(e *edition) {
			e.config.Set(key, nested.NewDict(nested.Entry{Key: "quantization_config", Value: e.settings}))
		})
		sameModel(t, open(t, folder), open(t, filepath.Join(fixtures, "awq.safetensors")))
	}
}

func TestALearnedScaleSurvivesDecoding(t *testing.T) {
	f := check.Must(registry.Open(edited(t, "gptq", put[float32]("attention.q_scale", 2, 3), put[float32]("attention.k_scale", 4))))
	defer f.Close()
	path := filepath.Join(t.TempDir(), "plain.safetensors")
	check.OK(t, registry.Save(path, f.Root(), codec.Densify()))
	check.Equal(t, slices.Sorted(maps.Keys(open(t, path))), []string{"attention.q_scale", "norm.weight", "proj.weight"})
}

func TestWeightFormatAsAName(t *testing.T) {
	saved := func(format string) string {
		folder := edited(t, "bnb_int8")
		file := filepath.Join(folder, "model.safetensors")
		weights := check.Must(registry.Load(file)).(*nested.Dict)
		weights.Set("proj.weight_format", format)
		check.OK(t, os.Remove(file))
		check.OK(t, registry.Save(filepath.Join(folder, "pytorch_model.bin"), weights, codec.Format("pth")))
		return folder
	}
	f := check.Must(registry.Open(saved("row")))
	defer f.Close()
	plain := filepath.Join(t.TempDir(), "plain.safetensors")
	check.OK(t, registry.Save(plain, f.Root(), codec.Densify()))
	sameModel(t, open(t, plain), open(t, filepath.Join(fixtures, "bnb_int8.safetensors")))

	_, err := registry.Open(saved("col_turing"))
	check.Fails(t, err, errors.ErrUnsupported, "col_turing")
}

func TestPartsInShardsOfPickles(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, want tensors) {
		shards := t.TempDir()
		stored := open(t, filepath.Join(folder, "model.safetensors"))
		index := map[string]string{}
		for key, part := range stored {
			index[key] = key + ".bin"
			check.OK(t, registry.Save(filepath.Join(shards, index[key]), tensors{key: part}, codec.Format("pth")))
		}
		check.OK(t, registry.Save(filepath.Join(shards, "pytorch_model.bin.index.json"), map[string]any{"weight_map": index}))
		config := check.Must(os.ReadFile(filepath.Join(folder, "config.json")))
		check.OK(t, os.WriteFile(filepath.Join(shards, "config.json"), config, 0o600))
		sameModel(t, open(t, shards), want)
	})
}

func TestLinearLayersWithGPT2sNames(t *testing.T) {
	const key = "h.0.attn.c_attn.weight"
	want := open(t, filepath.Join(fixtures, "bnb_gpt2.safetensors"))[key]
	same(t, open(t, edited(t, "bnb_gpt2", modelType("gpt_bigcode")))[key], check.Must(want.Permute(1, 0)))
}

// Version 1 of GPTQ cannot store a zero of 0. Each tool must get back what it meant.
func TestGPTQZeroOfZero(t *testing.T) {
	for name, c := range map[string]struct {
		word     int32
		settings edit
	}{
		"AutoGPTQ":  {0x7777777f, set("sym", "false")},
		"GPTQModel": {0x7777776f, set("meta", "{}")},
	} {
		t.Run(name, func(t *testing.T) {
			zeros := func(word int32) edit {
				return func(e *edition) {
					e.stored["proj.qzeros"] = check.Must(tensor.New(slices.Repeat([]int32{word}, 6), 3, 2))
				}
			}
			const meant = 0x88888880 - 1<<32
			want := open(t, edited(t, "gptq", zeros(meant), set("checkpoint_format", `"gptq_v2"`)))
			sameModel(t, open(t, edited(t, "gptq", zeros(c.word), c.settings)), want)
		})
	}
}

func extrasOf(t *testing.T, folder string) (keys []string) {
	for key := range nested.Extras(check.Must(registry.Load(folder))) {
		keys = append(keys, key)
	}
	return keys
}

func TestScalesOfStackedExpertsAreExtras(t *testing.T) {
	const key = "experts.down_proj_activation_scale"
	check.Equal(t, slices.Contains(extrasOf(t, edited(t, "fp8_block", put[float32](key, 1, 2))), key), true)
}

func TestOnlyTheCacheIsQuantized(t *testing.T) {
	noCodes := func(e *edition) { clear(e.stored) }
	folder := edited(t, "compressed_int4", noCodes, set("config_groups", "{}"), put[float32]("norm", 1), put[float32]("attn.k_scale", 2))
	check.Equal(t, extrasOf(t, folder), []string{"attn.k_scale"})

	out := t.TempDir() + "/"
	dtype := codec.WithMetadata(map[string]any{"dtype": "float32"})
	check.OK(t, registry.Save(out, check.Must(registry.Load(folder)), dtype, codec.CastFloats(tensor.BF16)))
	check.Equal(t, extrasOf(t, out), []string{"attn.k_scale"})
	config := codec.FormatMetadata(check.Must(registry.Load(out)), "config")
	check.Equal(t, check.Must(nested.Find(config, "dtype")), any("bfloat16"))
}
