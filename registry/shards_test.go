package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

const (
	indexName   = "model.safetensors.index.json"
	firstShard  = "model-00001-of-00002.safetensors"
	secondShard = "model-00002-of-00002.safetensors"
)

var checkpoint = map[string][]float32{"embed.weight": {0, 1, 2, 3, 4, 5}, "head.weight": {0, 1, 2, 3}, "norm.bias": {1, 1}}

func fixture(name string) []byte { return check.Must(os.ReadFile(fixtures + name)) }

func listing(folder string) string {
	var names []string
	for _, entry := range check.Must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestReadsShards(t *testing.T) {
	for _, name := range []string{indexName, "pytorch_model.bin.index.json"} {
		check.Equal(t, tensorsOf(check.Must(registry.Load(fixtures+name))), checkpoint)
		check.Equal(t, tensorsOf(check.Must(registry.Load("registry/"+name, codec.FS(os.DirFS("../testdata"))))), checkpoint)
		f := check.Must(registry.Open(fixtures+name, codec.Mmap()))
		check.Equal(t, tensorsOf(f.Root()), checkpoint)
		check.OK(t, f.Close())
	}
}

// noting lists the files that are opened.
type noting struct {
	fs.FS
	mu     sync.Mutex
	opened []string
}

func (n *noting) Open(name string) (fs.File, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.opened = append(n.opened, name)
	return n.FS.Open(name)
}

func TestOpensShardsWhenNeeded(t *testing.T) {
	files := &noting{FS: fstest.MapFS{indexName: {Data: fixture(indexName)}, firstShard: {Data: fixture(firstShard)}}}
	f := check.Must(registry.Open(indexName, codec.FS(files)))
	check.OK(t, f.Walk(func(string, any) error { return nil }))
	check.Equal(t, files.opened, []string{indexName})
	check.Must(f.Tensor("embed.weight"))
	check.Must(f.Tensor("norm.bias"))
	check.Equal(t, files.opened, []string{indexName, firstShard, indexName}) // the index again, to check its version
	_, err := f.Tensor("head.weight")
	check.Fails(t, err, fs.ErrNotExist, secondShard)
	check.Fails(t, registry.Write(io.Discard, f.Root(), codec.Format("npz")), fs.ErrNotExist, secondShard)
	check.OK(t, f.Close())

	f = check.Must(registry.Open(fixtures + indexName))
	t.Chdir(t.TempDir())
	check.Must(f.Tensor("embed.weight"))
	check.OK(t, f.Close())
	_, err = f.Tensor("head.weight")
	check.Fails(t, err, fs.ErrClosed)
}

func TestBadIndexes(t *testing.T) {
	load := func(shard string) error {
		_, err := registry.Load("in/"+indexName, codec.FS(fstest.MapFS{
			"in/" + indexName:  {Data: []byte(`{"weight_map": {"head.weight": ` + shard + `}}`)},
			"in/a.safetensors": {Data: fixture(firstShard)},
			"in/b.safetensors": {Data: []byte("version https://git-lfs.github.com/spec/v1\n")},
			"in/sub/c":         {Data: fixture(secondShard)},
			"c":                {Data: fixture(secondShard)},
		}))
		return err
	}
	check.OK(t, load(`"sub/c"`))
	for _, shard := range []string{`"../c"`, `"/c"`, `"sub/../../c"`, `"sub/../sub/c"`, `"..\\c"`, `""`} {
		check.Fails(t, load(shard), codec.ErrDamaged, "outside")
	}
	check.Fails(t, load(`7`), codec.ErrDamaged, "head.weight", "the int 7")
	check.Fails(t, load(`"a.safetensors"`), codec.ErrDamaged, "head.weight", "does not have it")
	check.Fails(t, load(`"b.safetensors"`), codec.ErrDamaged, "b.safetensors", "Git LFS")
	check.Fails(t, load(`"`+indexName+`"`), codec.ErrDamaged, "itself an index")

	_, err := registry.LoadBytes(fixture(indexName), codec.Format("index.json"))
	check.Fails(t, err, errors.ErrUnsupported, "by its path")
	_, err = registry.Open(fixtures+indexName, codec.WithLimits(codec.Limits{Members: 2}))
	check.Fails(t, err, codec.ErrLimit, "Members")
}

func TestIndexAsPlainJSON(t *testing.T) {
	folder := t.TempDir()
	search := filepath.Join(folder, "search.index.json")
	check.OK(t, registry.Save(search, map[string]int{"pages": 3}))
	check.Equal(t, fmt.Sprint(check.Must(registry.Load(search))), "{'pages': 3}")

	index, path := check.Must(registry.Load(fixtures+indexName, codec.Format("json"))), filepath.Join(folder, indexName)
	check.OK(t, registry.Save(path, index))
	check.Equal(t, fmt.Sprint(check.Must(registry.Load(path, codec.Format("json")))), fmt.Sprint(index))
}

func TestCacheOfLinks(t *testing.T) {
	cache := t.TempDir()
	snapshot := filepath.Join(cache, "snapshots", "main")
	check.OK(t, os.MkdirAll(snapshot, 0o700))
	for i, name := range []string{indexName, firstShard, secondShard} {
		check.OK(t, os.WriteFile(filepath.Join(cache, fmt.Sprint(i)), fixture(name), 0o600))
		if err := os.Symlink(filepath.Join("..", "..", fmt.Sprint(i)), filepath.Join(snapshot, name)); err != nil {
			t.Skip(err)
		}
	}
	path := filepath.Join(snapshot, indexName)
	check.Equal(t, tensorsOf(check.Must(registry.Load(path))), checkpoint)

	// Other snapshots may share the shards.
	check.OK(t, registry.Save(path, checkpoint, registry.ShardSize(24)))
	check.Equal(t, tensorsOf(check.Must(registry.Load(path))), checkpoint)
	check.Equal(t, check.Must(os.ReadFile(filepath.Join(cache, "1"))), fixture(firstShard))
}

func TestSavesShards(t *testing.T) {
	for name, shard := range map[string]string{
		"model.safetensors": firstShard, "model.bin": "model-00001-of-00002.bin",
		"v1.5.pth.tar": "v1.5-00001-of-00002.pth.tar", "a.npz": "a-00001-of-00002.npz", "a.pkl.gz": "a-00001-of-00002.pkl.gz",
	} {
		folder := filepath.Join(t.TempDir(), "new")
		var progress [2]int64
		check.OK(t, registry.Save(filepath.Join(folder, name), checkpoint, registry.ShardSize(24), codec.NoSync(),
			codec.Progress(func(done, total int64) { progress = [2]int64{done, total} })))
		check.Equal(t, progress, [2]int64{48, 48})
		check.Equal(t, tensorsOf(check.Must(registry.Load(filepath.Join(folder, name+".index.json")))), checkpoint)
		check.Equal(t, len(tensorsOf(check.Must(registry.Load(filepath.Join(folder, shard))))), 1)
	}
}

func TestSavesHuggingFacesLayout(t *testing.T) {
	f := check.Must(registry.Open(fixtures + indexName))
	defer f.Close()
	folder := t.TempDir()
	check.OK(t, registry.Save(filepath.Join(folder, indexName), f.Root(), registry.ShardSize(24)))
	want := strings.Replace(string(fixture(indexName)), `bias": "`+firstShard, `bias": "`+secondShard, 1)
	check.Equal(t, string(check.Must(os.ReadFile(filepath.Join(folder, indexName)))), want)
	shard := check.Must(registry.Load(filepath.Join(folder, firstShard)))
	check.Equal(t, safetensors.Metadata(shard), map[string]string{"format": "pt"})

	check.OK(t, registry.Save(filepath.Join(folder, indexName), f.Root(), codec.CastFloats(tensor.Float16)))
	check.Equal(t, listing(folder), "model-00001-of-00001.safetensors "+indexName)
}

func TestSavesOverItsOwnShards(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	check.OK(t, registry.Save(path, checkpoint, registry.ShardSize(24)))
	usual := listing(folder)
	for _, want := range []string{strings.ReplaceAll(usual, "2.safe", "2.2.safe"), usual} {
		f := check.Must(registry.Open(path))
		check.OK(t, registry.Save(path, f.Root(), registry.ShardSize(24)))
		check.Equal(t, tensorsOf(f.Root()), checkpoint)
		check.OK(t, f.Close())
		check.Equal(t, tensorsOf(check.Must(registry.Load(path))), checkpoint)
		check.Equal(t, listing(folder), want)
	}
}

func TestRemovesOnlyItsOwnShards(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	check.OK(t, registry.Save(filepath.Join(folder, "base.safetensors"), checkpoint))
	check.OK(t, os.WriteFile(path, []byte(`{"weight_map": {"norm.bias": "base.safetensors"}}`), 0o600))
	check.OK(t, registry.Save(path, checkpoint))
	check.Equal(t, listing(folder), "base.safetensors model-00001-of-00001.safetensors "+indexName)
}

func TestFailedShardedSaveChangesNothing(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	check.OK(t, registry.Save(path, checkpoint, registry.ShardSize(24)))
	before := listing(folder)
	fails := func(v any, kind error, opts ...codec.Option) {
		t.Helper()
		for _, path := range []string{path, filepath.Join(folder, "new", indexName)} {
			check.Fails(t, registry.Save(path, v, append(opts, registry.ShardSize(1))...), kind)
		}
		check.Equal(t, listing(folder), before)
		check.Equal(t, tensorsOf(check.Must(registry.Load(path))), checkpoint)
	}
	fails(map[string]any{"a": []int{1}, "epoch": 3}, codec.ErrType)
	fails(map[string]any{"a": []int{1}, "b": []complex128{1}}, codec.ErrType)
	other := map[string][]int{"a": {1}, "b": {2}}
	ctx, cancel := context.WithCancel(t.Context())
	fails(other, context.Canceled, codec.Context(ctx), codec.Progress(func(done, total int64) {
		if done == total {
			cancel()
		}
	}))

	defer func(sync func(*os.File) error) { atomicfile.Sync = sync }(atomicfile.Sync)
	broken := errors.New("broken")
	for failing := 1; failing <= 3; failing++ { // each shard, and the index
		syncs := 0
		atomicfile.Sync = func(*os.File) error {
			if syncs++; syncs%failing == 0 {
				return broken
			}
			return nil
		}
		fails(other, broken)
	}
	check.Fails(t, registry.Write(io.Discard, other, codec.Format("safetensors"), registry.ShardSize(1)), errors.ErrUnsupported)
}
