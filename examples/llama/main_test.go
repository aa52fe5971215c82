package main

import (
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/record"
)

func load(t *testing.T, path string) (*Llama, *Config) {
	t.Helper()
	config, err := loadConfig(path)
	if err != nil {
		t.Fatal(err)
	}
	model, err := loadWeights(path, config)
	if err != nil {
		t.Fatal(err)
	}
	return model, config
}

func TestAgreesWithPyTorch(t *testing.T) {
	for path, end := range map[string]TokenIDs{"model": {2, 95}, "int4": {2, 95}, "quantized/model.gguf": {2}} {
		model, config := load(t, path)
		reference, err := loadReference(path)
		if err != nil || len(reference.Logits) != 12 || !slices.Equal(config.EOSTokenID, end) {
			t.Errorf("%s: got logits for %d tokens, the config %+v and the error %v", path, len(reference.Logits), config, err)
		}
		if worst := difference(model.logits(config, reference.Tokens), reference.Logits); worst >= 1e-4 || math.IsNaN(worst) {
			t.Errorf("%s: a logit differs from PyTorch's by %g", path, worst)
		}
	}
}

func TestSavedWeightsLoadAgain(t *testing.T) {
	model, config := load(t, "model")
	model.Head[0][0]++ // so that the fallback cannot stand in for it
	path := filepath.Join(t.TempDir(), "llama.pt")
	if err := model.save(path, config); err != nil {
		t.Fatal(err)
	}
	again, err := loadWeights(path, config)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(again, model) || again.Head[0][0] == again.Embedding[0][0] {
		t.Error("the file holds other weights")
	}
}

func TestEndOfTextIsANumberOrAList(t *testing.T) {
	for text, want := range map[string]TokenIDs{`2`: {2}, `[2, 95]`: {2, 95}, `"</s>"`: nil} {
		folder := fstest.MapFS{"config.json": {Data: []byte(`{"eos_token_id": ` + text + `}`)}}
		var config Config
		err := record.Load("config.json", &config, record.With(codec.FS(folder)), record.AllowMissing())
		if (err != nil) != (want == nil) || !slices.Equal(config.EOSTokenID, want) {
			t.Errorf("%s gives %v and the error %v, want %v", text, config.EOSTokenID, err, want)
		}
	}
}
