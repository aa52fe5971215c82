package recipes

import (
	"os"
	"path/filepath"
	"testing"

	"codeberg.org/sbinet/npyio"
	npyioz "codeberg.org/sbinet/npyio/npz"
	gopickle "github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func weightWithGopickle(path string) ([]float32, error) {
	tree, err := pytorch.Load(path)
	if err != nil {
		return nil, err
	}
	t := tree.(*types.OrderedDict).MustGet("weight").(*pytorch.Tensor)
	storage := t.Source.(*pytorch.FloatStorage).Data
	return storage[t.StorageOffset:][:t.Size[0]*t.Size[1]], nil // if t.Stride is row-major
}

func weightWithTensorio(path string) ([]float32, error) {
	var layer struct{ Weight []float32 }
	err := record.Load(path, &layer, record.AllowUnused())
	return layer.Weight, err
}

func arrayWithNpyio(path string) (values []float64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = npyio.Read(f, &values)
	return values, err
}

func arrayWithTensorio(path string) (values []float64, err error) {
	err = record.Load(path, &values)
	return values, err
}

func TestComingFromGopickle(t *testing.T) {
	copied := filepath.Join(t.TempDir(), "linear.pt")
	check.OK(t, registry.Save(copied, check.Must(registry.Load("model/linear.pt"))))
	for _, path := range []string{"model/linear.pt", copied} {
		check.Equal(t, check.Must(weightWithGopickle(path)), []float32{1, 2, 3, 4, 5, 6})
		check.Equal(t, check.Must(weightWithTensorio(path)), []float32{1, 2, 3, 4, 5, 6})
	}

	path := filepath.Join(t.TempDir(), "config.pkl")
	check.OK(t, pickle.Save(path, map[string]any{"sizes": []any{3, 5}}))
	theirs := check.Must(gopickle.Load(path)).(*types.Dict).MustGet("sizes").(*types.List).Get(1)
	ours, _ := nested.Lookup(check.Must(pickle.Load(path)), "sizes.1")
	check.Equal(t, []any{theirs, ours}, []any{5, int64(5)})
}

func TestComingFromNpyio(t *testing.T) {
	values, dir := []float64{1, 2.5, -3}, t.TempDir()
	theirs, ours := check.Must(os.Create(filepath.Join(dir, "theirs.npy"))), filepath.Join(dir, "ours.npy")
	check.OK(t, npyio.Write(theirs, values))
	check.OK(t, theirs.Close())
	check.OK(t, npy.Save(ours, values))
	for _, path := range []string{theirs.Name(), ours} {
		check.Equal(t, check.Must(arrayWithNpyio(path)), values)
		check.Equal(t, check.Must(arrayWithTensorio(path)), values)

		f := check.Must(os.Open(path))
		check.Equal(t, check.Must(npy.LoadHeader(path)).Shape, check.Must(npyio.NewReader(f)).Header.Descr.Shape)
		check.OK(t, f.Close())
	}

	archives := []string{filepath.Join(dir, "theirs.npz"), filepath.Join(dir, "ours.npz")}
	check.OK(t, npyioz.Write(archives[0], map[string]any{"x.npy": values}))
	check.OK(t, npz.Save(archives[1], map[string]any{"x": values}))
	for _, path := range archives {
		var got []float64
		r := check.Must(npyioz.Open(path))
		check.OK(t, r.Read("x.npy", &got))
		check.OK(t, r.Close())
		check.Equal(t, got, values)

		f := check.Must(npz.Open(path))
		check.Equal(t, check.Must(tensor.Values[float64](check.Must(f.Tensor("x")))), values)
		check.OK(t, f.Close())
	}
}

func TestEmbeddedModel(t *testing.T) {
	t.Chdir(t.TempDir())
	check.Equal(t, check.Must(LoadEmbedded()), Linear{[][]float32{{1, 2, 3}, {4, 5, 6}}, []float32{0.5, -0.5}})
}
