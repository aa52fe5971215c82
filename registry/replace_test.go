package registry_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
)

// layouts saves a version of a checkpoint to a path, as one file or as several.
var layouts = map[string]func(path string, v any) error{
	"one file":   func(path string, v any) error { return registry.Save(path, v, codec.NoSync()) },
	"one shard":  func(path string, v any) error { return registry.Save(path, v, registry.ShardSize(8), codec.NoSync()) },
	"two shards": func(path string, v any) error { return saveShards(path, v) },
}

func putFile(t *testing.T, path string, data []byte) {
	t.Helper()
	check.OK(t, os.WriteFile(path, data, 0o600))
}

// refused wants save to fail with the texts, and to leave the working folder as it was.
func refused(t *testing.T, save func() error, texts ...string) {
	t.Helper()
	contents := func() map[string]string {
		files := map[string]string{}
		for _, name := range strings.Fields(listing(".")) {
			data, _ := os.ReadFile(name) // it may be a folder
			files[name] = string(data)
		}
		return files
	}
	before := contents()
	check.Fails(t, save(), fs.ErrExist, texts...)
	for name, data := range contents() {
		if before[name] != data {
			t.Errorf("the refused save changed %s", name)
		}
		delete(before, name)
	}
	check.Equal(t, len(before), 0)
}

func TestASaveLeavesNothingOfTheCheckpointThatItReplaces(t *testing.T) {
	skipOnWindows(t)
	for _, name := range []string{"model.safetensors", "x.safetensors", "pytorch_model.bin", "v1.5.pth.tar", "model.gguf", "a.npz.gz"} {
		for second, save := range layouts {
			alone := t.TempDir()
			check.OK(t, save(filepath.Join(alone, name), version(2)))
			for first, saveOld := range layouts {
				t.Run(name+"/"+second+" over "+first, func(t *testing.T) {
					folder := t.TempDir()
					check.OK(t, saveOld(filepath.Join(folder, name), version(1)))
					check.OK(t, save(filepath.Join(folder, name), version(2)))
					check.Equal(t, strings.ReplaceAll(listing(folder), ".2.", "."), listing(alone))
					check.Equal(t, tensorsOf(check.Must(registry.Load(folder))), version(2))
				})
			}
		}
	}
}

func TestAFormatsOwnSaveAndWriterReplaceShards(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, saveShards("x.safetensors", version(1)))
	check.OK(t, safetensors.Save("x.safetensors", version(2)))
	check.Equal(t, listing("."), "x.safetensors")

	check.OK(t, saveShards("x.safetensors", version(1)))
	before := listing(".")
	check.Must(safetensors.Create("x.safetensors")).Abort()
	check.Equal(t, listing("."), before)
	check.OK(t, check.Must(safetensors.Create("x.safetensors")).Close())
	check.Equal(t, listing("."), "x.safetensors")
}

func TestASaveIsRefusedIfOtherWeightsWouldLoadInstead(t *testing.T) {
	for _, c := range [][2]string{
		{"model.safetensors", "pytorch_model.bin"},
		{"model.fp16.safetensors", "pytorch_model.fp16.bin"},
		{"pytorch_model.bin", "adapter_model.safetensors"},
		{"adapter_model.safetensors", "adapter_model.bin"},
		{"diffusion_pytorch_model.safetensors", "diffusion_pytorch_model.bin"},
		{"diffusion_pytorch_model.bin", "model.safetensors"},
	} {
		for _, saveOld := range layouts {
			t.Chdir(t.TempDir())
			check.OK(t, saveOld(c[0], version(1)))
			for _, save := range layouts {
				refused(t, func() error { return save(c[1], version(2)) }, `"`+c[0])
			}
		}
	}
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("pytorch_model.bin", version(1)))
	for _, harmless := range []string{"model.safetensors", "optimizer.pt", "pytorch_model.fp16.bin"} {
		check.OK(t, registry.Save(harmless, version(2)))
	}
	refused(t, func() error { return pth.Save("pytorch_model.bin", version(3)) }, "model.safetensors")
	refused(t, func() error { _, err := pth.Create("pytorch_model.bin"); return err }, "model.safetensors")
	refused(t, func() error { return saveShards(indexName, version(3)) }, `"model.safetensors"`)

	putFile(t, "best.safetensors.index.json", []byte(`{"weight_map": {"a": "model.safetensors"}}`))
	refused(t, func() error { return saveShards("model.safetensors", version(3)) }, `"model.safetensors"`)

	putFile(t, ".metadata", []byte("\x80\x02N."))
	refused(t, func() error { return registry.Save("model.safetensors", version(3)) }, ".metadata")
}

