package zarr_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

func TestAnyShapeAndChunkSize(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "x.zarr"), rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		shape, count := make([]int, random.IntN(5)), 1
		for k := range shape {
			shape[k] = random.IntN(14)
			count *= shape[k]
		}
		want := tensor.Scalar[int16](3)
		if len(shape) > 0 {
			want = check.Must(tensor.New(counting(count), shape...))
		}
		opts := []codec.Option{zarr.ChunkBytes(1 << random.IntN(10)), codec.NoSync(), codec.Workers(1 + i%3)}
		if i%2 == 0 {
			opts = append(opts, codec.Compress())
		}
		check.OK(t, zarr.Save(path, want, opts...))
		check.Equal(t, leaves(zarr.Load(path)), leaves(want, nil))
	}
}

func TestValuesThatAreNoTensors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.zarr")
	many := strings.Fields(strings.Repeat("a bc é ", 200))
	tree := map[string]any{"step": 3, "name": "run", "many": many, "none": []string{}, "mixed": []any{"a", float32(1)}, "empty": map[string]any{}}
	check.OK(t, zarr.Save(path, tree, zarr.ChunkBytes(12), codec.Compress(), codec.NoSync()))
	got := leaves(zarr.Load(path))
	check.Equal(t, len(got), 606)
	for key, want := range map[string]string{
		"step": "int64[] 0300000000000000", "name": "'run'", "many.599": "'é'", "none": "[]", "empty": "{}", "mixed.0": "'a'", "mixed.1": "float32[] 0000803f",
	} {
		check.Equal(t, got[key], want)
	}
}

func TestWhatCannotBeSaved(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "x.zarr")
	for _, key := range []string{"", ".", "..", "../up", "a/b", `a\b`, "zarr.json", "Zarr.JSON", ".zarray", "a\x00", "\xff"} {
		check.Fails(t, zarr.Save(path, map[string]any{"g": map[string]int{key: 1}}), codec.ErrType, "rename it")
	}
	loop := new(nested.Dict)
	loop.Set("self", loop)
	check.Fails(t, zarr.Save(path, loop), codec.ErrType)
	check.Fails(t, zarr.Save(path, nested.NewDict(nested.Entry{Key: int64(1), Value: "a"}, nested.Entry{Key: "1", Value: "b"})), codec.ErrAmbiguous)
	check.Fails(t, zarr.Save(path, map[string]any{"a": nil}), codec.ErrType, `"a"`, "TensorsOnly")
	check.Fails(t, zarr.Save(path, check.Must(tensor.FromBytes(tensor.Complex32, make([]byte, 4)))), codec.ErrType, "complex32")
	check.Fails(t, zarr.Save(path, 1, codec.WithMetadata(map[string]any{"z": 1i})), codec.ErrType, "attributes")
	check.Equal(t, len(check.Must(os.ReadDir(folder))), 0)
}

func TestASaveReplacesOnlyAStore(t *testing.T) {
	path := onDisk(t, "x.zarr", unpacked("v2"))
	notes := filepath.Join(path, "layer", "notes.txt")
	check.OK(t, os.WriteFile(notes, []byte("mine"), 0o600))
	check.Fails(t, zarr.Save(path, 1), fs.ErrExist, "notes.txt")
	check.Fails(t, zarr.Save(filepath.Dir(path), 1), fs.ErrExist, "not of the format zarr")
	check.OK(t, os.Remove(notes))

	f := check.Must(zarr.Open(path))
	defer f.Close()
	check.OK(t, zarr.Save(path, f.Root(), codec.NoSync()))
	check.Equal(t, leaves(zarr.Load(path)), expected("v2"))
}

func TestAFailedSaveLeavesTheOldStore(t *testing.T) {
	path := onDisk(t, "x.zarr", unpacked("v3"))
	broken := errors.New("the source broke")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		want error
		do   func() error
	}{{broken, func() error { return broken }}, {context.Canceled, func() error { cancel(); return nil }}} {
		fill := func(_ []float32, first int64) error {
			if first < 3<<20 {
				return nil
			}
			return c.do()
		}
		source := check.Must(tensor.Compute([]int{6 << 20}, 1, func(*tensor.Pass) (tensor.Fill[float32], error) { return fill, nil }))
		check.Fails(t, zarr.Save(path, source, zarr.ChunkBytes(50_000), codec.Compress(), codec.Context(ctx), codec.NoSync()), c.want)
		check.Equal(t, leaves(zarr.Load(path)), expected("v3"))
		check.Equal(t, len(check.Must(os.ReadDir(filepath.Dir(path)))), 1)
	}
}
