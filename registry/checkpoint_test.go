package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

// version is a checkpoint of two shards, all of whose elements are n.
func version(n float32) map[string][]float32 { return map[string][]float32{"a": {n}, "b": {n}} }

func saveShards(path string, v any, opts ...codec.Option) error {
	return registry.Save(path, v, append(opts, registry.ShardSize(4), codec.NoSync())...)
}

func symlink(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Skip(err)
	}
}

func skipOnWindows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes, and replaces no open file")
	}
}

func TestASaveInsideAnother(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		folder := filepath.Join(t.TempDir(), "new")
		path := filepath.Join(folder, indexName)
		ctx, cancel := context.WithCancel(t.Context())
		err := saveShards(path, version(1), codec.Context(ctx), codec.Progress(func(done, total int64) {
			if done == total {
				check.OK(t, saveShards(path, version(2)))
			}
			if done == total && cancelled {
				cancel()
			}
		}))
		cancel()
		check.Equal(t, errors.Is(err, context.Canceled), cancelled)
		check.Equal(t, tensorsOf(check.Must(registry.Load(path))), version(map[bool]float32{false: 1, true: 2}[cancelled]))
		check.Equal(t, len(strings.Fields(listing(folder))), 3)
	}
}

func TestKeepsTheShardsOfAnotherIndex(t *testing.T) {
	for _, keep := range []func(from, to string) error{os.Rename, os.Link} {
		folder := t.TempDir()
		path, best := filepath.Join(folder, indexName), filepath.Join(folder, "best.safetensors.index.json")
		check.OK(t, saveShards(path, version(1)))
		check.OK(t, keep(path, best))
		check.OK(t, saveShards(path, version(2)))
		check.OK(t, saveShards(path, version(3)))
		check.Equal(t, tensorsOf(check.Must(registry.Load(best))), version(1))
		check.Equal(t, tensorsOf(check.Must(registry.Load(path))), version(3))
	}
}

func TestAReaderNeverMixesVersions(t *testing.T) {
	skipOnWindows(t)
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	for _, open := range []func() (*codec.File, error){
		func() (*codec.File, error) { return registry.Open(path) },
		func() (*codec.File, error) { return registry.Open(indexName, codec.FS(os.DirFS(folder))) },
	} {
		for saves := 1; saves <= 2; saves++ { // after two, the shards have their old names again
			check.OK(t, saveShards(path, version(1)))
			f := check.Must(open())
			a := check.Must(f.Tensor("a"))
			for range saves {
				check.OK(t, saveShards(path, version(2)))
			}
			check.Equal(t, check.Must(tensor.Values[float32](a)), []float32{1})
			_, err := f.Tensor("b")
			check.Fails(t, err, codec.ErrChanged, indexName, "checkpoint changed")
			check.OK(t, f.Close())
		}
	}
}

func TestAReaderOutlastsAFlippedLink(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, saveShards("1/"+indexName, version(1)))
	check.OK(t, saveShards("2/"+indexName, version(2)))
	symlink(t, "1", "current")
	f := check.Must(registry.Open("current/" + indexName))
	defer f.Close()
	check.Must(f.Tensor("a"))
	check.OK(t, os.Remove("current"))
	symlink(t, "2", "current")
	check.Equal(t, tensorsOf(f.Root()), version(1))
}

