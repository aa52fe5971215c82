package safety_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
)

func manyBytes(extension string, n int) any {
	switch extension {
	case ".txt":
		return strings.Repeat("a line\n", n*100)
	case ".json", ".jsonl", ".yaml":
		return slices.Repeat([]string{strings.Repeat("text ", 100)}, n/4)
	case ".npy":
		return weights(n*200, 0)["w"]
	}
	return weights(n*150, 0)
}

func manyKeys(extension string, n int) any {
	tree := map[string]any{}
	for i := range n {
		tree[fmt.Sprint("w", i)] = []float32{1, 2}
	}
	if extension == ".jsonl" {
		return []any{tree}
	}
	return tree
}

// BenchmarkScaling reports what ten times the bytes, and ten times the keys, cost in each format.
func BenchmarkScaling(b *testing.B) {
	for _, extension := range []string{".pt", ".npy", ".npz", ".safetensors", ".safetensors.index.json", ".gguf", ".mat", ".h5", ".pkl", ".json", ".jsonl", ".yaml", ".txt"} {
		for name, build := range map[string]func(string, int) any{"bytes": manyBytes, "keys": manyKeys} {
			if extension == ".txt" && name == "keys" {
				continue
			}
			b.Run(extension[1:]+"/"+name, func(b *testing.B) {
				var saves, loads [2]func()
				for i, n := range []int{10_000, 100_000} {
					path, tree := filepath.Join(b.TempDir(), "x"+extension), build(extension, n)
					saves[i] = func() { check.OK(b, registry.Save(path, tree, codec.NoSync())) }
					loads[i] = func() { check.Must(registry.Load(path)) }
				}
				check.ReportRatios(b, "save", saves[0], saves[1])
				check.ReportRatios(b, "load", loads[0], loads[1])
			})
		}
	}
}
