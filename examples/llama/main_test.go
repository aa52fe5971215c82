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

func TestAgreesWithPyTorch(t *testing.T) {
	model, config, reference, err := load("")
	if err != nil {
		t.Fatal(err)
	}
	if len(reference.Logits) != 12 || !slices.Equal(config.EOSTokenID, TokenIDs{2, 95}) {
		t.Errorf("got logits for %d tokens, and the config %+v", len(reference.Logits), config)
	}
	if worst := difference(model.logits(&config, reference.Tokens), reference.Logits); worst >= 1e-4 || math.IsNaN(worst) {
		t.Errorf("a logit differs from PyTorch's by %g", worst)
	}
}

func TestSavedWeightsLoadAgain(t *testing.T) {
	model, _, _, err := load("")
	if err != nil {
		t.Fatal(err)
	}
	model.Head[0][0]++ // so that the fallback cannot stand in for it
	path := filepath.Join(t.TempDir(), "llama.pt")
	if err := record.Save(path, &model); err != nil {
		t.Fatal(err)
	}
	again, _, _, err := load(path)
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
