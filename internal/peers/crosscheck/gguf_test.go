package crosscheck

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestBlocksEqualLibggml(t *testing.T) {
	path := filepath.Join(t.TempDir(), "blocks.npz")
	check.Must(python.Run(t.Context(), "ggml_blocks.py", path))
	f := check.Must(registry.Open(path))
	defer f.Close()
	stored := func(key string) []byte { return check.Must(tensor.Bytes(check.Must(f.Tensor(key)))) }
	cases := 0
	for key := range f.Root().(*nested.Dict).Keys() {
		name, ok := strings.CutSuffix(key.(string), ".values")
		if !ok {
			continue
		}
		cases++
		d, _, _ := strings.Cut(name, ".")
		decoded := check.Must(f.Tensor(name + ".values"))
		got := check.Must(tensor.Values[float32](check.Must(tensor.FromBytes(tensor.DType(d), stored(name+".blocks"), decoded.Shape()...))))
		for i, want := range check.Must(tensor.Values[float32](decoded)) {
			if math.Float32bits(got[i]) != math.Float32bits(want) && (got[i] == got[i] || want == want) {
				t.Fatalf("%s: element %d is %v, and in libggml %v", name, i, got[i], want)
			}
		}
	}
	check.Equal(t, cases, 2*24)
	for _, d := range quantizable {
		got := check.Must(tensor.Bytes(check.Must(check.Must(f.Tensor("weights")).Convert(d))))
		if !bytes.Equal(got, stored(d.String()+".quantized.blocks")) {
			t.Errorf("quantizing to %s gives other bytes than libggml", d)
		}
	}
}

var quantizable = []tensor.DType{tensor.Q4_0, tensor.Q4_1, tensor.Q5_0, tensor.Q5_1, tensor.Q8_0}

// llamaCpp runs one of its programs in the working folder.
func llamaCpp(t *testing.T, program string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("TENSORIO_LLAMA_CPP"), "bin", program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func randomWeights(shapes map[string][]int) map[string]any {
	weights, random := map[string]any{}, rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		count := 1
		for _, dim := range shapes[name] {
			count *= dim
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(random.NormFloat64() / 16)
		}
		weights[name] = check.Must(tensor.New(values, shapes[name]...))
	}
	return weights
}

// tinyLlama returns a model of one layer, and its keys.
func tinyLlama() (map[string]any, codec.Option) {
	const width, vocabulary = 256, 32
	shapes := map[string][]int{
		"token_embd.weight": {vocabulary, width}, "output.weight": {vocabulary, width},
		"output_norm.weight": {width}, "blk.0.attn_norm.weight": {width}, "blk.0.ffn_norm.weight": {width},
	}
	for name := range strings.FieldsSeq("attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down") {
		shapes["blk.0."+name+".weight"] = []int{width, width}
	}
	return randomWeights(shapes), codec.WithMetadata(map[string]any{
		"general.architecture": "llama", "tokenizer.ggml.model": "none", "llama.vocab_size": vocabulary,
		"llama.block_count": 1, "llama.context_length": 64, "llama.embedding_length": width, "llama.feed_forward_length": width,
		"llama.attention.head_count": 4, "llama.attention.layer_norm_rms_epsilon": 1e-5,
	})
}

// storedIn describes the tensors of a file, by their names.
func storedIn(path string) map[any]string {
	stored := map[any]string{}
	for name, v := range check.Must(gguf.Load(path)).(*nested.Dict).All() {
		stored[name] = fmt.Sprint(v) + string(check.Must(tensor.Bytes(v.(*tensor.Tensor))))
	}
	return stored
}

func TestLlamaCppTakesOurFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	same := func(a, b string) {
		t.Helper()
		if !maps.Equal(storedIn(a), storedIn(b)) {
			t.Errorf("%s and %s have different tensors", a, b)
		}
	}
	weights, keys := tinyLlama()
	check.OK(t, gguf.Save("floats.gguf", weights, keys))
	for _, d := range quantizable {
		llamaCpp(t, "llama-quantize", "--pure", "floats.gguf", "theirs.gguf", d.String(), "1")
		check.OK(t, gguf.Save("ours.gguf", weights, keys, codec.CastFloats(d)))
		same("ours.gguf", "theirs.gguf")
	}

	llamaCpp(t, "llama-quantize", "floats.gguf", "mixed.gguf", "Q4_K_M", "1")
	mixed := check.Must(gguf.Load("mixed.gguf"))
	check.OK(t, gguf.Save("copy.gguf", mixed))
	check.Equal(t, check.Must(os.ReadFile("copy.gguf")), check.Must(os.ReadFile("mixed.gguf")))

	llamaCpp(t, "llama-gguf-split", "--split-max-tensors", "5", "ours.gguf", "theirs")
	same("theirs-00001-of-00003.gguf", "ours.gguf")
	check.OK(t, gguf.Save("ours.gguf", mixed, gguf.ShardSize(200_000)))
	llamaCpp(t, "llama-gguf-split", "--merge", "ours-00001-of-00002.gguf", "merged.gguf")
	same("merged.gguf", "mixed.gguf")
	llamaCpp(t, "llama-bench", "-m", "ours-00001-of-00002.gguf", "-p", "4", "-n", "1", "-r", "1", "-t", "1")
}

func TestGGMLTakesUnusualFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	odd := map[string]any{
		"scalar": float32(1), "no columns": [3][0]float32{}, strings.Repeat("n", 63): [1][2][3][4]int8{},
	}
	keys := map[string]any{"general.alignment": 4096, "empty": []string{}, "flags": []bool{true}}
	for _, tensors := range []map[string]any{odd, {}} {
		check.OK(t, gguf.Save("odd.gguf", tensors, codec.WithMetadata(keys)))
		llamaCpp(t, "llama-gguf-hash", "odd.gguf")
	}
}
