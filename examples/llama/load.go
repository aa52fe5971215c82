package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

// The three projections that Attention has as one.
var separate = []string{"q_proj.weight", "k_proj.weight", "v_proj.weight"}

// loadConfig reads a folder's config.json, or a GGUF's keys.
func loadConfig(path string, opts ...codec.Option) (*Config, error) {
	c := new(Config)
	if err := record.Load(path, c, record.FromMetadata(), record.With(opts...)); err != nil {
		return nil, err
	}
	if c.RopeScaling != nil {
		return nil, errors.New("this forward pass has no rope_scaling")
	}
	if c.Heads <= 0 {
		return nil, errors.New("the config has no attention heads")
	}
	c.HeadDim = cmp.Or(c.HeadDim, c.HiddenSize/c.Heads)
	return c, nil
}

// loadWeights reads each layer's q, k and v straight into its one matrix.
func loadWeights(path string, c *Config, opts ...codec.Option) (*Llama, error) {
	rules := []record.Option{record.With(opts...)}
	if c.GGUFArchitecture != "" {
		rules = append(rules, fromGGUF(c.HeadDim)...)
	}
	m := new(Llama)
	return m, record.Load(path, m, append(rules, record.Concat("qkv.weight", 0, separate...))...)
}

// save writes the weights under the names of Transformers.
func (m *Llama) save(path string, c *Config) error {
	rows := []int{c.Heads * c.HeadDim, c.KVHeads * c.HeadDim, c.KVHeads * c.HeadDim}
	return record.Save(path, m, record.SplitAt("qkv.weight", 0, rows, separate...))
}

// fromGGUF returns the rules that give a GGUF's tensors the names and the layout of Transformers.
func fromGGUF(headDim int) []record.Option {
	// q, k and v may be quantized differently, and only tensors of one dtype can be joined.
	decode := func(from ...*tensor.Tensor) (*tensor.Tensor, error) { return from[0].Convert(tensor.Float32) }
	reorder := func(from ...*tensor.Tensor) (*tensor.Tensor, error) {
		t, err := separatePairs(from[0], headDim)
		if err != nil {
			return nil, err
		}
		return decode(t)
	}
	return []record.Option{
		record.Derive("self_attn.q_proj.weight", reorder, "attn_q.weight"),
		record.Derive("self_attn.k_proj.weight", reorder, "attn_k.weight"),
		record.Derive("self_attn.v_proj.weight", decode, "attn_v.weight"),
		record.Remap(`^token_embd\.`, "model.embed_tokens."),
		record.Remap(`^blk\.`, "model.layers."),
		record.Remap(`\.attn_norm\.`, ".input_layernorm."),
		record.Remap(`\.attn_output\.`, ".self_attn.o_proj."),
		record.Remap(`\.ffn_norm\.`, ".post_attention_layernorm."),
		record.Remap(`\.ffn_(gate|up|down)\.`, ".mlp.${1}_proj."),
		record.Remap(`^output_norm\.`, "model.norm."),
		record.Remap(`^output\.`, "lm_head."),
	}
}

// separatePairs undoes the rotary permutation: llama.cpp puts the two rows that
// rotate together side by side, and Transformers puts one in each half of the head.
func separatePairs(t *tensor.Tensor, headDim int) (*tensor.Tensor, error) {
	shape := t.Shape()
	if len(shape) != 2 || headDim < 2 || shape[0]%headDim != 0 {
		return nil, fmt.Errorf("want heads of %d rows, got %v", headDim, t)
	}
	var rows []int
	for head := 0; head < shape[0]; head += headDim {
		for half := range 2 {
			for pair := range headDim / 2 {
				rows = append(rows, head+2*pair+half)
			}
		}
	}
	return t.Take(0, rows)
}
