package gguf

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const (
	architectureKey = "general.architecture"
	fileTypeKey     = "general.file_type"
	blockVersionKey = "general.quantization_version"
	blockVersion    = 2
)

// fileTypes has llama.cpp's labels for a file whose matrices are mostly of one dtype.
var fileTypes = map[tensor.DType]uint32{
	tensor.Float32: 0, tensor.Float16: 1, tensor.Q4_0: 2, tensor.Q4_1: 3, tensor.Q8_0: 7, tensor.Q5_0: 8, tensor.Q5_1: 9, tensor.BF16: 32,
}

// llama-quantize leaves alone the matrices that have one of these names, or one of these parts in their name.
var (
	sparedNames = []string{"position_embd.weight", "token_types.weight"}
	sparedParts = strings.Fields(`
		_norm.weight ffn_gate_inp.weight attn_rel_b.weight
		altup laurel per_layer_model_proj
		ssm_conv1d shortconv.conv.weight
		time_mix_first.weight time_mix_lerp_fused.weight time_mix_decay_w1.weight time_mix_decay_w2.weight
		time_mix_w0.weight time_mix_w1.weight time_mix_w2.weight
		time_mix_v0.weight time_mix_v1.weight time_mix_v2.weight
		time_mix_a0.weight time_mix_a1.weight time_mix_a2.weight
		time_mix_g1.weight time_mix_g2.weight
		.position_embd .rel_pos .patch_embd .patch_merger sam.pos_embd sam.neck. sam.net_`)
)

// caster applies codec.CastFloats as llama-quantize would. llama.cpp aborts on
// a model whose norms, biases or small tables are not float32.
type caster struct {
	dst     *codec.Sink
	isModel bool // the file names an architecture
}

func newCaster(dst *codec.Sink, metadata *nested.Dict) caster {
	_, isModel := metadata.Get(architectureKey)
	return caster{dst: dst, isModel: isModel}
}

// inModel reports whether llama.cpp may know a tensor of this name. Its names all have a dot.
func (c caster) inModel(name string) bool { return c.isModel && strings.Contains(name, ".") }

// spares reports whether the tensor keeps its dtype in a cast to a narrow one.
func (c caster) spares(name string, shape []int) bool {
	if len(shape) < 2 || slices.Contains(sparedNames, name) {
		return true
	}
	isOneRow := !slices.ContainsFunc(shape[:len(shape)-1], func(dim int) bool { return dim > 1 }) // to ggml, a vector
	if c.inModel(name) && (isOneRow || !strings.HasSuffix(name, "weight")) {
		return true
	}
	return slices.ContainsFunc(sparedParts, func(part string) bool { return strings.Contains(name, part) })
}

func (c caster) cast(name string, t *tensor.Tensor) (*tensor.Tensor, error) {
	to, _ := c.dst.Casts()
	switch {
	case to == "":
		return t, nil
	case to == tensor.Float32 || to == tensor.Float64 || !c.spares(name, t.Shape()):
		return c.dst.Cast(t, to)
	case !slices.Contains(tensorTypes[:], t.DType()): // such as an 8-bit float
		return c.dst.Cast(t, tensor.Float32)
	}
	return t, nil
}

// relabel keeps general.file_type true after a cast, or after blocks were decoded.
func (c caster) relabel(metadata *nested.Dict, members []member) {
	to, densify := c.dst.Casts()
	if to == "" && !densify {
		return
	}
	_, labeled := metadata.Get(fileTypeKey)
	var commonest tensor.DType
	elements, inModel := map[tensor.DType]int64{}, false
	for _, m := range members {
		if c.spares(m.name, m.shape) {
			continue
		}
		d := tensorTypes[m.typeNumber]
		elements[d] += m.elements
		if elements[d] > elements[commonest] {
			commonest = d
		}
		inModel = inModel || c.inModel(m.name)
	}
	// Blocks that were not decoded are unchanged, so their label stays too.
	if commonest == "" || commonest.Kind() == tensor.KindBlock && commonest != to || !labeled && !inModel {
		return
	}
	if label, ok := fileTypes[commonest]; ok {
		metadata.Set(fileTypeKey, tensor.Scalar(label))
	} else {
		metadata.Delete(fileTypeKey)
	}
	if inModel && commonest.Kind() == tensor.KindBlock {
		metadata.Set(blockVersionKey, tensor.Scalar(uint32(blockVersion)))
	}
}
