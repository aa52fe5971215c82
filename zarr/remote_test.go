package zarr_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/zarr"
)

// server serves files, and notes the requests. It answers the status missing for any other name.
type server struct {
	mu       sync.Mutex
	requests []string
}

func serve(t *testing.T, files fs.FS, missing int) (*server, codec.Option) {
	s := new(server)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.URL.Path+" "+r.Header.Get("Range"))
		s.mu.Unlock()
		if info, err := fs.Stat(files, r.URL.Path[1:]); err != nil || info.IsDir() {
			w.WriteHeader(missing)
			return
		}
		http.ServeFileFS(w, r, files, r.URL.Path)
	}))
	t.Cleanup(web.Close)
	return s, codec.FS(check.Must(httpfs.New(web.URL, web.Client())))
}

// chunkRequests returns the requests for chunks since the last call.
func (s *server) chunkRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := slices.DeleteFunc(s.requests, func(r string) bool { return !strings.Contains(r, "/c/") })
	s.requests = nil
	slices.Sort(requests)
	return requests
}

func TestOverHTTP(t *testing.T) {
	for _, version := range []string{"v2", "v3"} {
		for _, name := range []string{"x.zarr", "plain"} {
			_, web := serve(t, os.DirFS(filepath.Dir(onDisk(t, name, unpacked(version)))), http.StatusNotFound)
			check.Equal(t, leaves(registry.Load(name, web)), expected(version))
		}
		_, web := serve(t, os.DirFS("../testdata/zarr"), http.StatusNotFound)
		check.Equal(t, leaves(registry.Load(version+".zarr.zip", web)), expected(version))
	}
}

func TestAGroupThatCannotBeListed(t *testing.T) {
	files := unpacked("v2")
	delete(files, ".zmetadata")
	_, web := serve(t, files, http.StatusNotFound)
	_, err := registry.Load(".", web)
	check.Fails(t, err, errors.ErrUnsupported, "consolidate_metadata", "codec.Member")
	check.Equal(t, leaves(registry.Load(".", web, codec.Member("layer/w")))[""], expected("v2")["layer.w"])
}

func TestARefusalIsNoAbsence(t *testing.T) {
	for _, version := range []string{"v2", "v3"} {
		files := unpacked(version)
		files["words/1.0"], files["words/1.1"] = files["words/0.0"], files["words/0.0"]
		files["words/c/1/0"], files["words/c/1/1"] = files["words/c/0/0"], files["words/c/0/0"]
		delete(files, "sharded/c/0/0")
		for name, file := range files {
			if file == nil {
				delete(files, name)
			}
		}
		_, web := serve(t, files, http.StatusForbidden)
		f := check.Must(registry.Open(".", web))
		check.Equal(t, check.Must(tensor.Values[int16](check.Must(f.Tensor("layer.w")))), counting(35))
		for _, key := range []string{"sparse", "sharded"} {
			if lacking, err := f.Tensor(key); err == nil {
				_, err = tensor.Bytes(lacking)
				check.Fails(t, err, fs.ErrPermission, key, "403")
			}
		}
		check.OK(t, f.Close())
	}
}

func TestASliceFetchesOnlyItsChunks(t *testing.T) {
	folder := t.TempDir()
	whole := check.Must(tensor.New(counting(512*100), 512, 100))
	check.OK(t, zarr.Save(folder+"/files.zarr", whole, zarr.ChunkBytes(128*200), codec.NoSync()))
	check.OK(t, zarr.Save(folder+"/shards.zarr", whole, zarr.ChunkBytes(200), codec.NoSync()))
	s, web := serve(t, os.DirFS(folder), http.StatusNotFound)
	for name, want := range map[string][]string{
		"files.zarr":  {"/files.zarr/c/2/0 bytes=0-25855"},
		"shards.zarr": {"/shards.zarr/c/1/0 bytes=-4100", "/shards.zarr/c/1/0 bytes=8800-10799"},
	} {
		f := check.Must(registry.Open(name, web))
		rows := check.Must(check.Must(f.Tensor("")).Slice(0, 300, 310))
		check.Equal(t, leaves(rows, nil), leaves(whole.Slice(0, 300, 310)))
		check.Equal(t, s.chunkRequests(), want)
		check.OK(t, f.Close())
	}
}

// generated is a store of one array of bytes, whose chunks are made when they are opened.
type generated struct {
	length, chunk int64
	content       []byte // of each chunk's file; nil if they are absent
	open, opens   atomic.Int64
}

func (g *generated) Open(name string) (fs.File, error) {
	data := g.content
	if name == ".zarray" {
		data = fmt.Appendf(nil, `{"zarr_format": 2, "shape": [%d], "chunks": [%d], "dtype": "|u1", "order": "C"}`, g.length, g.chunk)
	} else if data == nil || strings.Trim(name, "0123456789") != "" {
		return nil, fs.ErrNotExist
	}
	g.opens.Add(1)
	g.open.Add(1)
	return counted{check.Must(fstest.MapFS{name: {Data: data}}.Open(name)), g}, nil
}

type counted struct {
	fs.File
	in *generated
}

func (c counted) Close() error {
	c.in.open.Add(-1)
	return nil
}

func TestManyChunksLeaveNothingBehind(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	store := &generated{length: 100_000, chunk: 1, content: []byte{7}}
	f := check.Must(zarr.Open(".", codec.FS(store), codec.WithLimits(codec.Limits{Members: 10, Memory: 1 << 20})))
	defer f.Close()
	before := heap()
	check.Equal(t, check.Must(tensor.Bytes(check.Must(f.Tensor("")))), slices.Repeat([]byte{7}, 100_000))
	check.Equal(t, store.open.Load(), 1)
	check.AtMost(t, heap(), before+2<<20)
}

func TestExpansionIsMeasuredOnAFewFiles(t *testing.T) {
	limits := codec.WithLimits(codec.Limits{ExpandedBytes: 1 << 20})
	read := func(store *generated) error {
		f := check.Must(zarr.Open(".", codec.FS(store), limits))
		defer f.Close()
		_, err := check.Must(f.Tensor("")).WriteTo(io.Discard)
		return err
	}
	full := &generated{length: 200 << 16, chunk: 1 << 16, content: make([]byte, 1<<16)}
	check.OK(t, read(full))
	check.AtMost(t, full.opens.Load(), 210)
	check.Fails(t, read(&generated{length: 200 << 16, chunk: 1 << 16}), codec.ErrLimit, "ExpandedBytes")
	check.Fails(t, read(&generated{length: 1 << 19, chunk: 1}), codec.ErrLimit, "ExpandedBytes") // each absent chunk takes time
	check.Fails(t, read(&generated{length: 1, chunk: 1 << 30, content: []byte{1}}), codec.ErrLimit, "ExpandedBytes")
	check.Fails(t, read(&generated{length: 1, chunk: 1, content: make([]byte, 1<<16)}), codec.ErrDamaged, "too many")
}
