package safety_test

import (
	"flag"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npy"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

var keep = flag.String("keep", "", "add what the writers make today to testdata/written, as a folder of this name")

const listingName = "listing.txt"

// writeAll saves a file of each kind, and returns the listing that each must load with.
func writeAll(t *testing.T, folder string) (lines []string) {
	grid := check.Must(tensor.New([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	flat := nested.NewDict(nested.Entry{Key: "b", Value: check.Must(tensor.New([]int16{-1, 2}, 1, 2))}, nested.Entry{Key: "w", Value: grid})
	config := nested.NewDict(nested.Entry{Key: "n", Value: nested.NewList(nil, true, 1.0, 1e-5, "é", new(big.Int).Lsh(big.NewInt(1), 70))})
	fixture := func(name string) any { return check.Must(registry.Load(filepath.Join(testdata, name))) }
	note := func(name string, tree any) string {
		for _, line := range mustList(tree) {
			lines = append(lines, name+" "+line)
		}
		return filepath.Join(folder, name)
	}
	for _, c := range []struct {
		name   string
		tree   any
		option codec.Option
	}{
		{"array.npy", grid, nil},
		{"array.npy.gz", grid, nil},
		{"objects.npy", config, nil},
		{"stored.npz", flat, nil},
		{"deflated.npz", flat, codec.Compress()},
		{"plain.mat", flat, nil},
		{"compressed.mat", flat, codec.Compress()},
		{"contiguous.h5", fixture("hdf5/legacy.h5"), nil},
		{"chunked.h5", flat, codec.Compress()},
		{"one.safetensors", flat, nil},
		{"two.safetensors.index.json", flat, registry.ShardSize(8)},
		{"two.bin.index.json", flat, registry.ShardSize(8)},
		{"blocks.gguf", fixture("gguf/blocks.gguf"), nil},
		{"two-00001-of-00002.gguf", flat, gguf.ShardSize(8)},
		{"views.pt", fixture("pth/views.pt"), nil},
		{"module.pt", fixture("pth/module.pt"), nil},
		{"sparse.pt", fixture("pth/sparse_compressed.pt"), nil},
		{"quantized.pt", fixture("pth/quantized.pt"), nil},
		{"arrays.pkl", fixture("pickle/arrays5.pkl"), pickle.Protocol(2)},
		{"others.pkl", fixture("pickle/others.pkl"), nil},
		{"torch.pkl", fixture("pickle/torch.pkl"), pickle.Protocol(5)},
		{"chunks.zarr", flat, codec.Compress()},
		{"shards.zarr", check.Must(tensor.New([]uint8(strings.Repeat("abc", 90)))), zarr.ChunkBytes(1)},
		{"grid.fvecs", grid, nil},
		{"grid.ivecs", fixture("vectors/grid.ivecs"), nil},
		{"grid.bvecs", fixture("vectors/grid.bvecs"), nil},
		{"grid.fbin", grid, nil},
		{"grid.u8bin", fixture("vectors/grid.u8bin"), nil},
		{"grid.i8bin", fixture("vectors/grid.i8bin"), nil},
		{"grid.ibin", fixture("vectors/distances.ibin"), nil},
		{"grid-idx2-int", fixture("vectors/grid-idx2-int"), nil},
		{"config.json", config, nil},
		{"config.yaml", config, nil},
		{"rows.jsonl", nested.NewList(config, config), nil},
		{"note.txt", "é\n", nil},
	} {
		check.OK(t, registry.Save(note(c.name, c.tree), c.tree, c.option, codec.NoSync()))
	}
	for name, size := range map[string]int64{"model": 0, "sharded": 8} {
		check.OK(t, registry.Save(note(name, flat)+"/", flat, codec.WithMetadata(config), registry.ShardSize(size)))
		note(name+"/config.json", config)
	}
	appended := note("appended.npy", grid)
	for row := range 2 {
		check.OK(t, npy.Append(appended, check.Must(grid.Slice(0, row, row+1))))
	}
	w := check.Must(pth.Create(note("entries.pt", flat)))
	for key, value := range flat.All() {
		check.OK(t, w.Add(key.(string), value))
	}
	check.OK(t, w.Close())
	return lines
}

func checkFolder(t *testing.T, folder string, lines []string) {
	want := map[string][]string{}
	for _, line := range lines {
		name, leaf, _ := strings.Cut(line, " ")
		want[name] = append(want[name], leaf)
	}
	for name, leaves := range want {
		tree, err := registry.Load(filepath.Join(folder, name))
		check.OK(t, err)
		check.Equal(t, sorted(mustList(tree)), sorted(leaves))
	}
}

// Files in testdata/written are never changed. When a writer's bytes do, add
// a folder: go test ./internal/test/safety -run Written -keep 2
func TestWrittenFilesKeepLoading(t *testing.T) {
	today := t.TempDir()
	if *keep != "" {
		today = filepath.Join(testdata, "written", *keep)
		check.OK(t, os.MkdirAll(filepath.Dir(today), 0o777))
		check.OK(t, os.Mkdir(today, 0o777))
	}
	check.OK(t, os.WriteFile(filepath.Join(today, listingName), []byte(strings.Join(writeAll(t, today), "\n")+"\n"), 0o666))
	kept := check.Must(filepath.Glob(filepath.Join(testdata, "written", "*")))
	if len(kept) == 0 {
		t.Fatal("testdata/written is empty")
	}
	for _, folder := range append(kept, today) {
		listed := string(check.Must(os.ReadFile(filepath.Join(folder, listingName))))
		checkFolder(t, folder, strings.Split(strings.TrimSuffix(listed, "\n"), "\n"))
	}
}
