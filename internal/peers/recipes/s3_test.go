package recipes

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/peers/python"
	"github.com/tensorio/tensorio/internal/peers/seaweed"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

const rows, columns = 512, 2048

func TestS3(t *testing.T) {
	s := startSeaweedFS(t)
	weights, next := map[string]*tensor.Tensor{}, float32(0)
	counting := func(n int) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i], next = next, next+1
		}
		return values
	}
	for layer := range 4 {
		weights[fmt.Sprintf("layers.%d.weight", layer)] = check.Must(tensor.New(counting(rows*columns), rows, columns))
		weights[fmt.Sprintf("layers.%d.bias", layer)] = check.Must(tensor.New(counting(rows)))
	}
	for _, index := range []string{"model.safetensors.index.json", "pytorch_model.bin.index.json"} {
		dir := t.TempDir()
		check.OK(t, registry.Save(filepath.Join(dir, index), weights, registry.ShardSize(9<<20), codec.NoSync()))
		size := s.upload(t, dir)
		t.Run("four workers/"+index, func(t *testing.T) { testWorkers(t, s, "v1/"+index, size, weights) })
		t.Run("bad replies/"+index, func(t *testing.T) { testBadReplies(t, s, "v1/"+index) })
	}
	t.Run("columns", func(t *testing.T) { testColumns(t, s, weights) })
	t.Run("listing", func(t *testing.T) { testListing(t, s) })
}

func testWorkers(t *testing.T, s store, index string, size int64, weights map[string]*tensor.Tensor) {
	const workers = 4
	var m meter
	var shares [workers]map[string][]float32
	var errs [workers]error
	var group sync.WaitGroup
	for worker := range workers {
		bucket := s.bucket(t, &m)
		group.Go(func() { shares[worker], errs[worker] = LoadRows(bucket, index, worker, workers) })
	}
	group.Wait()

	for worker, share := range shares {
		check.OK(t, errs[worker])
		for name, whole := range weights {
			all := check.Must(tensor.View[float32](whole))
			if !slices.Equal(share[name], all[worker*len(all)/workers:(worker+1)*len(all)/workers]) {
				t.Errorf("worker %d has the wrong rows of %s", worker, name)
			}
		}
	}
	ratio := float64(m.bytes.Load()) / float64(size)
	t.Logf("%d requests, %d bytes, %.4fx the checkpoint's %d", m.requests.Load(), m.bytes.Load(), ratio, size)
	if ratio > 1.1 {
		t.Errorf("the workers fetched %.2fx the checkpoint", ratio)
	}
}

func testColumns(t *testing.T, s store, weights map[string]*tensor.Tensor) {
	const name = "layers.1.weight" // not the shard's first, whose start comes with the header
	whole := weights[name]
	want := check.Must(tensor.Values[float32](check.Must(whole.Slice(1, 0, columns/4))))
	fetch := func(maxGap int64) (requests, bytes int64) {
		var m meter
		bucket := s.bucket(t, &m)
		f, err := registry.Open("v1/model.safetensors.index.json", codec.FS(bucket), codec.MaxGap(maxGap))
		check.OK(t, err)
		defer f.Close()
		quarter := check.Must(check.Must(f.Tensor(name)).Slice(1, 0, columns/4))
		requests, bytes = m.requests.Load(), m.bytes.Load()
		check.Equal(t, check.Must(tensor.Values[float32](quarter)), want)
		requests, bytes = m.requests.Load()-requests, m.bytes.Load()-bytes
		t.Logf("MaxGap(%d): %d requests, %d bytes", maxGap, requests, bytes)
		return requests, bytes
	}
	if requests, bytes := fetch(4 << 10); requests != rows || bytes != int64(4*len(want)) {
		t.Errorf("gaps of 6 KiB were fetched: %d requests, %d bytes", requests, bytes)
	}
	if requests, bytes := fetch(1 << 20); requests > 16 || bytes > 4*whole.Len() {
		t.Errorf("gaps of 6 KiB were not joined: %d requests, %d bytes", requests, bytes)
	}
}

func testListing(t *testing.T, s store) {
	const save = `import sys, torch
torch.save({f"model.layers.{i}.self_attn.q_proj.weight": torch.zeros(4096) for i in range(1000)}, sys.argv[1])`
	dir := t.TempDir()
	_, err := python.Run(t.Context(), "-c", save, filepath.Join(dir, "big.pt"))
	check.OK(t, err)
	size := s.upload(t, dir)

	var m meter
	ctx, client := t.Context(), s.client(t, &m)
	object := check.Must(client.GetObject(ctx, seaweed.Bucket, "v1/big.pt", minio.GetObjectOptions{}))
	defer object.Close()
	f, err := registry.OpenReaderAt(object, check.Must(object.Stat()).Size)
	check.OK(t, err)
	defer f.Close()
	listed := 0
	check.OK(t, f.Walk(func(_ string, leaf any) error {
		check.Equal(t, leaf.(*tensor.Tensor).String(), "float32[4096]")
		listed++
		return nil
	}))
	t.Logf("%d requests, %d bytes of %d", m.requests.Load(), m.bytes.Load(), size)
	if listed != 1000 || m.requests.Load() > 10 || m.bytes.Load() > size/10 {
		t.Errorf("listed %d tensors with %d requests and %d bytes", listed, m.requests.Load(), m.bytes.Load())
	}
}

// testBadReplies spoils each request of a worker in turn. The load must fail or be right:
// a read that fails while the format is being recognized is made again.
func testBadReplies(t *testing.T, s store, index string) {
	want := check.Must(LoadRows(s.bucket(t, new(meter)), index, 0, 256))
	var group sync.WaitGroup
	defer group.Wait()
	for name, spoil := range map[string]func(*http.Response){
		"failed": func(r *http.Response) { r.StatusCode = http.StatusServiceUnavailable; shorten(r, 0) },
		"empty":  func(r *http.Response) { shorten(r, 0) },
		"short":  func(r *http.Response) { shorten(r, r.ContentLength-1) },
	} {
		group.Go(func() {
			for victim := int64(1); ; victim++ {
				var m meter
				var gets atomic.Int64
				m.spoil = func(reply *http.Response) {
					if reply.Request.Method == http.MethodGet && gets.Add(1) == victim {
						spoil(reply)
					}
				}
				got, err := LoadRows(s.bucket(t, &m), index, 0, 256)
				if err == nil && !maps.EqualFunc(got, want, slices.Equal) {
					t.Errorf("a %s reply to request %d gave wrong values and no error", name, victim)
				}
				if gets.Load() < victim {
					if err != nil {
						t.Errorf("with no bad reply: %v", err)
					}
					return
				}
			}
		})
	}
}
