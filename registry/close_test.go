package registry_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

func TestCloseDuringTheFirstReadOfAMappedShard(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	model := layers(30, 1) // a shard for each
	check.OK(t, saveShards(path, model))
	for round := range 300 {
		f := check.Must(registry.Open(path, codec.Mmap()))
		var reader sync.WaitGroup
		reader.Go(func() {
			for name := range model {
				w, err := f.Tensor(name)
				if err == nil {
					_, err = tensor.Values[float32](w)
				}
				if err != nil && !errors.Is(err, fs.ErrClosed) {
					t.Errorf("got %v, want no error or ErrClosed", err)
				}
			}
		})
		time.Sleep(time.Duration(round) * time.Microsecond) // so that Close meets each step of a read
		check.OK(t, f.Close())
		reader.Wait()
	}
	if mappings, err := os.ReadFile("/proc/self/maps"); err == nil {
		check.Equal(t, strings.Count(string(mappings), folder), 0)
	}
}

func TestAShardIsNotLookedForAfterClose(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, indexName)
	check.OK(t, saveShards(path, version(1)))
	f := check.Must(registry.Open(path))
	check.OK(t, f.Close())
	check.OK(t, os.RemoveAll(folder))
	_, err := f.Tensor("a")
	check.Fails(t, err, fs.ErrClosed)
}
