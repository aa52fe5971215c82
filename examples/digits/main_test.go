package main

import (
	"math"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tensorio/tensorio/record"
)

func TestAgreesWithPyTorch(t *testing.T) {
	net, settings, test, err := load()
	if err != nil {
		t.Fatal(err)
	}
	correct, worst := evaluate(&net, settings, test)
	if len(test.Images) != 360 || correct < 350 {
		t.Errorf("%d of %d images are right, want at least 350 of 360", correct, len(test.Images))
	}
	if worst >= 1e-4 || math.IsNaN(worst) {
		t.Errorf("a logit differs from PyTorch's by %g", worst)
	}
}

func TestSavedWeightsLoadAgain(t *testing.T) {
	net, _, _, err := load()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"net.pt", "net.safetensors", "net.npz"} {
		path := filepath.Join(t.TempDir(), name)
		if err := record.Save(path, &net); err != nil {
			t.Fatal(err)
		}
		var again Net
		if err := record.Load(path, &again); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(again, net) {
			t.Errorf("%s holds other weights", name)
		}
	}
}
