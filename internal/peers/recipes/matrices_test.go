package recipes

import (
	"path/filepath"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/tensors"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"gonum.org/v1/gonum/mat"
	gorgonia "gorgonia.org/tensor"
)

// twoByThree returns a matrix of 1 to 6 and its memory.
func twoByThree() (*tensor.Tensor, []float64) {
	data := []float64{1, 2, 3, 4, 5, 6}
	return check.Must(tensor.New(data, 2, 3)), data
}

// lazyTranspose returns the transpose of twoByThree, in bfloat16 and still in its file.
func lazyTranspose(t *testing.T) *tensor.Tensor {
	w, _ := twoByThree()
	path := filepath.Join(t.TempDir(), "w.safetensors")
	check.OK(t, registry.Save(path, map[string]any{"w": w}, codec.CastFloats(tensor.BF16), codec.NoSync()))
	f := check.Must(registry.Open(path))
	t.Cleanup(func() { f.Close() })
	return check.Must(check.Must(f.Tensor("w")).Permute(1, 0))
}

func holds(t *testing.T, got *tensor.Tensor, shape []int, values ...float64) {
	t.Helper()
	check.Equal(t, append([]int(nil), got.Shape()...), shape)
	check.Equal(t, check.Must(tensor.Values[float64](got)), values)
}

func shares(t *testing.T, a, b []float64) {
	t.Helper()
	if &a[0] != &b[0] {
		t.Error("the elements were copied")
	}
}

func TestGonum(t *testing.T) {
	w, data := twoByThree()
	m := check.Must(ToGonum(w))
	shares(t, m.RawMatrix().Data, data)
	shares(t, check.Must(tensor.View[float64](check.Must(FromGonum(m)))), data)

	var product mat.Dense
	product.Mul(m, check.Must(ToGonum(lazyTranspose(t))))
	holds(t, check.Must(FromGonum(&product)), []int{2, 2}, 14, 32, 32, 77)
	holds(t, check.Must(FromGonum(m.T())), []int{3, 2}, 1, 4, 2, 5, 3, 6)
	holds(t, check.Must(FromGonum(m.Slice(0, 2, 1, 3))), []int{2, 2}, 2, 3, 5, 6)

	_, err := ToGonum(tensor.Scalar(1.0))
	check.Fails(t, err, nil, "want a matrix")
}

func TestGorgonia(t *testing.T) {
	w, data := twoByThree()
	d := check.Must(ToGorgonia[float64](w))
	shares(t, d.Data().([]float64), data)
	shares(t, check.Must(tensor.View[float64](check.Must(FromGorgonia[float64](d)))), data)

	product := check.Must(d.MatMul(check.Must(ToGorgonia[float64](lazyTranspose(t)))))
	holds(t, check.Must(FromGorgonia[float64](product)), []int{2, 2}, 14, 32, 32, 77)
	columns := check.Must(d.Slice(nil, gorgonia.S(1, 3))).(*gorgonia.Dense)
	holds(t, check.Must(FromGorgonia[float64](columns)), []int{2, 2}, 2, 3, 5, 6)
	check.OK(t, d.T())
	holds(t, check.Must(FromGorgonia[float64](d)), []int{3, 2}, 1, 4, 2, 5, 3, 6)
	holds(t, check.Must(FromGorgonia[float64](check.Must(ToGorgonia[float64](tensor.Scalar(7.0))))), nil, 7)

	_, err := FromGorgonia[float32](d)
	check.Fails(t, err, nil, "want float32, got float64")
	_, err = FromGorgonia[float64](gorgonia.New(gorgonia.WithShape(2, 3), gorgonia.AsFortran(data)))
	check.Fails(t, err, nil, "row-major")
}

func TestGoMLX(t *testing.T) {
	g := check.Must(ToGoMLX[float32](lazyTranspose(t)))
	check.Equal(t, g.Value().([][]float32), [][]float32{{1, 4}, {2, 5}, {3, 6}})

	g = tensors.FromValue([][]float64{{1, 2, 3}, {4, 5, 6}})
	var theirs []float64
	check.OK(t, tensors.ConstFlatData(g, func(flat []float64) { theirs = flat }))
	check.OK(t, FromGoMLX[float64](g, func(w *tensor.Tensor) error {
		holds(t, w, []int{2, 3}, 1, 2, 3, 4, 5, 6)
		shares(t, check.Must(tensor.View[float64](w)), theirs)
		return nil
	}))
	check.OK(t, FromGoMLX[float64](check.Must(ToGoMLX[float64](tensor.Scalar(7.0))), func(w *tensor.Tensor) error {
		holds(t, w, nil, 7)
		return nil
	}))

	_, err := ToGoMLX[int32](tensor.Scalar(0.5))
	check.Fails(t, err, codec.ErrType)
}
