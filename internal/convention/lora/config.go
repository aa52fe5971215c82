package lora

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
)

// notSums are the settings under which an adapter does more than add to weights.
var notSums = []string{
	"alora_invocation_tokens", "arrow_config", "layer_replication", "target_parameters",
	"trainable_token_indices", "use_bdlora", "use_qalora",
}

// plainStarts are the named values of init_lora_weights that leave the base as it is.
var plainStarts = []string{"gaussian", "eva", "orthogonal"}

func checkPlainSum(config *nested.Dict) error {
	if method := setting(config, "peft_type"); method != "LORA" {
		return fault.Unsupported("its peft_type is %s, and only LORA can be merged", nested.Repr(method))
	}
	for _, name := range notSums {
		if isSet(config, name) {
			return fault.Unsupported("it has %s, so it is no plain sum, and cannot be merged", name)
		}
	}
	if start, ok := setting(config, "init_lora_weights").(string); ok && !slices.Contains(plainStarts, strings.ToLower(start)) {
		return fault.Unsupported("its init_lora_weights of %s alters the base, so it is no plain sum; have PEFT save it as a plain LoRA", fault.Quote(start))
	}
	return nil
}

func setting(config *nested.Dict, name string) any {
	value, _ := config.Get(name)
	return value
}

// isSet reports whether a setting is true by Python's rules.
func isSet(config *nested.Dict, name string) bool {
	switch value := setting(config, name).(type) {
	case *nested.Dict:
		return value.Len() > 0
	case *nested.List:
		return len(value.Items) > 0
	default:
		return value != nil && value != false && value != int64(0) && value != ""
	}
}

// numbers returns a setting's value for each module. The first of the patterns that matches a module overrides it.
func numbers(config *nested.Dict, name, patternsName string, modules []*module, sc *scope.Scope) ([]float64, error) {
	patterns, ok := setting(config, patternsName).(*nested.Dict)
	if !ok && isSet(config, patternsName) {
		return nil, fault.Damaged("its %s is not an object", patternsName)
	}
	var text int64 // that each pattern is matched with
	for _, m := range modules {
		text += int64(len(m.name))
	}
	if err := sc.Limits.CheckValues(saturate.Mul(text, int64(patterns.Len()))); err != nil {
		return nil, fault.AtKey(err, patternsName)
	}
	overrides := map[*module]any{}
	for key, value := range patterns.All() {
		pattern, err := compile(key.(string)) // a key in JSON
		if err != nil {
			return nil, fault.AtKey(err, patternsName)
		}
		for _, m := range modules {
			if err := sc.Canceled(); err != nil {
				return nil, err
			}
			if _, done := overrides[m]; !done && pattern.MatchString(m.name) {
				overrides[m] = value
			}
		}
	}
	values := make([]float64, len(modules))
	for i, m := range modules {
		value, overridden := overrides[m]
		if !overridden {
			value = setting(config, name)
		}
		number, ok := value.(float64)
		if whole, isWhole := value.(int64); isWhole {
			number, ok = float64(whole), true
		}
		if !ok || math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fault.AtKey(fault.Damaged("its %s is %s, not a finite number", name, nested.Describe(value)), m.name)
		}
		values[i] = number
	}
	return values, nil
}

// compile returns the expression that PEFT makes of a key of rank_pattern or alpha_pattern.
func compile(key string) (*regexp.Regexp, error) {
	const maxLength = 4 << 10 // a repeat can make a thousand instructions of a few bytes
	if len(key) > maxLength {
		return nil, fault.Unsupported("the pattern %s is longer than %d bytes", fault.Quote(key), maxLength)
	}
	pattern, err := regexp.Compile(`^(?:(.*\.)?(` + key + `)$)`)
	if err != nil || strings.Contains(key, "{,") { // Go takes Python's {,n} for plain text
		return nil, fault.Unsupported("the pattern %s is not one that Go's regexp has, which lacks lookarounds, backreferences and {,n}; "+
			"name the modules in another way", fault.Quote(key))
	}
	return pattern, nil
}

// setScales gives each module the factor of its product, and checks its rank.
func setScales(config *nested.Dict, modules []*module, sc *scope.Scope) error {
	ranks, err := numbers(config, "r", "rank_pattern", modules, sc)
	if err != nil {
		return err
	}
	alphas, err := numbers(config, "lora_alpha", "alpha_pattern", modules, sc)
	if err != nil {
		return err
	}
	for i, m := range modules {
		rank := ranks[i]
		if rank < 1 || rank != float64(m.a.Shape()[0]) {
			return fault.AtKey(fault.Damaged("its config gives the rank %v, but A has the shape %v", rank, m.a.Shape()), m.name)
		}
		if isSet(config, "use_rslora") {
			rank = math.Sqrt(rank)
		}
		m.scale = float32(alphas[i] / rank)
	}
	return nil
}
