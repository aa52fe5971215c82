package crosscheck

import (
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

type affine struct{ Weight, Bias *tensor.Tensor }

// conv1D is GPT-2's linear layer, whose file has inputs by outputs.
type conv1D struct {
	Weight [][]float32 `tensor:"weight,transpose"`
	Bias   []float32
}

type gpt2 struct {
	Wte, Wpe struct{ Weight [][]float32 }
	H        []struct {
		Ln1  affine `tensor:"ln_1"`
		Ln2  affine `tensor:"ln_2"`
		Attn struct{ Q, K, V, CProj conv1D }
		MLP  struct{ CFc, CProj conv1D }
	}
	LnF affine
}

type weight struct{ Weight *tensor.Tensor }

type mixtral struct {
	Model struct {
		EmbedTokens, Norm weight
		Layers            []struct {
			InputLayernorm, PostAttentionLayernorm weight
			SelfAttn                               struct{ QProj, KProj, VProj, OProj weight }
			MLP                                    struct {
				Gate    weight
				Experts struct{ GateUpProj, DownProj [][][]float32 }
			}
		}
	}
	LMHead weight
}

func TestTransformersLoadsWhatWasRearranged(t *testing.T) {
	folder, exactly := t.TempDir(), tensortest.Tolerance(0, 0)
	check.Must(python.Run(t.Context(), "pretrained.py", "write", folder))
	for _, c := range []struct {
		name       string
		model      any
		load, save []record.Option
		rearranged string // matches the keys that the rules make
	}{{
		name:  "gpt2",
		model: new(struct{ Transformer gpt2 }),
		load: []record.Option{
			record.Split("c_attn.weight", 1, "q.weight", "k.weight", "v.weight"),
			record.Split("c_attn.bias", 0, "q.bias", "k.bias", "v.bias"),
		},
		save: []record.Option{
			record.Concat("c_attn.weight", 1, "q.weight", "k.weight", "v.weight"),
			record.Concat("c_attn.bias", 0, "q.bias", "k.bias", "v.bias"),
		},
		rearranged: `\.[qkv]\.`,
	}, {
		name:  "mixtral",
		model: new(mixtral),
		load: []record.Option{
			record.Remap(`\.block_sparse_moe\.`, ".mlp."),
			record.Concat("gate_up", 0, "w1.weight", "w3.weight"),
			record.Stack("experts.gate_up_proj", "experts.*.gate_up"),
			record.Stack("experts.down_proj", "experts.*.w2.weight"),
		},
		save: []record.Option{
			record.Unstack("experts.down_proj", "experts.*.w2.weight"),
			record.Unstack("experts.gate_up_proj", "experts.*.gate_up"),
			record.Split("gate_up", 0, "w1.weight", "w3.weight"),
			record.Remap(`\.mlp\.`, ".block_sparse_moe."),
		},
		rearranged: `\.experts\.`,
	}} {
		path := filepath.Join(folder, c.name)
		check.OK(t, record.Load(path, c.model, c.load...))
		got := check.Must(record.Encode(c.model, record.Keep(c.rearranged)))
		tensortest.AssertTreeFile(t, got, path+".safetensors", "", exactly)

		saved := filepath.Join(path+".saved", "model.safetensors")
		check.OK(t, record.Save(saved, c.model, append(c.save, record.With(registry.ShardSize(5000)))...))
		tensortest.AssertFiles(t, path+".saved", path, exactly)
	}
	check.Must(python.Run(t.Context(), "pretrained.py", "check", folder))
}
