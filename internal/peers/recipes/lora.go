package recipes

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// MergeLoRA returns base's tree with a PEFT adapter merged in, for record.Decode or registry.Save.
func MergeLoRA(base, adapter *codec.File) (any, error) {
	var c struct {
		LoraAlpha                       float64
		TargetModules                   []string
		AlphaPattern                    map[string]float64
		UseRSLoRA, UseDoRA, FanInFanOut bool
	}
	if err := record.Decode(adapter, &c, record.FromMetadata()); err != nil {
		return nil, err
	}
	if c.UseDoRA || c.FanInFanOut || len(c.AlphaPattern) > 0 {
		return nil, errors.New("use_dora, fan_in_fan_out and alpha_pattern are not handled")
	}
	merge := func(from ...*tensor.Tensor) (*tensor.Tensor, error) {
		var w, a, b [][]float32
		if err := errors.Join(record.Decode(from[0], &w), record.Decode(from[1], &a), record.Decode(from[2], &b)); err != nil {
			return nil, err
		}
		if len(w) == 0 || len(a) == 0 || len(b) != len(w) || len(b[0]) != len(a) || len(a[0]) != len(w[0]) {
			return nil, fmt.Errorf("the shapes %v do not fit", from)
		}
		scale := c.LoraAlpha / float64(len(a))
		if c.UseRSLoRA {
			scale = c.LoraAlpha / math.Sqrt(float64(len(a)))
		}
		for i, row := range w {
			for r := range a {
				for j := range row {
					row[j] += float32(scale) * b[i][r] * a[r][j]
				}
			}
		}
		return tensor.New(slices.Concat(w...), from[0].Shape()...)
	}

	both := new(nested.Dict)
	add := func(key string, leaf any) error {
		both.Set(strings.TrimPrefix(key, "base_model.model."), leaf)
		return nil
	}
	if err := errors.Join(base.Walk(add), adapter.Walk(add)); err != nil {
		return nil, err
	}
	var rules []record.Option
	for _, m := range c.TargetModules {
		rules = append(rules, record.Derive(m+".weight", merge, m+".weight", m+".lora_A.weight", m+".lora_B.weight"))
	}
	return record.Select(both, rules...)
}
