package crosscheck

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

type writer interface {
	Add(name string, v any) error
	Close() error
}

func testWriter[W writer](t *testing.T, f format, create func(string, ...codec.Option) (W, error)) {
	forEachSeed(t, f.file, func(t *testing.T, seed int) {
		tree, path := randomTree(f.profile, seed).(*nested.Dict), filepath.Join(t.TempDir(), f.file)
		w, err := create(path, append(with(codec.NoSync()), f.options...)...)
		check.OK(t, err)
		for name, value := range tree.All() {
			check.OK(t, w.Add(name.(string), value))
		}
		check.OK(t, w.Close())
		sameLines(t, "Python", call(t, "read", f.tool, path, f.profile), describe(tree, f.profile))
	})
}

func TestOneTensorAtATime(t *testing.T) {
	testWriter(t, format{file: "x.pt", tool: "torch mmap", profile: torchTensors.withValues(flatValues + " sparse quantized")}, pth.Create)
	testWriter(t, format{file: "x.safetensors", tool: "safetensors", profile: torchTensors}, safetensors.Create)
	testWriter(t, format{file: "x.npz", tool: "npz", profile: numpyArrays}, npz.Create)
	testWriter(t, format{file: "small.npz", tool: "npz", profile: numpyArrays, options: with(codec.Compress())}, npz.Create)
}

func TestAppendedRowsAreWhatNumPyWrites(t *testing.T) {
	p := numpyArrays.withRoot("tensor")
	forEachSeed(t, "x.npy", func(t *testing.T, seed int) {
		whole := randomTree(p, seed).(*tensor.Tensor)
		if len(whole.Shape()) == 0 || whole.Len() == 0 {
			whole = check.Must(whole.Reshape(1, int(whole.Len())))
		}
		path, theirs := filepath.Join(t.TempDir(), "x.npy"), filepath.Join(t.TempDir(), "x.npy")
		for row := range whole.Shape()[0] {
			check.OK(t, npy.Append(path, check.Must(whole.Slice(0, row, row+1)), codec.NoSync()))
		}
		sameLines(t, "Python", call(t, "read", "npy", path, p), describe(whole, p))
		call(t, "rewrite", "npy", path, theirs)
		check.Equal(t, check.Must(os.ReadFile(path)), check.Must(os.ReadFile(theirs)))
	})
}

func TestMoreMembersThanAPlainZipHolds(t *testing.T) {
	tree := nested.NewDict()
	for i := range int32(1<<16 + 10) {
		tree.Set(fmt.Sprint(i), tensor.Scalar(i))
	}
	ours, theirs := format{file: "many.pt"}.save(t, tree), filepath.Join(t.TempDir(), "many.pt")
	call(t, "rewrite", "torch", ours, theirs)
	again, err := registry.Load(theirs)
	check.OK(t, err)
	sameLines(t, "Go, from PyTorch's copy,", describe(again, torchTrees), describe(tree, torchTrees))
}

// TestGoValues covers what a save turns into something else.
func TestGoValues(t *testing.T) {
	dict := func(pairs ...any) *nested.Dict {
		d := nested.NewDict()
		for i := 0; i < len(pairs); i += 2 {
			d.Set(pairs[i], pairs[i+1])
		}
		return d
	}
	row, matrix := check.Must(tensor.New([]float32{1, 2.5})), check.Must(tensor.New([]int64{1, 2, 3, 4}, 2, 2))
	value := map[string]any{"b": [][]int{{1, 2}, {3, 4}}, "a": []any{map[string][]float32{"w": {1, 2.5}}}}
	tensors := dict("a", nested.NewList(dict("w", row)), "b", matrix)
	dotted := dict("a.0.w", row, "b", matrix)
	lists := dict("a", nested.NewList(dict("w", nested.NewList(1.0, 2.5))),
		"b", nested.NewList(nested.NewList(int64(1), int64(2)), nested.NewList(int64(3), int64(4))))

	for _, c := range []struct {
		file, tool string
		want       any
	}{
		{"x.pt", "torch", tensors},
		{"x.npy", "npy", tensors},
		{"x.npz", "npz", dotted},
		{"x.safetensors", "safetensors", dotted},
		{"x.mat", "mat", dict("a", nested.NewList(dict("w", check.Must(row.Reshape(1, 2)))), "b", matrix)},
		{"x.json", "json", lists},
		{"x.yaml", "yaml", lists},
	} {
		t.Run(c.file, func(t *testing.T) {
			p := profile{Unordered: c.tool == "safetensors"}
			sameLines(t, "Python", call(t, "read", c.tool, format{file: c.file}.save(t, value), p), describe(c.want, p))
		})
	}
}