func TestBothIndexesOfAVariantAreKeptCurrent(t *testing.T) {
	folder := t.TempDir()
	const theirs, single = "model.safetensors.index.fp16.json", "model.fp16.safetensors"
	check.OK(t, registry.Save(filepath.Join(folder, "pytorch_model.fp16.bin"), version(-1)))
	for i, name := range []string{theirs, single, theirs, single + ".index.json"} {
		check.OK(t, saveShards(filepath.Join(folder, name), version(float32(i))))
		check.Equal(t, tensorsOf(check.Must(registry.Load(folder, codec.Variant("fp16")))), version(float32(i)))
		check.Equal(t, tensorsOf(check.Must(registry.Load(filepath.Join(folder, theirs)))), version(float32(i)))
		check.Equal(t, strings.Count(listing(folder), "-of-"), 2)
	}
	other := filepath.Join(folder, theirs)
	check.OK(t, os.Chmod(other, 0o600))
	mode := check.Must(os.Stat(other)).Mode()
	check.OK(t, saveShards(filepath.Join(folder, single), version(9)))
	check.Equal(t, check.Must(os.Stat(other)).Mode(), mode)
	check.Equal(t, check.Must(os.ReadFile(other)), check.Must(os.ReadFile(filepath.Join(folder, single+".index.json"))))
}

func TestARenamedIndexIsNoVariant(t *testing.T) {
	folder := t.TempDir()
	kept := filepath.Join(folder, "model.safetensors.index.best.json")
	check.OK(t, saveShards(filepath.Join(folder, "model.safetensors"), version(1)))
	check.OK(t, os.Rename(filepath.Join(folder, "model.safetensors.index.json"), kept))
	check.OK(t, saveShards(filepath.Join(folder, "model.best.safetensors"), version(2)))
	check.Equal(t, tensorsOf(check.Must(registry.Load(kept))), version(1))
}

func TestADamagedIndexIsNamed(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, saveShards(filepath.Join(folder, "x.safetensors"), version(1)))
	check.OK(t, os.WriteFile(filepath.Join(folder, "x.safetensors.index.json"), []byte("{"), 0o600))
	_, err := registry.Load(folder)
	check.Fails(t, err, codec.ErrTruncated, "x.safetensors.index.json")
}

func TestADamagedIndexIsNotBlamedForOtherFiles(t *testing.T) {
	folder := t.TempDir()
	check.OK(t, registry.Save(filepath.Join(folder, "a.safetensors"), version(1)))
	check.OK(t, registry.Save(filepath.Join(folder, "b.safetensors"), version(2)))
	check.OK(t, os.WriteFile(filepath.Join(folder, "x.safetensors.index.json"), []byte("{"), 0o600))
	_, err := registry.Load(folder)
	check.Fails(t, err, codec.ErrAmbiguous, "a.safetensors", "b.safetensors")
}

func TestNewShardsTakeTheOldMode(t *testing.T) {
	skipOnWindows(t)
	folder := t.TempDir()
	path := filepath.Join(folder, "model.safetensors")
	check.OK(t, registry.Save(path, version(1)))
	check.OK(t, os.Chmod(path, 0o600))
	for range 2 {
		check.OK(t, saveShards(path, version(2)))
		shards := check.Must(filepath.Glob(filepath.Join(folder, "model-*")))
		check.Equal(t, len(shards), 2)
		for _, shard := range shards {
			check.Equal(t, check.Must(os.Stat(shard)).Mode(), 0o600)
		}
	}
}

func TestASaveChangesNoOtherSnapshot(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, saveShards("blobs/"+indexName, version(1)))
	check.OK(t, registry.Save("blobs/single.safetensors", version(1)))
	blobs := strings.Fields(listing("blobs"))
	for _, snapshot := range []string{"snapshots/old/", "snapshots/new/"} {
		check.OK(t, os.MkdirAll(snapshot, 0o700))
		for _, blob := range blobs {
			symlink(t, "../../blobs/"+blob, snapshot+blob)
		}
	}
	check.OK(t, saveShards("snapshots/new/"+indexName, version(2)))
	check.OK(t, registry.Save("snapshots/new/single.safetensors", version(2)))
	for _, name := range []string{indexName, "single.safetensors"} {
		check.Equal(t, tensorsOf(check.Must(registry.Load("snapshots/old/"+name))), version(1))
		check.Equal(t, tensorsOf(check.Must(registry.Load("snapshots/new/"+name))), version(2))
	}
}

