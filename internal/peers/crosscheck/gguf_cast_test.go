package crosscheck

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
)

// castTypes has llama-quantize's names for what we cast to.
var castTypes = map[tensor.DType]string{tensor.Float16: "F16", tensor.BF16: "BF16", tensor.Q8_0: "Q8_0"}

// tinyBERT returns a model of one layer, and its keys.
func tinyBERT() (map[string]any, codec.Option) {
	const width, vocabulary, positions = 64, 128, 64
	shapes := map[string][]int{
		"token_embd.weight": {vocabulary, width}, "token_types.weight": {2, width}, "position_embd.weight": {positions, width},
	}
	for name := range strings.FieldsSeq("token_embd_norm blk.0.attn_output_norm blk.0.layer_output_norm") {
		shapes[name+".weight"] = []int{width}
		shapes[name+".bias"] = []int{width}
	}
	for name := range strings.FieldsSeq("attn_q attn_k attn_v attn_output ffn_up ffn_down") {
		shapes["blk.0."+name+".weight"] = []int{width, width}
		shapes["blk.0."+name+".bias"] = []int{width}
	}
	tokens := make([]string, vocabulary)
	for i := range tokens {
		tokens[i] = fmt.Sprint("▁", i)
	}
	return randomWeights(shapes), codec.WithMetadata(map[string]any{
		"general.architecture": "bert", "general.file_type": 0,
		"tokenizer.ggml.model": "bert", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type_count": 2,
		"bert.block_count": 1, "bert.context_length": positions, "bert.embedding_length": width, "bert.feed_forward_length": width,
		"bert.attention.head_count": 2, "bert.attention.layer_norm_epsilon": 1e-12, "bert.attention.causal": false, "bert.pooling_type": 1,
	})
}

// castBothWays casts floats.gguf to ours.gguf, and wants the tensors and the labels that llama-quantize gives.
func castBothWays(t *testing.T, d tensor.DType) {
	t.Helper()
	llamaCpp(t, "llama-quantize", "--pure", "floats.gguf", "theirs.gguf", castTypes[d], "1")
	check.OK(t, gguf.Save("ours.gguf", check.Must(gguf.Load("floats.gguf")), codec.CastFloats(d)))
	ours := storedIn("ours.gguf")
	for name, want := range storedIn("theirs.gguf") {
		if strings.Replace(ours[name], "[1 32]", "[32]", 1) != want { // ggml drops a first axis of 1
			t.Errorf("to %s: %s is %.20q, and from llama-quantize %.20q", d, name, ours[name], want)
		}
	}
	keys := []string{"general.file_type"}
	if d.Kind() == tensor.KindBlock {
		keys = append(keys, "general.quantization_version")
	}
	for _, key := range keys {
		got, _ := codec.Metadata(check.Must(gguf.Load("ours.gguf"))).Get(key)
		want, _ := codec.Metadata(check.Must(gguf.Load("theirs.gguf"))).Get(key)
		check.Equal(t, got, want)
	}
}

func TestLlamaCppRunsALlamaThatWeCast(t *testing.T) {
	t.Chdir(t.TempDir())
	weights, keys := tinyLlama()
	check.OK(t, gguf.Save("floats.gguf", weights, keys))
	for d := range castTypes {
		castBothWays(t, d)
		llamaCpp(t, "llama-bench", "-m", "ours.gguf", "-p", "4", "-n", "1", "-r", "1", "-t", "1")
	}
}

func TestLlamaCppRunsABERTThatWeCast(t *testing.T) {
	t.Chdir(t.TempDir())
	// llama-embedding may exit before it has printed, but llama-debug writes a file.
	embed := func(model string) []float32 {
		llamaCpp(t, "llama-debug", "-m", model+".gguf", "-p", "7 21 42", "-t", "1", "--embedding", "--save-logits", "--logits-output-dir", ".")
		data := check.Must(os.ReadFile("llamacpp-" + model + "-embeddings.bin"))
		return check.Must(tensor.Values[float32](check.Must(tensor.FromBytes(tensor.Float32, data, 64))))
	}
	weights, keys := tinyBERT()
	check.OK(t, gguf.Save("floats.gguf", weights, keys))
	want := embed("floats")
	for d := range castTypes {
		castBothWays(t, d)
		for i, got := range embed("ours") {
			if !(math.Abs(float64(got-want[i])) < 0.01) {
				t.Errorf("in %s, element %d of the embedding is %v, want about %v", d, i, got, want[i])
			}
		}
	}
}

func TestACastSparesTheTensorsThatLlamaQuantizeDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	shapes := map[string][]int{"one_row.weight": {1, 32}, "blk.0.ffn_up_exps.weight": {2, 2, 32}, "blk.0.ssm_a": {2, 32}, "blk.0.ffn_up_exps.bias": {2, 32}}
	for name := range strings.FieldsSeq(`attn_q_norm norm ffn_gate_inp ffn_gate_inp_shexp ffn_gate_tid2eid attn_rel_b altup_router laurel_l
		per_layer_model_proj ssm_conv1d ssm_conv1d_q ssm_in conv1d conv_dw shortconv.conv shortconv.in_proj token_types
		position_embd rel_pos_h patch_embd patch_merger sam.pos_embd sam.neck.0 sam.net_2
		time_mix_first time_mix_lerp_fused time_mix_decay_w1 time_mix_decay_w2 time_mix_key time_mix_w0 time_mix_w1 time_mix_w2
		time_mix_v0 time_mix_v1 time_mix_v2 time_mix_a0 time_mix_a1 time_mix_a2 time_mix_g1 time_mix_g2`) {
		shapes["blk.0."+name+".weight"] = []int{2, 32}
	}
	weights, keys := tinyBERT()
	for name, v := range randomWeights(shapes) {
		weights[name] = v
	}
	check.OK(t, gguf.Save("floats.gguf", weights, keys))
	for d := range castTypes {
		castBothWays(t, d)
	}
}
