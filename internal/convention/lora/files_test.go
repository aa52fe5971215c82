package lora_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/httpfs"
	"github.com/tensorio/tensorio/internal/convention/lora"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

// copyOf returns one folder with the files of the named fixtures.
func copyOf(t *testing.T, names ...string) string {
	folder := t.TempDir()
	for _, name := range names {
		check.OK(t, os.CopyFS(folder, os.DirFS(fixtures+name)))
	}
	return folder
}

func TestWhereAnAdapterMayBe(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(fixtures)))
	defer server.Close()
	web := check.Must(httpfs.New(server.URL, nil))

	sharded := copyOf(t, "dora")
	file := filepath.Join(sharded, "adapter_model.safetensors")
	check.OK(t, registry.Save(file, check.Must(registry.Load(file)), registry.ShardSize(500)))
	both := copyOf(t, "layers", "dora")

	for name, c := range map[string]struct {
		base string
		opts []codec.Option
	}{
		"file":            {fixtures + "layers/model.safetensors", []codec.Option{with("dora/adapter_model.safetensors")}},
		"shards":          {fixtures + "layers", []codec.Option{codec.LoRA(sharded)}},
		"index":           {fixtures + "layers", []codec.Option{codec.LoRA(file + ".index.json")}},
		"beside the base": {both, []codec.Option{codec.LoRA(both)}},
		"member":          {fixtures, []codec.Option{codec.Member("layers"), with("dora")}},
		"fs":              {"layers", []codec.Option{codec.LoRA("dora"), codec.FS(os.DirFS(fixtures))}},
		"web":             {"layers", []codec.Option{codec.FS(web), codec.LoRA("dora")}},
		"base on the web": {"layers", []codec.Option{codec.FS(web), codec.LoRAFrom(nil, fixtures+"dora")}},
		"base on disk":    {fixtures + "layers", []codec.Option{codec.LoRAFrom(web, "dora/adapter_model.safetensors")}},
	} {
		t.Run(name, func(t *testing.T) {
			agrees(t, open(t, c.base, c.opts...).Root(), "dora")
			agrees(t, check.Must(registry.Load(c.base, c.opts...)), "dora")
		})
	}
	contents := check.Must(os.ReadFile(fixtures + "layers/model.safetensors"))
	agrees(t, check.Must(registry.LoadBytes(contents, with("dora"))), "dora")
	check.Equal(t, open(t, fixtures+"layers", with("pickled")).Format(), "safetensors")
}

func TestTheAdapterIsPartOfTheLoad(t *testing.T) {
	readHead := func(f *codec.File) error { // it is in the adapter alone
		_, err := tensor.Values[float32](check.Must(f.Tensor("score.weight")))
		return err
	}
	f := open(t, fixtures+"llama", with("classifier"))
	check.OK(t, readHead(f))
	check.OK(t, f.Close())
	check.Fails(t, readHead(f), fs.ErrClosed)

	ctx, cancel := context.WithCancel(t.Context())
	f = open(t, fixtures+"llama", with("classifier"), codec.Context(ctx))
	loaded := check.Must(registry.Load(fixtures+"llama", with("classifier"), codec.Context(ctx)))
	cancel()
	check.Fails(t, readHead(f), context.Canceled)
	check.OK(t, registry.Save(filepath.Join(t.TempDir(), "x.safetensors"), loaded))

	file := filepath.Join(copyOf(t, "classifier"), "adapter_model.safetensors")
	f = open(t, fixtures+"llama", codec.LoRA(file))
	check.OK(t, os.WriteFile(file, make([]byte, 8), 0o600))
	check.Fails(t, readHead(f), codec.ErrChanged)

	small := filepath.Join(t.TempDir(), "small.safetensors")
	check.OK(t, registry.Save(small, map[string]any{"x": zeros(1)}))
	_, err := registry.Open(small, with("dora"), codec.WithLimits(codec.Limits{HeaderBytes: 1500}))
	check.Fails(t, err, codec.ErrLimit, "dora")
}

func TestKnownGlobalsOnlyCoversTheAdapter(t *testing.T) {
	const unknown = "\x80\x02cos\nsystem\n."
	check.OK(t, open(t, fixtures+"layers", with("pickled"), codec.KnownGlobalsOnly()).Close())
	for _, name := range []string{"adapter_model.bin", "training_args.bin"} {
		adapter := copyOf(t, "pickled")
		check.OK(t, os.WriteFile(filepath.Join(adapter, name), []byte(unknown), 0o600))
		_, err := registry.Open(fixtures+"layers", codec.LoRA(adapter), codec.KnownGlobalsOnly())
		check.Fails(t, err, nil, name, "os.system")
	}
}

