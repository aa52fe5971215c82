package crosscheck

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

var zarrSeeds = flag.Int("zarr-seeds", 120, "how many random Zarr stores to read, and to write")

// runArrays has a script write or read the files of so many seeds, with the Python that has the tools for chunked arrays.
func runArrays(t *testing.T, script, action, folder string, seeds int) {
	cmd, err := python.CommandOf(t.Context(), "TENSORIO_ARRAYS_PYTHON", script, action, folder, strconv.Itoa(seeds))
	check.OK(t, err)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", script, action, err, out)
	}
}

func TestRandomZarrStores(t *testing.T) {
	folder := t.TempDir()
	runArrays(t, "zarrstores.py", "write", folder, *zarrSeeds)
	for seed := range *zarrSeeds {
		stem, random := filepath.Join(folder, strconv.Itoa(seed)), rand.New(rand.NewPCG(uint64(seed), 0))
		want := check.Must(registry.Load(stem + ".npy")).(*tensor.Tensor)
		f := check.Must(registry.Open(stem + ".zarr"))
		if err := compareViews(check.Must(f.Tensor("")), want, random); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		check.OK(t, f.Close())

		tree := map[string]any{"words": [][]string{{"a", ""}, {"日本", "b"}}}
		if seed == 0 { // the types that no random store has
			record := check.Must(tensor.RecordOf(3, []tensor.Field{{Name: "a", DType: tensor.Int16}, {Name: "b", DType: "S1", Offset: 2}}))
			want = check.Must(tensor.FromBytes(record, []byte{1, 2, 'x', 3, 4, 'y'}, 2))
			check.OK(t, registry.Save(stem+".npy", want))
			for _, d := range []tensor.DType{tensor.BF16, tensor.Float8E4M3FN} {
				check.OK(t, zarr.Save(filepath.Join(folder, string(d)), check.Must(check.Must(tensor.New([]float32{1.5, -2})).Convert(d))))
			}
		}
		tree["group"] = map[string]any{"values": want}
		opts := []codec.Option{
			zarr.ChunkBytes(4 << random.IntN(9)), codec.NoSync(), codec.WithMetadata(map[string]any{"seed": seed, "group.values.unit": "µm"}),
		}
		if random.IntN(2) == 0 {
			opts = append(opts, codec.Compress())
		}
		check.OK(t, registry.Save(stem+".zarr", tree, opts...))
	}
	runArrays(t, "zarrstores.py", "read", folder, *zarrSeeds)
}
