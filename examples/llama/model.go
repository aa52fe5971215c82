package main

import "github.com/tensorio/tensorio/record"

// Llama mirrors LlamaForCausalLM of Hugging Face's Transformers. Its slices get
// float32, whatever the checkpoint holds.
type Llama struct {
	Embedding [][]float32 `tensor:"model.embed_tokens.weight"`
	Layers    []Layer     `tensor:"model.layers"`
	Norm      RMSNorm     `tensor:"model.norm"`
	// A checkpoint with tied weights has no lm_head.
	Head [][]float32 `tensor:"lm_head.weight,fallback=model.embed_tokens.weight"`
}

// Layer is one decoder layer.
type Layer struct {
	InputLayernorm         RMSNorm
	SelfAttn               Attention
	PostAttentionLayernorm RMSNorm
	MLP                    MLP
}

// Attention is grouped-query self-attention.
type Attention struct {
	QKV   Linear // the rows of q_proj, k_proj and v_proj
	OProj Linear
}

// MLP is the gated feed-forward network.
type MLP struct{ GateProj, UpProj, DownProj Linear }

// Linear is nn.Linear with no bias.
type Linear struct{ Weight [][]float32 }

// RMSNorm is nn.RMSNorm.
type RMSNorm struct{ Weight []float32 }

// Config is what the forward pass needs of config.json. The fallbacks are a GGUF's keys.
type Config struct {
	HiddenSize  int      `tensor:"hidden_size,fallback=llama.embedding_length"`
	Heads       int      `tensor:"num_attention_heads,fallback=llama.attention.head_count"`
	KVHeads     int      `tensor:"num_key_value_heads,fallback=llama.attention.head_count_kv"`
	HeadDim     int      `tensor:"head_dim,optional,fallback=llama.attention.key_length"`
	RMSNormEps  float64  `tensor:"rms_norm_eps,fallback=llama.attention.layer_norm_rms_epsilon"`
	RopeTheta   float64  `tensor:"rope_theta,fallback=llama.rope.freq_base"`
	RopeScaling any      `tensor:"rope_scaling,optional,fallback=llama.rope.scaling.factor"` // nil, unless the context was extended
	EOSTokenID  TokenIDs `tensor:"eos_token_id,fallback=tokenizer.ggml.eos_token_id"`

	GGUFArchitecture string `tensor:"general.architecture,optional"` // empty for a folder
}

// TokenIDs is a list of tokens, which a config may also give as a single number.
type TokenIDs []int

// UnmarshalTree implements record.Unmarshaler.
func (ids *TokenIDs) UnmarshalTree(tree any) error {
	if _, single := tree.(int64); single {
		*ids = make(TokenIDs, 1)
		return record.Decode(tree, &(*ids)[0])
	}
	return record.Decode(tree, (*[]int)(ids))
}
