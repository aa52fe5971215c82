package tensortest_test

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

func jsonFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "fixture.json")
	check.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestNumbersAndLists(t *testing.T) {
	path := jsonFile(t, `{"x": [[0.1, 2], [3, 4]], "loss": 0.3, "name": "a"}`)
	check.Equal(t, tensortest.Values[float32](t, path, "x"), []float32{0.1, 2, 3, 4})
	tensortest.AssertFile(t, tensortest.New(t, []float32{0.1, 2, 3, 4}, 2, 2), path, "x")
	tensortest.AssertFile(t, tensor.Scalar[float32](0.3), path, "loss")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, tensor.Scalar(0.4), path, "loss") }), nil, "got 0.4, want 0.3")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.Load(t, path, "name") }), nil, "expected a tensor")
	tensortest.AssertFile(t, tensortest.New(t, []float32{0.7}), path, "x", tensortest.Update(true))
}

func TestTrees(t *testing.T) {
	type output struct {
		Logits [][]float32
		Loss   float64
		Label  string
	}
	path := jsonFile(t, `{"out": {"logits": [[0.1, 2]], "loss": 0.5, "label": "cat"}}`)
	got := output{[][]float32{{0.1, 2}}, 0.5 + 1e-9, "cat"}
	tensortest.AssertTreeFile(t, got, path, "out")

	wrong := map[string]any{"logits": [][]float32{{0.1, 3}}, "label": "dog", "step": 1}
	err := failure(t, func(t tensortest.TB) { tensortest.AssertTreeFile(t, wrong, path, "out") })
	check.Fails(t, err, nil, path, `"logits": 1 of 2 elements`, `"loss": got nothing`, `"dog"`, `"step": got the int 1, want nothing`)

	other := filepath.Join(t.TempDir(), "other.pt")
	tensortest.AssertTreeFile(t, got, other, "out", tensortest.Update(true))
	tensortest.AssertFiles(t, other, path, tensortest.RTol(1e-7))
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFiles(t, path, other) }), nil, `"out.loss"`)
	tensortest.AssertTree(t, map[string]any{"a.b": vector(1)}, map[string]any{"a": map[string]any{"b": vector(1)}})
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertTree(t, []float32{1}, []float64{1}) }), nil, "dtypes differ")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertTree(t, []any{true}, []any{1}) }), nil, "bool")
}

func TestUpdateOfAFlatGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fixture.npz")
	check.OK(t, registry.Save(path, map[string]any{"in": vector(1), "out.old": vector(2), "out.kept": vector(3)}))
	tensortest.AssertTreeFile(t, map[string]any{"kept": vector(4), "new": vector(5)}, path, "out", tensortest.Update(true))
	tensortest.AssertTreeFile(t, map[string]any{"in": vector(1), "out.kept": vector(4), "out.new": vector(5)}, path, "")
}

func TestParallelUpdatesKeepCompression(t *testing.T) {
	const zeros = 1 << 14
	for _, name := range []string{"fixture.npz", "fixture.mat"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, map[string]any{"zeros": make([]byte, 1), "big": make([]float32, zeros)}, codec.Compress()))
		var tests sync.WaitGroup
		for i := range 8 {
			tests.Go(func() {
				got := check.Must(tensor.New([]int{i}, 1, 1))
				tensortest.AssertFile(t, got, path, "k"+strconv.Itoa(i), tensortest.Update(true), tensortest.With(codec.NoSync()))
			})
		}
		tests.Wait()
		check.Equal(t, check.Must(registry.Load(path)).(*nested.Dict).Len(), 10)
		check.AtMost(t, check.Must(os.Stat(path)).Size(), zeros-1)
	}
}

func TestUpdateNestsANewKey(t *testing.T) {
	path := jsonFile(t, `{"out": {"a": 1}, "flat": {"x.y": 1}, "list": [1]}`)
	for _, key := range []string{"out.b", "new.c", "flat.x.z", "list.1"} {
		tensortest.AssertFile(t, tensor.Scalar(2), path, key, tensortest.Update(true))
	}
	check.Equal(t, nested.Repr(check.Must(registry.Load(path))),
		"{'out': {'a': 1, 'b': 2}, 'flat': {'x.y': 1, 'x.z': 2}, 'list': [1, 2], 'new': {'c': 2}}")
}

func TestUpdateKeepsLaterValues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "several.pkl")
	file := check.Must(os.Create(path))
	for _, v := range []any{map[string]any{"y": vector(1)}, "second"} {
		check.OK(t, registry.Write(file, v, codec.Format("pickle")))
	}
	check.OK(t, file.Close())
	tensortest.AssertFile(t, vector(2), path, "y", tensortest.Update(true))
	check.Equal(t, get[string](check.Must(registry.Load(path, codec.AllValues())), "1"), "second")
}
