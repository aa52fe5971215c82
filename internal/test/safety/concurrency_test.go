package safety_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// held lists the descriptors and the mappings that the process has in a folder, where the system tells.
func held(folder string) (found []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, folder) {
			found = append(found, target)
		}
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if strings.Contains(line, folder) {
			found = append(found, line)
		}
	}
	return found
}

// leavesNothing returns a folder, and has the test fail if it ends with goroutines running or files there in use.
func leavesNothing(t *testing.T) string {
	folder, before := t.TempDir(), runtime.NumGoroutine()
	t.Cleanup(func() {
		for tries := 0; runtime.NumGoroutine() > before && tries < 1000; tries++ {
			time.Sleep(5 * time.Millisecond) // one that has reported its end may not yet have reached it
		}
		if n := runtime.NumGoroutine(); n > before {
			t.Errorf("%d goroutines are left", n-before)
		}
		check.Equal(t, held(folder), nil)
	})
	return folder
}

func TestReadersMeetClose(t *testing.T) {
	folder, tree := leavesNothing(t), weights(1<<18, 1)
	for i, extension := range append(slices.Repeat(lazyFormats, 2), ".safetensors.index.json") {
		path := filepath.Join(folder, fmt.Sprint("x", i, extension))
		opts := []codec.Option{codec.NoSync(), codec.Workers(4), codec.Mmap()}
		if i >= len(lazyFormats) {
			opts[2] = codec.Optional(codec.Compress())
		}
		check.OK(t, registry.Save(path, tree, opts...))
		f := check.Must(registry.Open(path, opts...))
		var readers, reading sync.WaitGroup
		for range 8 {
			reading.Add(1)
			readers.Go(func() {
				started := sync.OnceFunc(reading.Done)
				defer started()
				for ; ; started() {
					w, err := f.Tensor("w")
					var got []float32
					if err == nil {
						got, err = tensor.Values[float32](w)
					}
					if err != nil {
						check.Fails(t, err, fs.ErrClosed)
						return
					} else if !slices.Equal(got, tree["w"].([]float32)) {
						t.Errorf("%s gave wrong values", extension)
					}
				}
			})
		}
		reading.Wait()
		readers.Go(func() { _ = f.Close() })
		check.OK(t, f.Close())
		readers.Wait()
	}
}

func TestFailuresHoldNothing(t *testing.T) {
	folder := leavesNothing(t)
	for _, extension := range append(lazyFormats, ".pkl.gz", ".json") {
		path := filepath.Join(folder, "x"+extension)
		check.OK(t, registry.Save(path, weights(1<<16, 0), codec.NoSync(), codec.Optional(codec.Compress())))
		check.Must(registry.Load(path))
		check.Fails(t, registry.Save(path, map[string]any{"a": weights(1<<16, 0), "z": func() {}}), codec.ErrType)
		check.OK(t, os.Truncate(path, check.Must(os.Stat(path)).Size()-9))
		_, err := registry.Load(path)
		check.Fails(t, err, nil)
		if f, err := registry.Open(path, codec.Mmap()); err == nil {
			check.OK(t, f.Close())
		}
	}
}

// canceller cancels once a megabyte has passed, and counts the bytes that still pass after that.
type canceller struct {
	data   []byte
	passed atomic.Int64
	cancel func()
}

func (c *canceller) pass(n int) {
	if c.passed.Add(int64(n)) > 1<<20 {
		c.cancel()
	}
}

func (c *canceller) ReadAt(b []byte, offset int64) (int, error) {
	c.pass(len(b))
	return copy(b, c.data[offset:]), nil
}

func (c *canceller) Write(b []byte) (int, error) {
	c.pass(len(b))
	return len(b), nil
}

func TestContextIsHeededEvery8MiB(t *testing.T) {
	leavesNothing(t)
	large := check.Must(tensor.New(make([]uint8, 24<<20)))
	for _, format := range []string{"pth", "npz", "npy", "safetensors", "mat", "hdf5", "pkl", "json"} {
		var tree any = map[string]any{"w": large}
		if format == "npy" {
			tree = large
		}
		var data []byte
		if format == "json" {
			data = bytes.Repeat([]byte(" "), 24<<20)
		} else {
			data = check.Must(written(tree, codec.Format(format)))
		}
		for _, work := range []func(*canceller, ...codec.Option) error{
			func(c *canceller, opts ...codec.Option) error { return registry.Write(c, tree, opts...) },
			func(c *canceller, opts ...codec.Option) error {
				_, err := registry.Read(io.NewSectionReader(c, 0, int64(len(data))), opts...)
				return err
			},
			func(c *canceller, opts ...codec.Option) error {
				f, err := registry.OpenReaderAt(c, int64(len(data)), opts...)
				if err != nil {
					return err
				}
				_, err = listing(f.Walk, false)
				return errors.Join(err, f.Close())
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			c := &canceller{data: data, cancel: cancel}
			check.Fails(t, work(c, codec.Format(format), codec.Context(ctx), codec.Workers(1)), context.Canceled)
			if passed := c.passed.Load(); passed > 9<<20 {
				t.Errorf("%s: %d bytes passed", format, passed)
			}
			cancel()
		}
	}
}
