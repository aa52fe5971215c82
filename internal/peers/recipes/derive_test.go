package recipes

import (
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensortest"
)

func TestDerivedWeights(t *testing.T) {
	folder := t.TempDir()
	check.Must(python.Run(t.Context(), "make_derived.py", folder))
	t.Chdir(folder)
	f := check.Must(registry.Open("normed.pt"))
	defer f.Close()
	folded := check.Must(record.Select(f, FoldWeightNorm...))
	tensortest.AssertTreeFile(t, folded, "normed.want.safetensors", "", tensortest.Tolerance(1e-6, 1e-7))
}
