package recipes

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

func TestS3Zarr(t *testing.T) {
	const workers, length, width = 4, 4096, 1024
	s := startSeaweedFS(t)
	values := make([]float32, length*width)
	for i := range values {
		values[i] = float32(i)
	}
	tree := map[string]any{"embeddings": check.Must(tensor.New(values, length, width))}
	for name, chunkBytes := range map[string]int64{"chunks.zarr": 1 << 20, "shards.zarr": 32 << 10} {
		dir, size, want := t.TempDir(), int64(0), slices.Clone(values)
		check.OK(t, zarr.Save(filepath.Join(dir, name), tree, zarr.ChunkBytes(chunkBytes), codec.NoSync()))
		if chunkBytes == 1<<20 { // an absent chunk, as zarr-python leaves for one of fill values
			check.OK(t, os.Remove(filepath.Join(dir, name, "embeddings/c/0/0")))
			clear(want[:chunkBytes/4])
		}
		check.OK(t, fs.WalkDir(os.DirFS(dir), name, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				size += check.Must(s.Upload(t.Context(), file, filepath.Join(dir, file)))
			}
			return err
		}))

		var m meter
		var group sync.WaitGroup
		for worker := range workers {
			bucket := s.bucket(t, &m)
			group.Go(func() {
				got, err := ZarrRows(bucket, name+"/embeddings", worker, workers)
				if err != nil || !slices.Equal(got, want[worker*len(want)/workers:(worker+1)*len(want)/workers]) {
					t.Errorf("%s: worker %d has the wrong rows, or the error %v", name, worker, err)
				}
			})
		}
		group.Wait()
		t.Logf("%s: %d requests, %d bytes, %.4fx the store's %d", name, m.requests.Load(), m.bytes.Load(), float64(m.bytes.Load())/float64(size), size)
		check.AtMost(t, m.bytes.Load(), size+size/100)
		check.AtMost(t, m.requests.Load(), 48)
	}
}
