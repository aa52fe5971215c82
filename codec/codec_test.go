package codec_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

func encoded(t *testing.T, e codec.Encoder, v any, opts ...codec.Option) []byte {
	t.Helper()
	var b bytes.Buffer
	check.OK(t, codec.Write(e, &b, v, opts...))
	return b.Bytes()
}

func floats(v any) []float32 { return check.Must(tensor.Values[float32](v.(*tensor.Tensor))) }

// withoutMethods hides all that an fs.File need not have.
type withoutMethods struct {
	fs.FS
	seeks bool
}

func (w withoutMethods) Open(name string) (fs.File, error) {
	f, err := w.FS.Open(name)
	if w.seeks {
		return struct {
			fs.File
			io.Seeker
		}{f, f.(io.Seeker)}, err
	}
	return struct{ fs.File }{f}, err
}

func TestEverySource(t *testing.T) {
	want := []float32{1, 2, 3}
	data := encoded(t, Samples{}, want)
	path := filepath.Join(t.TempDir(), "x")
	check.OK(t, codec.Save(Samples{}, path, want))
	files := fstest.MapFS{"x": {Data: data}}
	loaded := []any{
		check.Must(codec.Load(Samples{}, path)),
		check.Must(codec.LoadBytes(Samples{}, data)),
		check.Must(codec.Read(Samples{}, iotest.OneByteReader(bytes.NewReader(data)))),
		check.Must(codec.Load(Samples{}, "x", codec.FS(files))),
		check.Must(codec.Load(Samples{}, "x", codec.FS(withoutMethods{files, true}))),
		check.Must(codec.Load(Samples{}, "x", codec.FS(withoutMethods{files, false}))),
	}
	for _, f := range []*codec.File{
		check.Must(codec.Open(Samples{}, path)),
		check.Must(codec.Open(Samples{}, path, codec.Mmap())),
		check.Must(codec.OpenReaderAt(Samples{}, bytes.NewReader(data), int64(len(data)))),
	} {
		lazy := check.Must(f.Tensor(""))
		check.Equal(t, floats(lazy), want)
		check.OK(t, errors.Join(f.Close(), f.Close()))
		_, err := tensor.Values[float32](lazy)
		check.Fails(t, err, fs.ErrClosed)
	}
	clear(data) // what was loaded is the caller's own
	for _, tree := range loaded {
		check.Equal(t, floats(tree), want)
	}
}

func TestErrorsSayWhere(t *testing.T) {
	data := encoded(t, Samples{}, []float32{1, 2, 3})
	files := codec.FS(fstest.MapFS{
		"cut": {Data: data[:len(data)-1]}, "empty": {}, "folder/x": {},
		"model": {Data: encoded(t, safetensors.Codec{}, map[string][]int{"bias": {1}})},
	})
	_, err := codec.Load(Samples{}, "cut", files)
	check.Fails(t, err, codec.ErrTruncated)
	located, _ := errors.AsType[*codec.Error](err)
	check.Equal(t, []any{located.File, located.Offset}, []any{"cut", int64(4)})

	_, err = codec.Load(safetensors.Codec{}, "empty", files)
	check.Fails(t, err, codec.ErrTruncated, "empty: the file is empty")
	_, err = codec.Read(safetensors.Codec{}, strings.NewReader(""))
	check.Fails(t, err, io.EOF)
	_, err = codec.Load(Samples{}, "absent\x1b", files)
	check.Fails(t, err, fs.ErrNotExist, `absent\x1b`)
	_, err = codec.Load(Samples{}, "folder", files)
	check.Fails(t, err, nil, "is a folder")

	f := check.Must(codec.Open(safetensors.Codec{}, "model", files))
	defer f.Close()
	_, err = f.Tensor("weight")
	check.Fails(t, err, codec.ErrNotFound, "model", "weight", "bias")
	_, err = f.Tensor("")
	check.Fails(t, err, codec.ErrType, "dict")
	own := errors.New("enough")
	check.Equal(t, f.Walk(func(string, any) error { return own }), own)
}

func TestOptionsGovernLaterReads(t *testing.T) {
	data := encoded(t, Samples{}, make([]float32, 1000))
	open := func(opts ...codec.Option) *tensor.Tensor {
		return check.Must(codec.OpenReaderAt(Samples{}, bytes.NewReader(data), int64(len(data)), opts...)).Root().(*tensor.Tensor)
	}
	var last [2]int64
	floats(open(codec.Progress(func(done, total int64) { last = [2]int64{done, total} })))
	check.Equal(t, last, [2]int64{4000, 4000})

	_, err := tensor.Values[float32](open(codec.WithLimits(codec.Limits{Memory: 3999})))
	check.Fails(t, err, codec.ErrLimit, "Limits.Memory")
	floats(open(codec.WithLimits(codec.Limits{Memory: 1}), codec.WithLimits(codec.Limits{Memory: -1})))

	ctx, cancel := context.WithCancel(t.Context())
	lazy, loaded := open(codec.Context(ctx)), check.Must(codec.LoadBytes(Samples{}, data, codec.Context(ctx)))
	cancel()
	_, err = tensor.Values[float32](lazy)
	check.Fails(t, err, context.Canceled)
	floats(loaded)
}

func TestCloseDuringReads(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	check.OK(t, codec.Save(Samples{}, path, make([]float32, 1<<16), codec.NoSync()))
	for _, option := range []codec.Option{nil, codec.Mmap()} {
		f := check.Must(codec.Open(Samples{}, path, option))
		var started, ended sync.WaitGroup
		for range 4 {
			started.Add(1)
			ended.Go(func() {
				_, err := tensor.Bytes(f.Root().(*tensor.Tensor))
				for started.Done(); err == nil; {
					_, err = tensor.Bytes(f.Root().(*tensor.Tensor))
				}
				check.Fails(t, err, fs.ErrClosed)
			})
		}
		started.Wait()
		check.OK(t, f.Close())
		ended.Wait()
	}
}
