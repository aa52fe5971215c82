package pickle_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/tensor"
)

func TestASaveKeepsOrRefusesAnEditToAFrame(t *testing.T) {
	for _, name := range []string{"pandas1.pkl", "pandas2.pkl", "pandas3.pkl", "pandas3_arrow.pkl"} {
		var tree any
		at := func(path string) any {
			v, _ := nested.Lookup(tree, path)
			return v
		}
		for _, edit := range []func(frame *nested.Object){
			func(frame *nested.Object) { frame.Extras.Set("int", tensor.Scalar(int64(1))) },
			func(frame *nested.Object) { frame.Extras.Set("new", []float32{1, 2, 3}) },
			func(frame *nested.Object) { frame.Extras.Delete("float") },
			func(frame *nested.Object) { frame.Extras = new(nested.Dict) },
			func(*nested.Object) { at("frame.kind").(*nested.List).Items[0] = "w" },
			func(*nested.Object) { check.Must(tensor.View[int64](at("frame.size").(*tensor.Tensor)))[0] = 5 },
			func(*nested.Object) { at("frame.gaps").(*nested.Dict).Delete("mask") },
		} {
			tree = check.Must(pickle.Load("../testdata/objects/" + name))
			check.OK(t, pickle.Write(io.Discard, tree))
			frame := at("frame").(*nested.Object)
			edit(frame)
			check.Fails(t, pickle.Write(io.Discard, tree), codec.ErrType, "frame", "edited Extras")
			check.OK(t, pickle.Write(io.Discard, frame.Extras))
		}

		// A column of objects is the pickle's own list, unless pyarrow held it.
		tree = check.Must(pickle.Load("../testdata/objects/" + name))
		at("frame.text").(*nested.List).Items[0] = "edited"
		path := filepath.Join(t.TempDir(), name)
		if err := pickle.Save(path, tree); name == "pandas3_arrow.pkl" {
			check.Fails(t, err, codec.ErrType, "edited Extras")
		} else {
			check.OK(t, err)
			tree = check.Must(pickle.Load(path))
			check.Equal(t, at("frame.text.0"), any("edited"))
		}
	}
}

func TestASaveOverAPickleThatDiscardsACallIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.pkl")
	check.OK(t, os.WriteFile(path, []byte("\x80\x02]cmodule\nset_up\n)R0."), 0o600)) // [], and module.set_up() is popped
	f := check.Must(pickle.Open(path))
	defer f.Close()
	check.Fails(t, pickle.Save(path, f.Root(), codec.MadeFrom(f)), fs.ErrExist, "discards")
}
