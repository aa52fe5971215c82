package stored

import (
	"iter"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// signs lists how the key of a quantized weight's part ends, and how that of its codes ends instead.
var signs = []struct{ part, codes string }{
	{"_proj_scale", "_proj"}, // stacked experts
	{"_proj_scale_inv", "_proj"},
	{"_scales", "_blocks"},
	{"weight_packed", "weight_packed"},
	{"qweight", "qweight"},
	{"SCB", "weight"},
	{".absmax", ""},
	{".s", ".B"},                     // Marlin
	{"q_scale", "q_weight"},          // ExLlamaV2
	{".trellis", ".trellis"},         // ExLlamaV3
	{".W_q", ".W_q"},                 // HQQ
	{".codebooks", ".codes"},         // AQLM
	{"._scale", "._data"},            // Quanto
	{"._scale", "._data._data"},      // Quanto, with 4 bits
	{"weight_scale", "weight_qdata"}, // torchao
}

// codesOf yields the keys under which a weight's codes would be, if key were that of one of its parts.
func codesOf(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		at := strings.LastIndexByte(key, '.') + 1
		if last := key[at:]; last == "weight" || last == "bias" { // most keys of most files
			return
		}
		// Each tool has its own name for scales. Outside a module, a "scale" beside a "weight" may be any data.
		isScale := strings.Contains(key[at:], "scal") && (at > 0 || strings.HasPrefix(key, "weight_"))
		if isScale && !yield(key[:at]+"weight") {
			return
		}
		for _, sign := range signs {
			if stem, ok := strings.CutSuffix(key, sign.part); ok && !yield(stem+sign.codes) {
				return
			}
		}
	}
}

// maxSections is the most keys of a root that may be a training checkpoint, with a state dict under one of them.
const maxSections = 64

// FindCodes returns the path of a tensor of tree that looks like a quantized weight's codes, or "".
// It opens a shard only for a key that does.
func FindCodes(tree any) string {
	root, _ := tree.(*nested.Dict)
	if key := findCodes(root); key != "" || root.Len() > maxSections || root == nil {
		return key
	}
	sections, _ := walk.Tree.ChildrenUnread(root)
	for section, value := range sections {
		inner, _ := value.(*nested.Dict)
		if codes := findCodes(inner); codes != "" {
			return section + "." + codes
		}
	}
	return ""
}

func findCodes(d *nested.Dict) string {
	for key := range d.Keys() {
		part, _ := key.(string)
		for codes := range codesOf(part) {
			v, _ := d.Get(codes)
			anyDType := strings.HasSuffix(part, ".absmax") // bitsandbytes may store its bytes as floats
			if t, ok := v.(*tensor.Tensor); ok && (anyDType || t.Err() != nil || HoldsCodes(dtype.Type(t.DType()))) {
				return codes
			}
		}
	}
	return ""
}

// IsPart reports whether key is like that of a quantized weight's scales or packed codes.
func IsPart(key string) bool {
	for range codesOf(key) {
		return true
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

// IsActivationScale reports whether key is like that of a scale of activations or of a cache, which scales no weight.
func IsActivationScale(key string) bool {
	switch key[strings.LastIndexByte(key, '.')+1:] {
	case "input_scale", "input_global_scale", "input_zero_point", "input_scale_ub", "activation_scale", "act_scale",
		"output_scale", "output_zero_point", "k_scale", "v_scale", "q_scale", "kv_scale", "prob_scale", "k_zero_point", "v_zero_point":
		return true
	}
	return strings.HasSuffix(key, expertScales)
}

// expertScales ends the key of the activations' scales of stacked experts, which has one for each.
const expertScales = "_proj_activation_scale"

// OnlyForCodes reports whether the plain model has no use for a value. It may have
// for a vector that is named like a scale of activations, since some models learn one.
func OnlyForCodes(key string, value any) bool {
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return strings.HasSuffix(key, ".weight_format") // of bitsandbytes
	}
	return IsActivationScale(key) && (len(t.Shape()) != 1 || t.Len() == 1 || strings.HasSuffix(key, expertScales))
}
