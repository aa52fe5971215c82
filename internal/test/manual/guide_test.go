package manual_test

import (
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
)

// TestFolderOfTheGuide takes the first steps of docs/guide.md. Package record tests the others.
func TestFolderOfTheGuide(t *testing.T) {
	guide := strings.ReplaceAll(read(root+"docs/guide.md"), "\r", "")
	t.Chdir(root + "examples/llama")

	var config struct {
		NumAttentionHeads, NumKeyValueHeads, HeadDim int
		RMSNormEps                                   float64
	}
	err := record.Load("model", &config, record.FromMetadata())
	check.OK(t, err)

	type Linear struct{ Weight [][]float32 }
	type RMSNorm struct{ Weight []float32 }
	type Layer struct {
		InputLayernorm, PostAttentionLayernorm RMSNorm
		SelfAttn                               struct{ QKV, OProj Linear }
		MLP                                    struct{ GateProj, UpProj, DownProj Linear }
	}
	var m struct {
		EmbedTokens Linear
		Layers      []Layer
		Norm        RMSNorm
	}
	err = record.Load("model", &m, record.TopLevelKey("model"))
	if err == nil || !strings.Contains(guide, "```text\n"+err.Error()+"\n```") {
		t.Errorf("the guide lacks\n%v", err)
	}

	err = record.Load("model", &m, record.TopLevelKey("model"),
		record.Concat("qkv.weight", 0, "q_proj.weight", "k_proj.weight", "v_proj.weight"))
	check.OK(t, err)
	check.Equal(t, len(m.Layers[2].SelfAttn.QKV.Weight), (config.NumAttentionHeads+2*config.NumKeyValueHeads)*config.HeadDim)
}
