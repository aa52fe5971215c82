package stored

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// signs lists how the key of a quantized weight's part ends, and how that of its codes ends instead.
var signs = []struct {
	part, codes string
	anyDType    bool
}{
	{part: "weight_scale", codes: "weight"},
	{part: "weight_scale_inv", codes: "weight"},
	{part: "_proj_scale_inv", codes: "_proj"},
	{part: "weight_packed", codes: "weight_packed"},
	{part: "qweight", codes: "qweight"},
	{part: "SCB", codes: "weight"},
	{part: ".absmax", codes: "", anyDType: true},
	{part: "_scales", codes: "_blocks"},
	{part: "scales", codes: "weight"},
	{part: ".s", codes: ".B"},               // Marlin
	{part: "q_scale", codes: "q_weight"},    // ExLlamaV2
	{part: ".W_q", codes: ".W_q"},           // HQQ
	{part: "scale_weight", codes: "weight"}, // ComfyUI
}

// FindCodes returns the key of a tensor of tree that looks like a quantized weight's codes, or "".
// It opens a shard only for a key that does.
func FindCodes(tree any) string {
	root, _ := tree.(*nested.Dict)
	for key := range root.Keys() {
		name, _ := key.(string)
		if strings.HasSuffix(name, ".weight") || strings.HasSuffix(name, ".bias") { // most keys of most files
			continue
		}
		for _, sign := range signs {
			module, ok := strings.CutSuffix(name, sign.part)
			if !ok {
				continue
			}
			v, _ := root.Get(module + sign.codes)
			if t, ok := v.(*tensor.Tensor); ok && (sign.anyDType || t.Err() != nil || HoldsCodes(dtype.Type(t.DType()))) {
				return module + sign.codes
			}
		}
	}
	return ""
}

// IsPart reports whether key ends like that of a quantized weight's scales or packed codes.
func IsPart(key string) bool {
	for _, sign := range signs {
		if strings.HasSuffix(key, sign.part) {
			return true
		}
	}
	return false
}

// HoldsCodes reports whether tools store codes in this dtype, and seldom anything else.
func HoldsCodes(t dtype.Type) bool {
	switch t.Kind() {
	case dtype.Signed, dtype.Unsigned:
		return t.Size() <= 4
	case dtype.Float:
		return t.Size() == 1
	}
	return t == dtype.Float4E2M1FNx2
}

// NoteCodes records that the load under sc gives codes and scales, and not the weights that they stand for.
func NoteCodes(sc *scope.Scope) {
	if sc.Stored {
		sc.Origin.NoteCodes(fault.Unsupported("the weights are quantized, and were opened as their codes and scales; to decode them, leave out %w", fault.Cure("codec.Stored")))
	} else {
		sc.Origin.NoteCodes(errAlone)
	}
}

var errAlone = fault.Unsupported("these are the codes and scales of quantized weights; " +
	"to decode them, open the model's folder, with the config.json that names the method")

// Undecoded returns an error that says how to get the weights, if a is from a load that gave codes and scales.
func Undecoded(a *array.Array) error {
	for _, s := range array.Sources(a) {
		if err := s.Scope().Origin.Codes(); err != nil {
			return err
		}
	}
	return nil
}

// CheckCast refuses to cast or densify codes as if they were weights.
func CheckCast(a *array.Array) error {
	if !HoldsCodes(a.DType()) {
		return nil
	}
	return Undecoded(a)
}
