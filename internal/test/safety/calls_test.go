package safety_test

import (
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"math/big"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/gguf"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/npz"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

func TestALaterContextGovernsItsCall(t *testing.T) {
	sparse := tensor.Sparse{Layout: tensor.COO, Indices: check.Must(tensor.New([]int64{1}, 1, 1)), Values: check.Must(tensor.New([]float32{2}))}
	dense := []float32{0, 2}
	for name, w := range map[string]any{
		"a.npz": dense, "a.gguf": dense, "a.mat": dense, "a.safetensors.index.json": dense, "sparse.pt": check.Must(tensor.NewSparse(sparse, 2)),
	} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, registry.Save(path, map[string]any{"w": w}, codec.NoSync(), codec.Optional(codec.Compress())))
		for call, do := range map[string]func(*codec.File, codec.Option) error{
			"decode": func(f *codec.File, opt codec.Option) error {
				return record.Decode(f, new(struct{ W []float32 }), record.With(opt))
			},
			"save": func(f *codec.File, opt codec.Option) error { return pth.Write(io.Discard, f.Root(), opt) },
		} {
			t.Run(name+" "+call, func(t *testing.T) {
				opening, end := context.WithCancel(t.Context())
				f := check.Must(registry.Open(path, codec.Context(opening)))
				defer f.Close()
				end()
				if name != "a.mat" { // whose small variables are read at the open
					check.Fails(t, do(f, nil), context.Canceled)
				}
				check.Fails(t, do(f, codec.Context(opening)), context.Canceled)
				check.OK(t, do(f, codec.Context(t.Context())))
			})
		}
	}
}

func TestAShardDoesNotKeepTheContextThatOpenedIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.safetensors.index.json")
	check.OK(t, registry.Save(path, map[string]any{"w": []float32{1}}, codec.NoSync()))
	f := check.Must(registry.Open(path))
	defer f.Close()
	later, end := context.WithCancel(t.Context())
	var m struct{ W *tensor.Tensor }
	check.OK(t, record.Decode(f, &m, record.With(codec.Context(later))))
	end()
	check.Equal(t, check.Must(tensor.Values[float32](m.W)), []float32{1})
}

// endsAfter is a context that has ended once it has been asked so many times.
type endsAfter struct {
	context.Context
	looks int
}

func (c *endsAfter) Err() error {
	c.looks--
	if c.looks < 0 {
		return context.Canceled
	}
	return nil
}

func TestLongWorkLooksAtTheContext(t *testing.T) {
	shared := check.Must(registry.LoadBytes([]byte(doubled("}")(16)), codec.Format("pkl")))
	for name, do := range map[string]func(codec.Option) error{
		"flattening":   func(opt codec.Option) error { return safetensors.Write(io.Discard, shared, opt) },
		"tensors only": func(opt codec.Option) error { return safetensors.Write(io.Discard, shared, opt, codec.TensorsOnly()) },
		"keys":         func(opt codec.Option) error { return record.Decode(shared, new(struct{}), record.With(opt)) },
		"writing an integer": func(opt codec.Option) error {
			return registry.Write(io.Discard, new(big.Int).Lsh(big.NewInt(1), 1<<21), codec.Format("json"), opt)
		},
		"reading an integer": func(opt codec.Option) error {
			_, err := registry.LoadBytes([]byte(strings.Repeat("7", 100_000)), codec.Format("json"), opt)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) { check.Fails(t, do(codec.Context(&endsAfter{t.Context(), 20})), context.Canceled) })
	}
}

func TestLongIntegersAreWrittenExactly(t *testing.T) {
	for _, text := range []string{"1" + strings.Repeat("0", 70_000), "-" + strings.Repeat("9", 70_001), strings.Repeat("1020304", 20_000)} {
		n := check.Must(registry.LoadBytes([]byte(text), codec.Format("json")))
		check.Equal(t, saved(n, "json"), text)
	}
}

