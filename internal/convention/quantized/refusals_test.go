package quantized_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// refused checks that the folder does not open, that the error has the texts and the cure, and that the cure works.
func refused(t *testing.T, folder string, kind error, texts ...string) {
	t.Helper()
	_, err := registry.Open(folder)
	check.Fails(t, err, kind, append(texts, "codec.Stored")...)
	sameKeys(t, open(t, folder, codec.Stored()), open(t, filepath.Join(folder, "model.safetensors")))
}

func TestUnknownLayouts(t *testing.T) {
	const weights = "config_groups.group_0.weights."
	alike := `{"format": "pack-quantized", "weights": {"num_bits": 4, "strategy": "group", "group_size": 20}}`
	for _, c := range []struct {
		fixture string
		edit    edit
		text    string
	}{
		{"gptq", set("quant_method", `"hqq"`), `"hqq"`},
		{"gptq", set("checkpoint_format", `"marlin"`), `"marlin"`},
		{"gptq", set("format", `"bitblas"`), `"bitblas"`},
		{"gptq", set("is_marlin_format", "true"), "is_marlin_format"},
		{"gptq", set("pack_dtype", `"int16"`), `"int16"`},
		{"gptq", set("bits", "5"), "5 bits"},
		{"gptq", moveSettings(""), "no config"},
		{"gptq", sideFile("quantize_config.json", `{"bits": 4, "group_size": 16, "quant_method": "auto-round"}`), `"auto-round"`},
		{"gptq", put[float32]("proj.pre_quant_scale", 1), "proj.pre_quant_scale"},
		{"gptq", put[int8]("other.weight", 1), "other.weight"},
		{"gptq", set("quant_method", `"fp8"`), "left over"},
		{"awq", set("version", `"gemv"`), `"gemv"`},
		{"awq", set("backend", `"llm-awq"`), `"llm-awq"`},
		{"awq", set("bits", "8"), "8 bits"},
		{"awq", put[float32]("mlp.act.scales", 1, 2), "divides an activation"},
		{"awq", sideFile("quant_config.json", `{"w_bit": 4, "q_group_size": 16, "version": "GEMV"}`), `"gemv"`},
		{"fp8_tensor", sideFile("hf_quant_config.json", `{"quantization": {"quant_algo": "FP8"}}`), `"modelopt"`},
		{"fp8_tensor", moveSettings(""), "no config"},
		{"fp8_tensor", put[float32]("proj.weight_scale_inv", 1), "proj.weight_scale_inv"},
		{"fp8_block", reinterpret("proj.weight", tensor.Int8), "left over"},
		{"fp8_block", reinterpret("proj.weight_scale_inv", tensor.Int32), "weight_scale_inv is a tensor of int32"},
		{"compressed_int4", set("format", `"marlin-24"`), `"marlin-24"`},
		{"compressed_int4", set("config_groups.group_0.format", `"mxfp4-pack-quantized"`), `"mxfp4-pack-quantized"`},
		{"compressed_int4", set("sparsity_config", `{"format": "sparse-24-bitmask"}`), `"sparse-24-bitmask"`},
		{"compressed_int4", set("transform_config", `{"config_groups": {}}`), "transform_config"},
		{"compressed_int4", set(weights+"strategy", `"attn_head"`), `"attn_head"`},
		{"compressed_int4", set(weights+"type", `"float"`), `"float"`},
		{"compressed_int4", set("config_groups.other", alike), "several"},
		{"compressed_int4", set("config_groups", "{}"), "left over"},
		{"bnb_int8", put[uint8]("proj.weight_format", 2), "weight_format is 2"},
		{"bnb_gpt2", modelType("jais"), "Conv1D"},
		{"mlx", set("mode", `"ternary"`), `"ternary"`},
		{"mlx", set("bits", "7"), "7 bits"},
		{"mlx_modes", put[float32]("proj.biases", 0), "proj.biases"},
	} {
		t.Run(c.fixture+" "+c.text, func(t *testing.T) {
			refused(t, edited(t, c.fixture, c.edit), errors.ErrUnsupported, c.text)
		})
	}
}

func TestCodesUnderOtherNames(t *testing.T) {
	matrix := func(key string, as tensor.DType) edit {
		return func(e *edition) { e.stored[key] = check.Must(tensor.FromBytes(as, make([]byte, 4*as.Size()), 2, 2)) }
	}
	noModel := func(e *edition) {
		moveSettings("")(e)
		clear(e.stored)
	}
	for _, c := range []struct {
		codes, other string
		dtype        tensor.DType
	}{
		{"experts.up_proj", "experts.up_proj_scale", tensor.Float8E4M3FN},
		{"fc.weight", "fc.scale", tensor.Float8E4M3FN},
		{"fc.weight", "fc.weight_scaler", tensor.Int8},
		{"fc.weight", "fc.weights_scaling_factor", tensor.Int8},
		{"fc.weight._data", "fc.weight._scale", tensor.Int8},
		{"fc.weight._data._data", "fc.weight._scale", tensor.Uint8},
		{"fc._weight_qdata", "fc._weight_scale", tensor.Int8},
		{"fc.codes", "fc.codebooks", tensor.Int16},
		{"fc.trellis", "fc.suh", tensor.Int16},
	} {
		t.Run(c.other, func(t *testing.T) {
			codes, other := matrix(c.codes, c.dtype), put[float32](c.other, 2)
			refused(t, edited(t, "gptq", codes, other), errors.ErrUnsupported, c.codes, "left over")
			refused(t, edited(t, "gptq", noModel, codes, other), errors.ErrUnsupported, c.codes, "no config")
		})
	}
	refused(t, edited(t, "gptq", matrix("experts.w1", tensor.Int8)), errors.ErrUnsupported, "experts.w1")
	refused(t, edited(t, "gptq", matrix("experts.w1_packed", tensor.Int32)), errors.ErrUnsupported, "experts.w1_packed")
	check.Equal(t, open(t, edited(t, "gptq", matrix("attn.bias", tensor.Uint8)))["attn.bias"].DType(), tensor.Uint8)
}

