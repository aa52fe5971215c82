package crosscheck

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestTensorsAnywhereInObjects(t *testing.T) {
	const files = "300"
	folder := t.TempDir()
	var counts []int
	check.OK(t, json.Unmarshal(check.Must(python.Run(t.Context(), "objects.py", "write", folder, files)), &counts))
	for seed, count := range counts {
		tree := check.Must(registry.Load(fmt.Sprintf("%s/%d.pt", folder, seed)))
		var got, want []int64
		check.OK(t, nested.WalkAll(tree, func(path string, leaf any, _ bool) error {
			if w, ok := leaf.(*tensor.Tensor); ok {
				got = append(got, check.Must(tensor.Values[int64](w))...)
				if found, err := nested.Find(tree, path); found != leaf {
					t.Errorf("%d: %s is listed, but is %v: %v", seed, path, found, err)
				}
			}
			return nil
		}))
		for i := range int64(count) {
			want = append(want, i)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%d: Python made %d tensors, and we list %v", seed, count, got)
		}
		check.OK(t, registry.Save(fmt.Sprintf("%s/%d.copy.pt", folder, seed), tree))
	}
	check.Must(python.Run(t.Context(), "objects.py", "check", folder, files))
}
