package manual_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
)

// These tests take the steps of docs/load-a-model.md.

func TestLoadAFolder(t *testing.T) {
	t.Chdir(root)

	type Linear struct{ Weight [][]float32 }
	var m struct {
		EmbedTokens Linear
		Layers      []struct {
			SelfAttn struct{ QKV, OProj Linear }
		}
	}
	err := record.Load("examples/llama/model", &m, record.TopLevelKey("model"), record.Drop("mlp|norm"),
		record.Concat("qkv.weight", 0, "q_proj.weight", "k_proj.weight", "v_proj.weight"))
	check.OK(t, err)

	var config struct{ NumAttentionHeads, NumKeyValueHeads, HeadDim int }
	err = record.Load("examples/llama/model", &config, record.FromMetadata())
	check.OK(t, err)
	check.Equal(t, len(m.Layers[2].SelfAttn.QKV.Weight), (config.NumAttentionHeads+2*config.NumKeyValueHeads)*config.HeadDim)
}

// This one takes the step of docs/quantized.md.
func TestLoadAQuantizedFolder(t *testing.T) {
	t.Chdir(root)

	var m struct {
		Layers []struct {
			MLP struct{ UpProj struct{ Weight [][]float32 } }
		}
	}
	err := record.Load("examples/llama/int4", &m, record.TopLevelKey("model"), record.Keep("up_proj"))
	check.OK(t, err)
	check.Equal(t, len(m.Layers[2].MLP.UpProj.Weight[0]), 32)
}

func TestLoadACheckpoint(t *testing.T) {
	shown := regexp.MustCompile("(?s)```text\n(.*?)\n```").FindAllStringSubmatch(read(root+"docs/load-a-model.md"), -1)
	t.Chdir(root)

	type Linear struct {
		Weight [][]float32
		Bias   []float32
	}
	type BatchNorm struct{ Weight, Bias, RunningMean, RunningVar []float32 }
	var first struct {
		Body     []Linear
		Norm     BatchNorm
		Classify Linear
	}
	const path = "testdata/record/last.ckpt"
	err := record.Load(path, &first)
	check.Fails(t, err, nil, shown[0][1])

	err = record.Load(path, &first, record.TopLevelKey("state_dict"), record.Remap(`^module\.`, ""))
	problems, _, _ := strings.Cut(fmt.Sprint(err), "\n  hint:")
	check.Equal(t, problems, shown[1][1])

	var m struct {
		Body       []Linear
		Norm       BatchNorm
		Classifier struct {
			Weight [3][2]float32 `tensor:"weight,transpose"`
			Bias   []float32     `tensor:"bias,optional"`
		}
	}
	err = record.Load(path, &m, record.TopLevelKey("state_dict"), record.Remap(`^module\.`, ""), record.CompactIndexes())
	check.OK(t, err)
	check.Equal(t, m.Classifier.Weight, [3][2]float32{{0, 1.5}, {0.5, 2}, {1, 2.5}})

	var args struct {
		LR     float64
		Hidden []int
		Seed   *int // nil for None
	}
	err = record.Load(path, &args, record.TopLevelKey("args"))
	check.OK(t, err)
	check.Equal(t, args.Hidden, []int{3, 3})
}
