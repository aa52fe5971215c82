package httpfs_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// checkpoint is two versions of a folder whose files have the same names and sizes.
type checkpoint struct {
	open          string
	first, second string // tensors in different files, which hold 1 and then 2
	old, updated  fs.FS
}

func shardedCheckpoint(t *testing.T) checkpoint {
	save := func(n float32) fs.FS {
		folder := t.TempDir()
		model := map[string][]float32{"a": {n}, "b": {n}}
		check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), model, registry.ShardSize(1), codec.NoSync()))
		return os.DirFS(folder)
	}
	return checkpoint{open: "m/model.safetensors.index.json", first: "a", second: "b", old: save(1), updated: save(2)}
}

func distributedCheckpoint(*testing.T) checkpoint {
	folders := check.Must(filepath.Abs("../testdata/folders"))
	return checkpoint{open: "m", first: "a", second: "b", old: os.DirFS(folders + "/step1"), updated: os.DirFS(folders + "/step2")}
}

// snapshotFS is a folder as a store with no times or identities shows it.
type snapshotFS string

func (root snapshotFS) Open(name string) (fs.File, error) {
	data, err := os.ReadFile(filepath.Join(string(root), name))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{name: {Data: data}}.Open(name)
}

// served returns a folder over HTTP. With tags, each file has the hash of its content as its ETag.
func served(t *testing.T, root string, tags bool) codec.Option {
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(root, r.URL.Path))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		if tags {
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		}
		serve(w, r, data)
	})
	return codec.FS(newFS(s.URL, nil))
}

func replaceFolder(t *testing.T, folder string, with fs.FS) {
	if err := os.Rename(folder, folder+".old"); err != nil {
		t.Skip("this system does not move a folder with open files:", err)
	}
	check.OK(t, os.CopyFS(folder, with))
}

// overwriteFiles writes in place, as Python's tools do, and has not got to the index yet.
func overwriteFiles(t *testing.T, folder string, with fs.FS) {
	for _, e := range check.Must(fs.ReadDir(with, ".")) {
		if path := filepath.Join(folder, e.Name()); !strings.HasSuffix(path, ".json") && !strings.HasSuffix(path, ".metadata") {
			check.OK(t, os.WriteFile(path, check.Must(fs.ReadFile(with, e.Name())), 0o666))
			check.OK(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Second)))
		}
	}
}

func valuesOf(f *codec.File, name string) ([]float32, error) {
	w, err := f.Tensor(name)
	if err != nil {
		return nil, err
	}
	return tensor.Values[float32](w)
}

func TestVersionsOfACheckpointAreNeverMixed(t *testing.T) {
	for kind, c := range map[string]checkpoint{"shards": shardedCheckpoint(t), "distcp": distributedCheckpoint(t)} {
		for way, from := range map[string]func(t *testing.T, root string) codec.Option{
			"disk":     func(*testing.T, string) codec.Option { return nil },
			"DirFS":    func(_ *testing.T, root string) codec.Option { return codec.FS(os.DirFS(root)) },
			"no Stat":  func(_ *testing.T, root string) codec.Option { return codec.FS(plainFS{os.DirFS(root)}) },
			"no times": func(_ *testing.T, root string) codec.Option { return codec.FS(snapshotFS(root)) },
			"ETag":     func(t *testing.T, root string) codec.Option { return served(t, root, true) },
			"no ETag":  func(t *testing.T, root string) codec.Option { return served(t, root, false) },
		} {
			for how, update := range map[string]func(*testing.T, string, fs.FS){"replaced": replaceFolder, "overwritten": overwriteFiles} {
				t.Run(kind+"/"+way+"/"+how, func(t *testing.T) {
					root := t.TempDir()
					t.Chdir(root)
					check.OK(t, os.CopyFS("m", c.old))
					f := check.Must(registry.Open(c.open, from(t, root)))
					defer f.Close()
					check.Equal(t, check.Must(valuesOf(f, c.first)), []float32{1})

					update(t, "m", c.updated)
					for _, name := range []string{c.second, c.first} {
						got, err := valuesOf(f, name)
						if !errors.Is(err, codec.ErrChanged) && !slices.Equal(got, []float32{1}) {
							t.Errorf("%s is %v with the error %v, want the old [1] or ErrChanged", name, got, err)
						}
					}
				})
			}
		}
	}
}