func TestTheAdapterIsASourceOfASave(t *testing.T) {
	base, adapter := copyOf(t, "layers"), copyOf(t, "plain")
	file := filepath.Join(adapter, "adapter_model.safetensors")
	check.OK(t, os.Chmod(file, 0o600))
	for _, tree := range []any{open(t, base, codec.LoRA(adapter)).Root(), check.Must(registry.Load(base, codec.LoRA(adapter)))} {
		check.Fails(t, registry.Save(file, tree), fs.ErrExist, "its own source")
		check.Fails(t, registry.Save(filepath.Join(base, "model.safetensors"), tree), fs.ErrExist, "its own source")
		out := filepath.Join(t.TempDir(), "merged.safetensors")
		check.OK(t, registry.Save(out, tree))
		if runtime.GOOS != "windows" {
			check.Equal(t, check.Must(os.Stat(out)).Mode().Perm(), 0o600)
		}
	}
}

func TestAFewBytesCannotClaimALargeRank(t *testing.T) {
	const rank = 1 << 24
	repeated := func(shape ...int) *tensor.Tensor {
		layout := array.Layout{DType: dtype.Float32, Order: dtype.Native, Shape: shape, Strides: []int64{0, 0}}
		return (*tensor.Tensor)(check.Must(array.New((*array.Array)(zeros(1)).Storage(), layout)))
	}
	weights := nested.NewDict(
		nested.Entry{Key: prefix + "wide.lora_A.weight", Value: repeated(rank, 70)},
		nested.Entry{Key: prefix + "wide.lora_B.weight", Value: repeated(3, rank)},
	)
	config := nested.NewDict(nested.Entry{Key: "peft_type", Value: "LORA"})
	err := lora.Merge(lora.Tree{Root: open(t, fixtures+"layers").Root()}, lora.Tree{Root: weights, Config: config}, scope.New([]codec.Option{}))
	check.Fails(t, err, errors.ErrUnsupported, "wide", "repeats its elements")
}

// large returns the file of a 16 MiB weight "w", and an adapter for it. Its numbers are small integers, so every sum is exact.
func large(t *testing.T, embedding bool) (base, adapter string, want *tensor.Tensor) {
	const rows, columns, rank = 4096, 1024 + 3, 3
	integers := func(n, period int) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(i % period)
		}
		return values
	}
	w, left, right := integers(rows*columns, 101), integers(rows*rank, 13), integers(rank*columns, 17)
	base = filepath.Join(t.TempDir(), "model.safetensors")
	check.OK(t, safetensors.Save(base, map[string]any{"w.weight": tensortest.New(t, w, rows, columns)}, codec.NoSync()))
	adapter = edited(t, "plain", func(weights, config *nested.Dict) {
		*weights = nested.Dict{}
		b, a := tensortest.New(t, left, rows, rank), tensortest.New(t, right, rank, columns)
		if embedding {
			weights.Set(prefix+"w.lora_embedding_A", check.Must(b.Permute(1, 0)))
			weights.Set(prefix+"w.lora_embedding_B", check.Must(a.Permute(1, 0)))
		} else {
			weights.Set(prefix+"w.lora_A.weight", a)
			weights.Set(prefix+"w.lora_B.weight", b)
		}
		config.Set("lora_alpha", 2*rank)
	})
	for i := range w {
		for k := range rank {
			w[i] += 2 * left[i/columns*rank+k] * right[k*columns+i%columns]
		}
	}
	return base, adapter, tensortest.New(t, w, rows, columns)
}

func TestASliceReadsOnlyItsRows(t *testing.T) {
	for _, embedding := range []bool{false, true} {
		base, adapter, want := large(t, embedding)
		file := check.Must(os.Open(base))
		defer file.Close()
		counted := &check.CountingReader{ReaderAt: file}
		f := check.Must(registry.OpenReaderAt(counted, check.Must(file.Stat()).Size(), codec.LoRA(adapter)))
		defer f.Close()
		got := check.Must(f.Tensor("w.weight"))
		tensortest.AssertClose(t, check.Must(got.Slice(0, 3000, 3004)), check.Must(want.Slice(0, 3000, 3004)), tensortest.Tolerance(0, 0))
		check.AtMost(t, counted.Bytes(), 64<<10)
		tensortest.AssertClose(t, got, want, tensortest.Tolerance(0, 0))
	}
}

func TestALoadHoldsOnlyTheMergedWeights(t *testing.T) {
	base, adapter, want := large(t, false)
	var read int64
	tree := check.Must(registry.Load(base, codec.LoRA(adapter), codec.Progress(func(_, total int64) { read = max(read, total) })))
	check.Equal(t, read, 4*want.Len())
	tensortest.AssertClose(t, check.Must(nested.Find(tree, "w.weight")).(*tensor.Tensor), want, tensortest.Tolerance(0, 0))
}
