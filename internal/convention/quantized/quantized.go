// Package quantized is the convention of a model folder whose weights are
// stored as codes and scales. Each method has a file, which describes them to package dequant.
package quantized

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// methods is keyed by the config's quant_method.
var methods = map[string]func(settings) (method, error){
	"awq":                awq,
	"bitsandbytes":       bitsandbytes,
	"compressed-tensors": compressed,
	"fp8":                fp8,
	"gptq":               gptq,
	"mlx":                mlx,
	"mxfp4":              mxfp4,
}

// method is called for each stored tensor. If that is the one by which a weight is
// found, it takes the weight's parts and returns its value. Otherwise it returns nil.
type method func(*weight) *tensor.Tensor

// Applies reports whether the config or the keys say that the model is quantized.
func Applies(t *stored.Tree) bool {
	return inConfig(t.Config) != nil || stored.FindCodes(t.Root) != ""
}

// Decode replaces the parts of each quantized weight with its value.
func Decode(t *stored.Tree) error {
	config, err := findSettings(t)
	if err != nil {
		return withCure(err)
	}
	name := methodName(config)
	if methods[name] == nil {
		return withCure(fault.Unsupported("the model is quantized by the method %s, which is not known", fault.Quote(name)))
	}
	decode, err := methods[name](config)
	if err != nil {
		return withCure(err)
	}
	modules := map[string]bool{} // whose weight is decoded
	for key, found := range tensors(t) {
		w := &weight{tree: t, foundKey: key, found: found, key: key, label: name, err: found.Err()}
		value := decode(w)
		if w.err != nil {
			return fault.AtKey(withCure(fault.AsDamaged(w.err)), w.key)
		}
		if value == nil {
			continue
		}
		if err := t.Scope.Reserve(budget.Tensor * int64(1+len(w.parts))); err != nil {
			return err
		}
		if err := t.Decoded(w.key, w.label, value, w.parts...); err != nil {
			return err
		}
		if module, last := splitKey(w.key); last == "weight" {
			modules[module] = true
		}
	}
	return checkRest(t, name, modules)
}

// checkRest refuses a part that no weight took, since it would pass for a weight itself. It also marks the extras.
func checkRest(t *stored.Tree, method string, modules map[string]bool) error {
	rest := new(nested.Dict)
	for key, value := range t.Root.All() {
		if name, _ := key.(string); !t.IsTaken(name) {
			rest.Set(key, value)
		}
	}
	leftOver := stored.FindCodes(rest)
	for key, value := range tensors(t) {
		switch module, last := splitKey(key); {
		case t.IsTaken(key):
		case stored.OnlyForCodes(key, value):
			t.Extra(key)
		case modules[module] && last != "bias", isPart(key, value):
			leftOver = cmp.Or(leftOver, key)
		}
	}
	if leftOver == "" {
		return nil
	}
	err := fault.Unsupported("this part of a quantized weight is left over: its other parts are missing, or are not in a known layout of %s", method)
	return fault.AtKey(withCure(err), leftOver)
}

// isPart reports whether a tensor of a quantized model would be a part of a weight under any method.
func isPart(key string, t *tensor.Tensor) bool {
	module, last := splitKey(key)
	isMask := strings.HasSuffix(last, "bias") || strings.HasSuffix(last, "mask") // GPT-J and its kin store theirs as bytes
	isMatrix := len(t.Shape()) > 1 && t.DType() != tensor.Int32 && !isMask       // int32 may be a table of indexes
	if (last == "weight" || isMatrix) && stored.HoldsCodes(dtype.Type(t.DType())) {
		return true
	}
	switch last {
	case "qweight", "qzeros", "g_idx", "scales", "biases", "SCB",
		"weight_format", "weight_packed", "weight_shape", "weight_zero_point", "weight_g_idx", "weight_global_scale":
		return true
	}
	return strings.HasPrefix(last, "weight_scale") ||
		strings.HasSuffix(last, "_scale_inv") ||
		strings.HasSuffix(last, "_packed") ||
		strings.HasSuffix(module, ".weight.")
}

// splitKey cuts a key after its last dot.
func splitKey(key string) (module, last string) {
	at := strings.LastIndexByte(key, '.') + 1
	return key[:at], key[at:]
}

// withCure says how to open a model that cannot be decoded.
func withCure(err error) error {
	if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fault.ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w; %w gives the tensors as they are stored", err, fault.Cure("codec.Stored"))
}