func TestMergingAndReshardingKeepMetadata(t *testing.T) {
	t.Chdir(t.TempDir())
	check.OK(t, registry.Save("a.safetensors", map[string][]float32{"a": {1}}, safetensors.WithMetadata(map[string]string{"format": "mlx", "a": "x"})))
	check.OK(t, registry.Save("b.safetensors", map[string][]float32{"b": {1}}, safetensors.WithMetadata(map[string]string{"b": "y"})))
	index := `{"metadata": {"total_size": 1, "total_parameters": 2, "step": 7}, "weight_map": {"a": "a.safetensors", "b": "b.safetensors"}, "by": "me"}`
	check.OK(t, os.WriteFile(indexName, []byte(index), 0o600))
	f := check.Must(registry.Open(indexName))
	defer f.Close()
	for _, tree := range []any{f.Root(), check.Must(registry.Load(indexName))} {
		check.OK(t, registry.Save("merged.safetensors", tree))
		check.Equal(t, safetensors.Metadata(check.Must(registry.Load("merged.safetensors"))), map[string]string{"format": "mlx", "a": "x", "b": "y", "step": "7"})

		folder := t.TempDir()
		check.OK(t, saveShards(filepath.Join(folder, indexName), tree))
		check.Equal(t, safetensors.Metadata(check.Must(registry.Load(filepath.Join(folder, secondShard)))), map[string]string{"format": "mlx", "a": "x", "b": "y"})
		saved := check.Must(registry.Load(filepath.Join(folder, indexName), codec.Format("json")))
		check.Equal(t, fmt.Sprint(check.Must(nested.Find(saved, "metadata"))), "{'total_size': 8, 'total_parameters': 2, 'step': 7}")
		check.Equal(t, check.Must(nested.Find(saved, "by")), any("me"))
	}
}

// wrappedFS gives files that have a ReadAt which does not work, or that claim to be empty.
type wrappedFS struct {
	fs.FS
	sizeless bool
}

type wrappedFile struct {
	fs.File
	sizeless bool
}

func (w wrappedFS) Open(name string) (fs.File, error) {
	f, err := w.FS.Open(name)
	return wrappedFile{f, w.sizeless}, err
}

func (f wrappedFile) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

func (f wrappedFile) Stat() (fs.FileInfo, error) {
	if f.sizeless {
		return fstest.MapFS{"empty": {}}.Stat("empty")
	}
	return f.File.Stat()
}

func TestFilesWithNoRandomAccessAreStreams(t *testing.T) {
	for _, sizeless := range []bool{false, true} {
		tree, err := registry.Load(indexName, codec.FS(wrappedFS{os.DirFS(fixtures), sizeless}))
		check.OK(t, err)
		check.Equal(t, tensorsOf(tree), checkpoint)
	}
}

// panicking reads a header, and panics on the data.
type panicking struct{ io.ReaderAt }

func (p panicking) ReadAt(b []byte, offset int64) (int, error) {
	if len(b) > 1<<16 {
		panic("the caller's")
	}
	return p.ReaderAt.ReadAt(b, offset)
}

func TestACallersPanicReachesTheCaller(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.npy")
	check.OK(t, registry.Save(path, make([]byte, 32<<20), codec.NoSync()))
	file := check.Must(os.Open(path))
	defer file.Close()
	f := check.Must(registry.OpenReaderAt(panicking{file}, check.Must(file.Stat()).Size(), codec.Workers(4)))
	defer f.Close()
	for _, call := range []func(){
		func() { _, _ = tensor.Bytes(check.Must(f.Tensor(""))) },
		func() {
			_, _ = registry.Load(path, codec.Workers(4), codec.Progress(func(_, _ int64) { panic("the caller's") }))
		},
	} {
		var recovered any
		var running sync.WaitGroup
		running.Go(func() {
			defer func() { recovered = recover() }()
			call()
		})
		running.Wait()
		check.Equal(t, recovered, any("the caller's"))
	}
}