// A pickle of a few bytes can claim such rows, with a stride of 0.
func TestRowsTooLongToDecode(t *testing.T) {
	const columns = 1<<21 + 1
	long := func(e *edition) {
		e.stored["proj.weight"] = check.Must(tensor.FromBytes(tensor.Float8E4M3FN, make([]byte, columns), 1, columns))
	}
	refused(t, edited(t, "fp8_tensor", long), errors.ErrUnsupported, "rows of 2097153 codes")
}

func TestCodesInATrainingCheckpoint(t *testing.T) {
	folder := edited(t, "fp8_block")
	weights, checkpoint := filepath.Join(folder, "model.safetensors"), filepath.Join(folder, "last.pt")
	check.OK(t, registry.Save(checkpoint, map[string]any{"step": 1, "model": check.Must(registry.Load(weights))}))
	check.OK(t, os.Remove(weights))

	_, err := registry.Open(folder)
	check.Fails(t, err, errors.ErrUnsupported, "model.proj.weight", "codec.Stored")
	err = registry.Save(weights, check.Must(registry.Load(checkpoint)), codec.CastFloats(tensor.BF16), codec.TensorsOnly())
	check.Fails(t, err, errors.ErrUnsupported, "codes and scales")
}

func TestBadSettings(t *testing.T) {
	state := func(text string) edit { return put("proj.weight.quant_state.bitsandbytes__nf4", []byte(text)...) }
	for _, c := range []struct {
		fixture string
		edit    edit
		text    string
	}{
		{"fp8_block", set("weight_block_size", "[4]"), "weight_block_size"},
		{"fp8_block", set("weight_block_size", "[0, 16]"), "weight_block_size"},
		{"fp8_block", set("weight_block_size", "null"), "weight_scale_inv has the shape"},
		{"gptq", set("bits", `"four"`), `"four"`},
		{"gptq", set("bits", "8"), "has the shape"},
		{"gptq", set("group_size", "null"), "no group_size"},
		{"awq", set("group_size", "99999999999"), "group_size"},
		{"mlx", set("group_size", "64"), "scales has the shape"},
		{"mlx", set("bits", "3"), "whole codes"},
		{"compressed_int4", set("config_groups.group_0", "3"), "no num_bits"},
		{"compressed_int4", set("config_groups.group_0.weights.symmetric", "false"), "weight_zero_point is missing"},
		{"compressed_int4", put[int64]("proj.weight_shape", 10, -48), "weight_shape"},
		{"compressed_int4", put[int64]("proj.weight_shape", 10, 1<<30), "weight_packed has the shape"},
		{"bnb_nf4", state(`{"shape": [10, 44]`), "quant_state"},
		{"bnb_nf4", state(`[]`), "no shape"},
		{"bnb_nf4", state(strings.Repeat(" ", 5000)), "at most"},
		{"bnb_nf4", state(`{"shape": [10, 44], "blocksize": 0}`), "blocksize"},
		{"bnb_nf4", state(`{"shape": [10, 4400], "blocksize": 64}`), "bytes"},
		{"bnb_nf4_double", state(`{"shape": [10, 44], "blocksize": 64, "nested_blocksize": 256}`), "nested_offset"},
	} {
		t.Run(c.fixture+" "+c.text, func(t *testing.T) {
			refused(t, edited(t, c.fixture, c.edit), codec.ErrDamaged, c.text)
		})
	}
}

// Without any one part, or with one of another shape, a weight is an error that names it.
func TestEveryPartIsChecked(t *testing.T) {
	optional := []string{"proj.g_idx", "proj.weight_format"}
	eachFixture(t, func(t *testing.T, folder string, _ tensors) {
		name := filepath.Base(folder)
		for key, part := range open(t, filepath.Join(folder, "model.safetensors")) {
			if key == "norm.weight" || key == "proj.input_scale" {
				continue
			}
			module, _, _ := strings.Cut(key, ".")
			flat := check.Must(part.Reshape(-1))
			edits := map[string]edit{
				"doubled": func(e *edition) { e.stored[key] = check.Must(tensor.Concat(0, flat, flat)) },
				"complex": func(e *edition) { e.stored[key] = tensor.Scalar[complex64](1) },
			}
			isRagged := part.DType() == tensor.Float8E4M3FN || name == "awq" && key == "proj.qweight" // a last group may be short
			if len(part.Shape()) > 0 && !isRagged {
				edits["shortened"] = shorten(key)
			}
			if !slices.Contains(optional, key) || name == "gptq_act_order" {
				edits["missing"] = drop(key)
			}
			for how, edit := range edits {
				t.Run(key+" "+how, func(t *testing.T) {
					_, err := registry.Open(edited(t, name, edit))
					check.Fails(t, err, nil, module+".", "codec.Stored")
				})
			}
		}
	})
}

func TestGroupOutOfRange(t *testing.T) {
	for fixture, part := range map[string]string{"gptq": "g_idx", "compressed_int4": "weight_g_idx"} {
		for _, group := range []int32{3, -2} {
			weight := open(t, edited(t, fixture, put("proj."+part, slices.Repeat([]int32{group}, 48)...)))["proj.weight"]
			_, err := tensor.Values[float32](weight)
			check.Fails(t, err, codec.ErrDamaged, part)
		}
	}
}
