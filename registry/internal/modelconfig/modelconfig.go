// Package modelconfig keeps a model's config.json true of the weights that are saved beside it.
package modelconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Result describes the weights of a save.
type Result struct {
	Config   *nested.Dict // nil if there is none
	HasCodes bool         // they are written quantized
	Decoded  bool         // they were quantized, and are not written so
}

// Follow returns the config for a prepared tree, whose tensors are in weights by their full names.
// It does not change config, which may be nil.
func Follow(config *nested.Dict, prepared any, weights *nested.Dict, sc *scope.Scope) (r Result, err error) {
	quantized, restored := stored.Restored(prepared)
	r.Decoded = stored.IsDecoded(prepared)
	r.HasCodes = restored || !r.Decoded && holdsCodes(weights, sc)
	if config = cmp.Or(config, quantized); config == nil {
		return r, nil
	}
	r.Config = copyOf(config)
	r.Config.Delete(checkpoint.WeightsKey) // the weights get their usual name
	if restored || !r.HasCodes {
		r.Decoded = setQuantization(r.Config, quantized) || r.Decoded
	}
	if r.HasCodes && sc.CastFloats == "" { // a cast may leave the scales of a quantized cache
		return r, nil
	}
	setDTypes(r.Config, weights, r.Decoded, sc)
	return r, untie(r.Config, weights)
}

// inner returns the config that config has under key, such as text_config, or nil.
func inner(config *nested.Dict, key any) *nested.Dict {
	name, _ := key.(string)
	v, _ := config.Get(key)
	d, _ := v.(*nested.Dict)
	if _, isModel := d.Get("model_type"); !isModel && !strings.HasSuffix(name, "_config") || slices.Contains(quantizationKeys, name) {
		return nil
	}
	return d
}

// copyOf copies config and the configs in it.
func copyOf(config *nested.Dict) *nested.Dict {
	copied := metadata.Copy(config)
	for key := range config.Keys() {
		if d := inner(config, key); d != nil {
			copied.Set(key, copyOf(d))
		}
	}
	return copied
}

// each visits config and the configs in it.
func each(config *nested.Dict, visit func(*nested.Dict)) {
	visit(config)
	for key := range config.Keys() {
		if d := inner(config, key); d != nil {
			each(d, visit)
		}
	}
}

// quantizationKeys are those of transformers, of MLX, and of the first compressed-tensors.
var quantizationKeys = []string{"quantization_config", "quantization", "compression_config"}

// setQuantization gives config the quantization of another, which may be nil. It reports whether it removed any.
func setQuantization(config, from *nested.Dict) (removed bool) {
	for _, key := range quantizationKeys {
		old, _ := config.Get(key)
		if v, ok := from.Get(key); ok {
			config.Set(key, v)
		} else if _, isDict := old.(*nested.Dict); isDict {
			config.Delete(key)
			removed = true
		}
	}
	for key := range config.Keys() {
		if d := inner(config, key); d != nil {
			removed = setQuantization(d, inner(from, key)) || removed
		}
	}
	return removed
}

// holdsCodes reports whether tensors that no convention decoded may be those of a quantized model, by any method.
func holdsCodes(weights *nested.Dict, sc *scope.Scope) bool {
	if stored.FindCodes(weights) != "" {
		return true
	}
	for key, v := range weights.All() {
		name, a := key.(string), (*array.Array)(v.(*tensor.Tensor)).Resolve()
		isMask := strings.HasSuffix(name, "bias") // GPT-J and its kin store their attention masks as bytes
		if stored.HoldsCodes(a.DType()) && a.DType() != sc.CastFloats && !isMask || stored.IsActivationScale(name) || stored.Undecoded(a) != nil {
			return true
		}
	}
	return false
}

// modelDTypes are those in which transformers can build a model.
var modelDTypes = []dtype.Type{dtype.Float16, dtype.BFloat16, dtype.Float32, dtype.Float64}

// setDTypes names the dtype that most elements have, where the config names one that no weight has or the weights were decoded.
func setDTypes(config, weights *nested.Dict, decoded bool, sc *scope.Scope) {
	counts := map[dtype.Type]int64{}
	for _, v := range weights.All() {
		t := v.(*tensor.Tensor)
		counts[dtype.Type(t.DType())] += t.Len()
	}
	most := slices.MaxFunc(modelDTypes, func(a, b dtype.Type) int { return cmp.Compare(counts[a], counts[b]) })
	if counts[most] == 0 {
		return
	}
	named := false
	each(config, func(d *nested.Dict) {
		for _, key := range []string{"dtype", "torch_dtype"} {
			v, ok := d.Get(key)
			name, _ := v.(string)
			named = named || ok && d == config
			isStale := slices.Contains(modelDTypes, dtype.Type(name)) && (decoded || counts[dtype.Type(name)] == 0)
			if isStale || ok && v == nil && d == config && sc.CastFloats != "" {
				d.Set(key, string(most))
			}
		}
	})
	// Other libraries pass every key of a config to a constructor.
	if _, isTransformers := config.Get("model_type"); isTransformers && !named && sc.CastFloats != "" {
		config.Set("dtype", string(most))
	}
}
