package crosscheck

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// onnxTensor is what onnx_models.py says of a tensor. Whole and Sliced are hashes.
type onnxTensor struct {
	DType         tensor.DType
	Shape         []int
	Box           [][2]int
	Whole, Sliced string
}

func describeONNX(w *tensor.Tensor, box [][2]int) onnxTensor {
	hash := func(w *tensor.Tensor) string { return fmt.Sprintf("%x", sha256.Sum256(check.Must(tensor.Bytes(w)))) }
	sliced := w
	for axis, ends := range box {
		sliced = check.Must(sliced.Slice(axis, ends[0], ends[1]))
	}
	return onnxTensor{DType: w.DType(), Shape: append([]int{}, w.Shape()...), Box: box, Sliced: hash(sliced), Whole: hash(w)}
}

func TestRandomONNXModels(t *testing.T) {
	interpreter := os.Getenv("TENSORIO_ONNX_PYTHON")
	if interpreter == "" {
		t.Fatal("TENSORIO_ONNX_PYTHON is not set: name a Python that has onnx, or run make crosscheck")
	}
	t.Setenv("TENSORIO_PYTHON", interpreter)
	var models map[string]map[string]onnxTensor
	check.OK(t, json.Unmarshal(check.Must(python.Run(t.Context(), "onnx_models.py", t.TempDir(), "100")), &models))
	check.Equal(t, len(models), 100)
	for path, want := range models {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			opened := check.Must(registry.Open(path))
			defer opened.Close()
			mapped := check.Must(registry.Open(path, codec.Mmap()))
			defer mapped.Close()
			for _, tree := range []any{opened.Root(), mapped.Root(), check.Must(registry.Load(path))} {
				found := 0
				check.OK(t, nested.Walk(tree, func(name string, leaf any) error {
					if w, ok := leaf.(*tensor.Tensor); ok {
						found++
						check.Equal(t, describeONNX(w, want[name].Box), want[name])
					}
					return nil
				}))
				check.Equal(t, found, len(want))
			}
		})
	}
}
