package quantized

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
)

// settings is a JSON object, or nil. A null counts as absent.
type settings struct{ *nested.Dict }

func (s settings) get(key string) any {
	v, _ := s.Get(key)
	return v
}

func asSettings(v any) settings {
	d, _ := v.(*nested.Dict)
	return settings{d}
}

func (s settings) object(key string) settings { return asSettings(s.get(key)) }

// text returns a setting in lower case, or "" if it is absent.
func (s settings) text(key string) string {
	switch v := s.get(key).(type) {
	case nil:
		return ""
	case string:
		return strings.ToLower(v)
	default:
		return nested.Repr(v)
	}
}

// oneOf refuses a layout: a setting that is given, and is none of the known texts.
func (s settings) oneOf(key string, known ...string) error {
	if text := s.text(key); text != "" && !slices.Contains(known, text) {
		return fault.Unsupported("the weights are quantized with the %s %s, which is not known", key, fault.Quote(text))
	}
	return nil
}

func (s settings) invalid(key, want string) error {
	if s.get(key) == nil {
		return fault.Damaged("the quantization's settings have no %s", key)
	}
	return fault.Damaged("the quantization's %s is %s, and not %s", key, fault.Quote(s.text(key)), want)
}

func positive(v any) (int, bool) {
	n, _ := v.(int64)
	return int(n), n > 0 && n <= math.MaxInt32
}

// size returns a setting that must be a positive integer.
func (s settings) size(key string) (int, error) {
	if n, ok := positive(s.get(key)); ok {
		return n, nil
	}
	return 0, s.invalid(key, "a positive integer")
}

// sizes returns a setting that must be a list of from least to most positive integers. After an error it is zeros.
func (s settings) sizes(key string, least, most int) ([]int, error) {
	items, _ := nested.Items(s.get(key))
	if sizes, ok := lengths(items); ok && len(sizes) >= least && len(sizes) <= most {
		return sizes, nil
	}
	return make([]int, least), s.invalid(key, "a shape")
}

func lengths[T any](values []T) ([]int, bool) {
	result := make([]int, len(values))
	for i, v := range values {
		var ok bool
		if result[i], ok = positive(v); !ok {
			return nil, false
		}
	}
	return result, true
}

func (s settings) blockSize(key string) (rows, columns int, err error) {
	block, err := s.sizes(key, 2, 2)
	return block[0], block[1], err
}

// groupSize returns the columns in a group, or 0 for the whole row, which tools write as -1.
func (s settings) groupSize() (int, error) {
	if s.get("group_size") == int64(-1) {
		return 0, nil
	}
	return s.size("group_size")
}

// bits returns the width of a code, which must be one of the known ones.
func (s settings) bits(key string, known ...int) (int, error) {
	bits, err := s.size(key)
	if err == nil && !slices.Contains(known, bits) {
		err = fault.Unsupported("the weights have codes of %d bits, and their method is known only with %v", bits, known)
	}
	return bits, err
}

// inConfig returns the quantization's settings in a model's config, or nil.
func inConfig(config *nested.Dict) *nested.Dict {
	top := settings{config}
	for _, s := range []settings{top, top.object("text_config"), top.object("llm_config"), top.object("language_config")} {
		// MLX's own key comes first, since it may keep the settings of the model that it converted.
		if own := s.object("quantization"); own.get("bits") != nil {
			return own.Dict
		}
		for _, key := range []string{"quantization_config", "compression_config"} {
			if found := s.object(key); found.Len() > 0 {
				return found.Dict
			}
		}
	}
	return nil
}

// sideFiles are where tools keep the settings if config.json has none.
var sideFiles = []struct{ name, method string }{
	{"quantize_config.json", "gptq"},
	{"quant_config.json", "awq"},
	{"hf_quant_config.json", "modelopt"},
}

// findSettings returns the quantization's settings. If they are in a side file, it adds them to the tree's config.
func findSettings(t *stored.Tree) (settings, error) {
	if found := inConfig(t.Config); found != nil {
		return settings{found}, nil
	}
	for _, file := range sideFiles {
		side, err := t.Neighbour(file.name)
		if err != nil {
			return settings{}, err
		}
		if side == nil {
			continue
		}
		found := nested.NewDict(nested.Entry{Key: "quant_method", Value: file.method})
		for key, value := range side.All() {
			found.Set(cmp.Or(awqNames[key], key), value)
		}
		config := new(nested.Dict)
		for key, value := range t.Config.All() {
			config.Set(key, value)
		}
		config.Set("quantization_config", found)
		t.Config = config
		return settings{found}, nil
	}
	return settings{}, fault.Unsupported("%s looks like a quantized weight's codes, but no config in the folder names the method",
		fault.Quote(stored.FindCodes(t.Root)))
}

// awqNames gives config.json's names for the settings in quant_config.json.
var awqNames = map[any]any{"w_bit": "bits", "q_group_size": "group_size"}

// methodName returns quant_method, or what tools that do not write it mean.
func methodName(s settings) string {
	switch name := s.text("quant_method"); {
	case name != "":
		return name
	case s.get("load_in_4bit") == true || s.get("load_in_8bit") == true:
		return "bitsandbytes"
	case s.get("bits") == nil:
		return s.text("quant_algo")
	case s.get("desc_act") != nil:
		return "gptq"
	}
	return "mlx"
}
