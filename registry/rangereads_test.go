package registry_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// rangesOnly is a store whose files have neither a time nor an ETag, and may be read only by ranges.
type rangesOnly struct{ files fstest.MapFS }

type rangeFile struct {
	fs.File
	io.ReaderAt
}

func (s rangesOnly) Open(name string) (fs.File, error) {
	f, err := s.files.Open(name)
	if at, ok := f.(io.ReaderAt); ok {
		return rangeFile{f, at}, nil
	}
	return f, err
}

func (rangeFile) Read([]byte) (int, error) { return 0, errors.New("Read downloads the whole file") }

func TestVersionsOfShardsAreComparedByRanges(t *testing.T) {
	const index = "model.safetensors.index.json"
	dir := t.TempDir()
	weights := map[string][]float32{"a": {1, 2}, "b": {3, 4}}
	check.OK(t, registry.Save(filepath.Join(dir, index), weights, registry.ShardSize(8), codec.NoSync()))
	store := rangesOnly{fstest.MapFS{}}
	for _, entry := range check.Must(os.ReadDir(dir)) {
		store.files[entry.Name()] = &fstest.MapFile{Data: check.Must(os.ReadFile(filepath.Join(dir, entry.Name())))}
	}

	f := check.Must(registry.Open(index, codec.FS(store)))
	defer f.Close()
	for name, want := range weights {
		check.Equal(t, check.Must(tensor.Values[float32](check.Must(f.Tensor(name)))), want)
	}
}