func TestDecodeHeedsItsOwnLimit(t *testing.T) {
	data := saved(map[string]any{"w": make([]float32, 1<<18)}, "safetensors")
	f := check.Must(registry.OpenReaderAt(strings.NewReader(data), int64(len(data))))
	defer f.Close()
	for _, tree := range []any{f, check.Must(registry.LoadBytes([]byte(data)))} {
		err := record.Decode(tree, new(struct{ W []float32 }), record.With(codec.WithLimits(codec.Limits{Memory: 1 << 19})))
		check.Fails(t, err, codec.ErrLimit, "Memory")
	}
}

func TestOneSmallValueKeepsLittleAlive(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // for the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const small = "}\x8c\x02id\x8c\x01as"
	for name, input := range map[string]func() string{
		"bytes":   func() string { return pickledList("", "}\x8c\x01b"+long('B', 20_000)+"s"+small)(2000) },
		"strings": func() string { return pickledList("", "}\x8c\x01b"+long('X', 20_000)+"s"+small)(2000) },
		"lists":   func() string { return pickledList("", "](]K\x01a]K\x02ae"+small)(150_000) },
	} {
		before := live()
		layers, _ := nested.Lookup(check.Must(registry.LoadBytes([]byte(input()), codec.Format("pkl"))), "layers")
		items, _ := nested.Items(layers)
		kept := items[len(items)/2+1]
		if alive := live() - before; alive > 6<<20 {
			t.Errorf("%s: %d bytes stay alive", name, alive)
		}
		check.Equal(t, nested.Repr(kept), "{'id': 'a'}")
	}
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	var none context.Context
	_, err := registry.LoadBytes([]byte("1"), codec.Format("json"), codec.Context(none))
	check.Fails(t, err, codec.ErrType, "nil context")
	check.Fails(t, pth.Write(io.Discard, 1, codec.Context(none)), codec.ErrType, "nil context")
	check.Fails(t, record.Decode(int64(1), new(int), record.With(codec.Context(none))), codec.ErrType, "nil context")
	_, err = registry.Read(nil)
	check.Fails(t, err, fs.ErrInvalid)
	check.Fails(t, pth.Write(nil, 1), fs.ErrInvalid)

	for _, f := range []*codec.File{nil, {}} {
		_, err := f.Tensor("w")
		for _, err := range []error{err, f.Walk(nil), f.WalkAll(nil), f.Close(), record.Decode(f, new(any))} {
			check.Fails(t, err, fs.ErrInvalid)
		}
		check.Equal(t, f.Root(), nil)
		check.Equal(t, f.Name(), "")
	}
	for _, w := range []interface {
		Add(string, any) error
		Close() error
		Abort()
	}{
		new(codec.Writer), new(npz.Writer), new(pth.Writer), new(safetensors.Writer), new(gguf.Writer),
		(*codec.Writer)(nil), (*npz.Writer)(nil), (*pth.Writer)(nil), (*safetensors.Writer)(nil), (*gguf.Writer)(nil),
	} {
		check.Fails(t, w.Add("w", 1), fs.ErrInvalid)
		check.Fails(t, w.Close(), fs.ErrInvalid)
		w.Abort()
	}
	var set *nested.Set
	check.Equal(t, set.Len(), 0)
	if set.Has(1) {
		t.Error("a nil set has the member 1, want none")
	}
}

func TestAKeyThatContainsItselfIsAnError(t *testing.T) {
	key := make(nested.Tuple, 2)
	key[0], key[1] = key, key
	set := new(nested.Set)
	set.Add(key)
	for _, tree := range []any{nested.NewDict(nested.Entry{Key: key, Value: 1}), set} {
		check.Fails(t, pth.Write(io.Discard, tree), codec.ErrType, "contains itself")
	}
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("the caller's own") }

func TestAReadersPanicPassesThroughADecompressor(t *testing.T) {
	file := compressed(gzip.NewWriter, "["+numbered(10_000, "%d,")+"0]")
	defer func() { check.Equal(t, recover(), any("the caller's own")) }()
	_, err := registry.Read(io.MultiReader(strings.NewReader(file[:len(file)/2]), panickingReader{}), codec.Format("json.gz"))
	t.Errorf("there was no panic, and the error is %v", err)
}
