package recipes

import (
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"gonum.org/v1/gonum/floats"
)

func TestScikitLearn(t *testing.T) {
	folder := t.TempDir()
	check.Must(python.Run(t.Context(), "make_sklearn.py", folder))
	var want struct{ X, Pipeline, Forest [][]float64 }
	check.OK(t, record.Load(filepath.Join(folder, "expected.npz"), &want))
	check.Equal(t, len(want.X), 150)

	pipeline := check.Must(LoadPipeline(filepath.Join(folder, "pipeline.joblib")))
	forest := check.Must(LoadForest(filepath.Join(folder, "forest.joblib")))
	check.Equal(t, forest.Classes, []string{"setosa", "versicolor", "virginica"})
	for i, x := range want.X {
		if got := pipeline.PredictProba(x); !floats.EqualApprox(got, want.Pipeline[i], 1e-12) {
			t.Errorf("row %d: the pipeline gives %v, want %v", i, got, want.Pipeline[i])
		}
		if got := forest.PredictProba(x); !floats.EqualApprox(got, want.Forest[i], 1e-12) {
			t.Errorf("row %d: the forest gives %v, want %v", i, got, want.Forest[i])
		}
	}
}
