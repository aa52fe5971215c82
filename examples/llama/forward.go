package main

import (
	"math"
	"slices"
)

// logits returns, for each token, the scores of the token that follows it.
func (m *Llama) logits(c *Config, tokens []int) [][]float32 {
	caches := make([]cache, len(m.Layers))
	var out [][]float32
	for _, token := range tokens {
		x := slices.Clone(m.Embedding[token])
		for i, layer := range m.Layers {
			addScaled(x, 1, layer.SelfAttn.apply(c, &caches[i], layer.InputLayernorm.apply(c, x)))
			addScaled(x, 1, layer.MLP.apply(layer.PostAttentionLayernorm.apply(c, x)))
		}
		out = append(out, Linear{m.Head}.apply(m.Norm.apply(c, x)))
	}
	return out
}

// A cache holds one layer's keys and values for the tokens so far, by position
// and then by head.
type cache struct{ keys, values [][][]float32 }

func (a Attention) apply(c *Config, past *cache, x []float32) []float32 {
	heads := slices.Collect(slices.Chunk(a.QKV.apply(x), c.HeadDim))
	queries := heads[:c.Heads]
	keys := heads[c.Heads:][:c.KVHeads]
	values := heads[c.Heads+c.KVHeads:]
	for _, head := range slices.Concat(queries, keys) {
		rotate(head, len(past.keys), c.RopeTheta)
	}
	past.keys = append(past.keys, keys)
	past.values = append(past.values, values)

	var out []float32
	for head, query := range queries {
		group := head * len(keys) / len(queries) // several query heads share a key head
		scores := make([]float32, len(past.keys))
		for position, key := range past.keys {
			scores[position] = dot(query, key[group]) / float32(math.Sqrt(float64(c.HeadDim)))
		}
		mixed := make([]float32, c.HeadDim)
		for position, weight := range softmax(scores) {
			addScaled(mixed, weight, past.values[position][group])
		}
		out = append(out, mixed...)
	}
	return a.OProj.apply(out)
}

// rotate applies the rotary position embedding, which pairs a head's two halves.
func rotate(head []float32, position int, theta float64) {
	half := len(head) / 2
	for i := range half {
		sin, cos := math.Sincos(float64(position) * math.Pow(theta, -float64(i)/float64(half)))
		low, high := float64(head[i]), float64(head[half+i])
		head[i], head[half+i] = float32(low*cos-high*sin), float32(high*cos+low*sin)
	}
}

func (m MLP) apply(x []float32) []float32 {
	hidden := m.UpProj.apply(x)
	for i, gate := range m.GateProj.apply(x) {
		hidden[i] *= gate / (1 + exp(-gate))
	}
	return m.DownProj.apply(hidden)
}

func (n RMSNorm) apply(c *Config, x []float32) []float32 {
	rms := float32(math.Sqrt(float64(dot(x, x))/float64(len(x)) + c.RMSNormEps))
	out := make([]float32, len(x))
	for i, v := range x {
		out[i] = v / rms * n.Weight[i]
	}
	return out
}

func (l Linear) apply(x []float32) []float32 {
	out := make([]float32, len(l.Weight))
	for i, row := range l.Weight {
		out[i] = dot(row, x)
	}
	return out
}

func softmax(scores []float32) []float32 {
	largest := slices.Max(scores)
	sum := float32(0)
	for _, score := range scores {
		sum += exp(score - largest)
	}
	out := make([]float32, len(scores))
	for i, score := range scores {
		out[i] = exp(score-largest) / sum
	}
	return out
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func dot(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func addScaled(to []float32, scale float32, x []float32) {
	for i, v := range x {
		to[i] += scale * v
	}
}
