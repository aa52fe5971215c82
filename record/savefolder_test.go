package record_test

import (
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

func TestAFolderTakesItsConfigFromAStruct(t *testing.T) {
	type config struct {
		ModelType  string
		Dtype      string
		RMSNormEps float32
		EOSTokenID []int
		TextConfig struct{ HiddenSize int }
	}
	type model struct{ Norm struct{ Weight []float32 } }
	var m, gotModel model
	m.Norm.Weight = []float32{1, 2}
	c := config{ModelType: "llama", Dtype: "float32", RMSNormEps: 1e-5, EOSTokenID: []int{2, 3}}
	c.TextConfig.HiddenSize = 2
	folder := t.TempDir() + "/"
	check.OK(t, record.Save(folder, m, record.CastFloats(tensor.BF16), record.With(codec.WithMetadata(c))))

	var gotConfig config
	check.OK(t, record.Load(folder, &gotModel))
	check.OK(t, record.Load(folder, &gotConfig, record.FromMetadata()))
	c.Dtype = "bfloat16"
	check.Equal(t, gotModel, m)
	check.Equal(t, gotConfig, c)
}