func TestACheckpointThatIsReplacedDuringItsLoad(t *testing.T) {
	c := shardedCheckpoint(t)
	current := c.old
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "00002-of") {
			current = c.updated
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(check.Must(fs.ReadFile(current, filepath.Base(r.URL.Path)))))
	})
	_, err := registry.Load(c.open, codec.FS(newFS(s.URL, nil)), codec.Requests(1))
	check.Fails(t, err, codec.ErrChanged, c.open)
}

// manyShards serves a checkpoint with a shard for each tensor. After update, its odd tensors hold 2 and not 1.
// The index and the other shards keep their bytes, as when some layers are frozen.
type manyShards struct {
	codec.Option
	updated  atomic.Bool
	updateAt atomic.Int64 // the request from which on it is updated, if not 0
	requests atomic.Int64
}

const shardCount = 40

func shardKey(i int) string { return fmt.Sprintf("t%02d", i) }

func serveManyShards(t *testing.T, tag string) *manyShards {
	folders := map[bool]string{false: t.TempDir(), true: t.TempDir()}
	for updated, folder := range folders {
		model := map[string][]float32{}
		for i := range shardCount {
			model[shardKey(i)] = []float32{1}
			if updated && i%2 == 1 {
				model[shardKey(i)] = []float32{2}
			}
		}
		check.OK(t, registry.Save(filepath.Join(folder, "model.safetensors"), model, registry.ShardSize(1), codec.NoSync()))
	}
	m := new(manyShards)
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if m.requests.Add(1) == m.updateAt.Load() {
			m.updated.Store(true)
		}
		folder := folders[m.updated.Load()]
		data := check.Must(os.ReadFile(filepath.Join(folder, r.URL.Path)))
		switch tag {
		case "content":
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		case "time":
			w.Header().Set("ETag", fmt.Sprintf(`"%s"`, filepath.Base(folder)))
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	m.Option = codec.FS(newFS(s.URL, nil))
	return m
}

func TestANewSaveThatKeepsTheIndexAndSomeShards(t *testing.T) {
	const index = "model.safetensors.index.json"
	for _, tag := range []string{"content", "time", "none"} {
		m := serveManyShards(t, tag)
		for _, read := range []int{3, 5, 11} { // the first and the last of these shards stay the same
			t.Run(fmt.Sprint(tag, "/after ", read), func(t *testing.T) {
				m.updated.Store(false)
				f := check.Must(registry.Open(index, m.Option))
				defer f.Close()
				for i := range read {
					check.Equal(t, check.Must(valuesOf(f, shardKey(i))), []float32{1})
				}
				m.updated.Store(true)
				_, err := valuesOf(f, shardKey(read))
				check.Fails(t, err, codec.ErrChanged, index)
			})
		}
		for how, load := range map[string]func() error{
			"a load of one request at a time": func() error { _, err := registry.Load(index, m.Option, codec.Requests(1)); return err },
			"a load":                          func() error { _, err := registry.Load(index, m.Option); return err },
			"a load into a map":               func() error { return record.Load(index, new(map[string][]float32), record.With(m.Option)) },
		} {
			t.Run(tag+"/during "+how, func(t *testing.T) {
				m.updated.Store(false)
				m.updateAt.Store(m.requests.Load() + shardCount*3/4)
				check.Fails(t, load(), codec.ErrChanged, index)
			})
		}
	}
}

func TestChecksOfVersionsGrowOnlyWithTheShards(t *testing.T) {
	const index = "model.safetensors.index.json"
	m := serveManyShards(t, "content")
	expect := func(what string, most int64) {
		got := m.requests.Swap(0)
		t.Logf("%s: %d requests", what, got)
		if got > most {
			t.Errorf("%s took %d requests, want at most %d", what, got, most)
		}
	}
	check.Must(registry.Load(index, m.Option))
	expect("a load", 2*(shardCount+1))
	f := check.Must(registry.Open(index, m.Option))
	defer f.Close()
	check.Must(valuesOf(f, shardKey(0)))
	expect("one tensor", 3)
	for i := range shardCount {
		check.Must(valuesOf(f, shardKey(i)))
	}
	expect("the other tensors", 3*shardCount+15)
}
