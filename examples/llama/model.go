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
type Attention struct{ QProj, KProj, VProj, OProj Linear }

// MLP is the gated feed-forward network.
type MLP struct{ GateProj, UpProj, DownProj Linear }

// Linear is nn.Linear with no bias.
type Linear struct{ Weight [][]float32 }

// RMSNorm is nn.RMSNorm.
type RMSNorm struct{ Weight []float32 }

// Config is what the forward pass needs of config.json.
type Config struct {
	HeadDim     int
	RMSNormEps  float64
	RopeTheta   float64
	RopeScaling map[string]any // null, unless the context was extended
	EOSTokenID  TokenIDs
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
