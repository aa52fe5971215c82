package safety_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

// FuzzONNX also opens each model in a folder, where it can have external data.
func FuzzONNX(f *testing.F) {
	for _, seed := range fixturesIn("onnx") {
		f.Add(seed.data)
	}
	external := &fstest.MapFile{Data: check.Must(os.ReadFile(filepath.Join(testdata, "onnx", "external.onnx.data")))}
	f.Fuzz(func(t *testing.T, data []byte) {
		exercise(t, "onnx", data)
		folder := fstest.MapFS{"x.onnx": {Data: data}, "external.onnx.data": external}
		// A location may name a folder, which is an error of no kind.
		if tree, err := registry.Load("x.onnx", codec.FS(folder), codec.Format("onnx"), tight); err == nil {
			_, err = listing(walkerOf(tree), true)
			checkKind(t, err)
		}
	})
}

func TestEachLimitHoldsInONNX(t *testing.T) {
	for field, limits := range map[string]codec.Limits{
		"HeaderBytes": {HeaderBytes: 20},
		"Depth":       {Depth: 1},
		"Values":      {Values: 4},
		"Members":     {Members: 2},
		"Rank":        {Rank: 1},
		"Memory":      {Memory: 1000},
	} {
		_, err := registry.Load(filepath.Join(testdata, "onnx", "nodes.onnx"), codec.WithLimits(limits))
		check.Fails(t, err, codec.ErrLimit, "raise codec.Limits."+field)
	}
}