func TestASaveRemovesNothingThatMayBeAnothers(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, saveShards("model.safetensors", version(1)))
	putFile(t, "best.safetensors.index.json", append([]byte("\ufeff"), check.Must(os.ReadFile(indexName))...))
	check.OK(t, registry.Save("model.safetensors", version(2)))
	check.Equal(t, tensorsOf(check.Must(registry.Load("best.safetensors.index.json"))), version(1))

	// The file is one of the shards.
	putFile(t, indexName, []byte(`{"weight_map": {"a": "model.safetensors", "b": "`+secondShard+`"}}`))
	check.OK(t, registry.Save("model.safetensors", version(3)))
	check.Equal(t, tensorsOf(check.Must(registry.Load(indexName))), map[string][]float32{"a": {3}, "b": {1}})

	t.Chdir(t.TempDir())
	putFile(t, "rows.npz.index.json", []byte(`{"rows": 3}`))
	check.OK(t, registry.Save("rows.npz", version(1)))
	check.Equal(t, listing("."), "rows.npz rows.npz.index.json")

	putFile(t, "x.npz.index.json", []byte(`{"weight_map": {"a": "rows.npz"}}`))
	for _, save := range layouts {
		refused(t, func() error { return save("x.npz", version(2)) }, `"rows.npz"`)
	}
}

func TestASaveIsNoMoreOpenThanWhatItReplacesOrComesFrom(t *testing.T) {
	skipOnWindows(t)
	each := func(folder string, do func(path string)) {
		for _, name := range strings.Fields(listing(folder)) {
			do(filepath.Join(folder, name))
		}
	}
	private := func(folder string) {
		t.Helper()
		each(folder, func(path string) {
			if mode := check.Must(os.Stat(path)).Mode(); mode != 0o600 {
				t.Errorf("%s has the mode %v, want 0600", path, mode)
			}
		})
	}
	for _, name := range []string{"model.safetensors", "model.gguf"} {
		for _, saveOld := range layouts {
			for _, save := range layouts {
				folder, other := t.TempDir(), t.TempDir()
				check.OK(t, saveOld(filepath.Join(folder, name), version(1)))
				each(folder, func(path string) {
					if filepath.Ext(path) != ".json" {
						check.OK(t, os.Chmod(path, 0o600))
					}
				})
				check.OK(t, save(filepath.Join(other, name), check.Must(registry.Load(folder))))
				private(other)
				check.OK(t, save(filepath.Join(folder, name), version(2)))
				private(folder)
			}
		}
	}

	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("a.npz", version(1)))
	check.OK(t, os.Chmod("a.npz", 0o400))
	w := check.Must(safetensors.Create("b/b.safetensors"))
	check.OK(t, w.Add("all", check.Must(registry.Load("a.npz"))))
	check.OK(t, w.Close())
	private("b")

	// A source that all may read takes nothing from a shared file.
	check.OK(t, os.Chmod("a.npz", 0o444))
	check.OK(t, os.Chmod("b/b.safetensors", 0o664))
	check.OK(t, registry.Save("b/b.safetensors", check.Must(registry.Load("a.npz"))))
	check.Equal(t, check.Must(os.Stat("b/b.safetensors")).Mode(), 0o664)
}

func TestASaveThroughALinkToAnOldPartKeepsWhatItWrote(t *testing.T) {
	for path, part := range map[string]string{"m.gguf": "m-00001-of-00002.gguf", "m.safetensors": "m-00001-of-00002.safetensors"} {
		t.Chdir(t.TempDir())
		check.OK(t, registry.Save(path, map[string][]float32{"a": {1}, "b": {2}}, registry.ShardSize(4)))
		if err := os.Symlink(part, path); err != nil {
			t.Skip(err)
		}
		check.OK(t, registry.Save(path, map[string][]float32{"c": {3}}))
		check.Equal(t, listing("."), part+" "+path)
		check.Equal(t, slices.Collect(check.Must(registry.Load(path)).(*nested.Dict).Keys()), []any{"c"})
	}
}

func TestAnIndexMayBeSavedBesideAFileThatNoLoadPrefers(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"x.safetensors", "x.safetensors.index.json", "x.safetensors.index.json"} {
		check.OK(t, registry.Save(path, map[string][]float32{path: {1}}))
	}
	for _, path := range []string{"x.safetensors", "x.safetensors.index.json"} {
		check.Equal(t, slices.Collect(check.Must(registry.Load(path)).(*nested.Dict).Keys()), []any{path})
	}
}
