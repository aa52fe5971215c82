package recipes

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"gonum.org/v1/gonum/mat"
)

var registerGonum = sync.OnceValue(RegisterGonum)

var weight = mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})

func sameMatrix(t *testing.T, got, want mat.Matrix) {
	t.Helper()
	if !mat.Equal(got, want) {
		t.Errorf("got\n%v\nwant\n%v", mat.Formatted(got), mat.Formatted(want))
	}
}

func TestDenseFieldsBothWays(t *testing.T) {
	check.OK(t, registerGonum())
	var layer struct {
		Weight *mat.Dense
		Bias   []float64
	}
	check.OK(t, record.Load("model/linear.pt", &layer))
	sameMatrix(t, layer.Weight, weight)

	for _, name := range []string{"x.pt", "x.pkl", "x.npz", "x.safetensors", "x.mat"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, record.Save(path, &layer))
		var again struct {
			Weight mat.Dense `tensor:"weight,transpose"`
			Bias   []float64
		}
		check.OK(t, record.Load(path, &again))
		sameMatrix(t, &again.Weight, weight.T())

		check.OK(t, record.Save(path, &again))
		check.OK(t, record.Load(path, &layer))
		sameMatrix(t, layer.Weight, weight)
	}

	var wrong struct{ Weight, Bias mat.Dense }
	check.Fails(t, record.Load("model/linear.pt", &wrong), nil, "bias", "want a matrix")
}

func TestMatricesAreSavedThroughTheirInterface(t *testing.T) {
	check.OK(t, registerGonum())
	type wrapper struct{ *mat.Dense }
	want := map[string]mat.Matrix{
		"dense": weight, "transposed": weight.T(), "wrapped": wrapper{weight},
		"symmetric": mat.NewSymDense(2, []float64{1, 2, 2, 3}),
	}
	path := filepath.Join(t.TempDir(), "x.npz")
	check.OK(t, registry.Save(path, want))
	var got map[string]*mat.Dense
	check.OK(t, record.Load(path, &got))
	for name, m := range want {
		sameMatrix(t, got[name], m)
	}
}

func TestFunctionsForOneCallComeFirst(t *testing.T) {
	check.OK(t, registerGonum())
	single := registry.Adapter("safetensors", func(m *mat.Dense) (any, error) {
		return check.Must(FromGonum(m)).Convert(tensor.Float32)
	})
	for name, want := range map[string]tensor.DType{"x.safetensors": tensor.Float32, "x.npz": tensor.Float64} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, map[string]any{"w": weight}, single, codec.NoSync()))
		var saved struct{ W *tensor.Tensor }
		check.OK(t, record.Load(path, &saved))
		check.Equal(t, saved.W.DType(), want)
	}

	var column mat.Dense
	check.OK(t, record.Convert(check.Must(tensor.New([]int8{1, 2})), &column,
		record.Converter(func(t *tensor.Tensor, dst *mat.Dense) error {
			dst.CloneFrom(check.Must(ToGonum(check.Must(t.Reshape(-1, 1)))))
			return nil
		})))
	sameMatrix(t, &column, mat.NewVecDense(2, []float64{1, 2}))
}
