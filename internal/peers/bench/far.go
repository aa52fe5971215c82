//go:build linux

package main

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/peers/recipes"
	"github.com/tensorio/tensorio/internal/peers/seaweed"
)

// What a request to a distant store costs.
const (
	firstByte      = 30 * time.Millisecond
	bytesPerSecond = 100 << 20
)

// requests counts those that this process has delayed.
var requests atomic.Int64

// pace times one request. Work between its calls falls within the request's time.
type pace struct {
	start time.Time
	bytes int64
}

func newRequest() *pace {
	requests.Add(1)
	return &pace{start: time.Now()}
}

// wait returns when n more bytes are due.
func (p *pace) wait(n int) {
	p.bytes += int64(n)
	time.Sleep(time.Until(p.start.Add(firstByte + time.Duration(p.bytes)*time.Second/bytesPerSecond)))
}

// farFS is a folder in which each read is a request. Opening a file is free.
type farFS string

func (dir farFS) Open(name string) (fs.File, error) {
	f, err := os.DirFS(string(dir)).Open(name)
	if err != nil {
		return nil, err
	}
	return farFile{f}, nil
}

type farFile struct{ fs.File }

func (f farFile) Read(b []byte) (int, error) {
	request := newRequest()
	n, err := f.File.Read(b)
	request.wait(n)
	return n, err
}

func (f farFile) ReadAt(b []byte, offset int64) (int, error) {
	request := newRequest()
	n, err := f.File.(io.ReaderAt).ReadAt(b, offset)
	request.wait(n)
	return n, err
}

// store returns the files as a side sees them under a distant condition.
func store(c condition) fs.FS {
	switch c {
	case overHTTP:
		return must(httpfs.New("http://"+*server, nil))
	case overS3:
		return recipes.Bucket{Context: context.Background(), Client: must(seaweed.Client(*server, newTransport(), 1)), Name: seaweed.Bucket}
	default:
		return farFS(*folder)
	}
}

// newTransport uses no proxy, and keeps a connection for each request in flight.
func newTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 64} }

// counted leaves out the limit, for a work that reads little of its file.
func counted(w work) work {
	w.sides = w.sides[:1]
	return w
}

func farSave(w work) work {
	w.saves = true
	return w
}

// farWorks returns the loads from a distant store, each beside the limit through the same store.
func farWorks(c condition) []work {
	load := func(key, title, file, like string, mebibytes int, read loader) work {
		run := func(path string) func() digester {
			name, from := must(filepath.Rel(*folder, path)), codec.FS(store(c))
			return func() digester { return read(name, from) }
		}
		return work{
			key: key, title: title, file: file, like: like, mebibytes: mebibytes,
			sides: []side{{name: ours, run: run}, {name: limit, run: farLimit(c)}},
		}
	}
	loadStore := func(key, title, file string) work {
		w := load(key, title, file, key, 256, readStore)
		w.chunked = true
		return w
	}
	return []work{
		load("safetensors", "512 MiB safetensors into a struct", "float32.safetensors", "safetensors", 512, readModel),
		load("pt", "The same as float32 .pt", "float32.pt", "pt", 512, readModel),
		load("bfloat16", "The same as bfloat16 .pt, into `[]float32`", "bfloat16.pt", "bfloat16", 512, readModel),
		load("sharded", "The same as 20 files of safetensors", "sharded/model.safetensors.index.json", "safetensors", 512, readModel),
		load("q8_0", "The same as q8_0 in GGUF, into `[]float32`", "q8_0.gguf", "q8_0", 512, readModel),
		load("q4_k", "The same as q4_k", "q4_k.gguf", "q4_k", 512, readModel),
		load("tiny", "Checkpoint of 20,000 tiny tensors", "tiny.pt", "tiny", 0, readTensors),
		load("chunks", "512 MiB .npy through `Chunks`", "plain.npy", "npy", 0, readChunks),
		farSave(load("save", "The safetensors, saved as such to the disk", "float32.safetensors", "safetensors", 0, saveCopy)),
		counted(load("take", "`Take` of 256 distant rows", "rows.npy", "take", 0, takeRows)),
		counted(load("one", "One dataset of 1,000 in 24 MB of HDF5, by `TopLevelKey`", "many.h5", "one", 0, readOne)),
		loadStore("zarr-blosc", "256 MiB Zarr with Blosc, in chunks of 2 MiB", "blosc.zarr/zarr.json"),
		loadStore("zarr-sharded", "The same with zstd, in 4 shards", "sharded.zarr/zarr.json"),
	}
}
