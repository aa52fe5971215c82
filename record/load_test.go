package record_test

import (
	"context"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

type network struct {
	Body       []linear
	Norm       struct{ Weight, Bias, RunningMean, RunningVar []float32 }
	Classifier linear
}

func TestTrainingCheckpoint(t *testing.T) {
	type checkpoint struct {
		Epoch int
		Args  struct {
			LR     float64
			Hidden []int
			Seed   *int
		}
		Net       network `tensor:"state_dict.module"`
		Optimizer struct {
			State map[int]struct {
				Step             int
				ExpAvg, ExpAvgSq *tensor.Tensor
			}
			ParamGroups []struct{ Betas [2]float64 }
		}
	}
	c := loaded[checkpoint](t, fixtures+"last.ckpt", record.CompactIndexes())
	check.Equal(t, []any{c.Epoch, c.Args.LR, c.Args.Hidden, c.Optimizer.State[6].Step, c.Optimizer.ParamGroups[0].Betas},
		[]any{7, 0.001, []int{3, 3}, 1, [2]float64{0.9, 0.999}})
	check.Equal(t, c.Net.Classifier, linear{Weight: [][]float32{{0, 0.5, 1}, {1.5, 2, 2.5}}})
	check.Equal(t, len(floats(c.Optimizer.State[0].ExpAvg)), 12)
	check.Equal(t, loaded[network](t, fixtures+"module.pt", record.CompactIndexes()), c.Net)
	check.Equal(t, loaded[network](t, "module.pt", record.CompactIndexes(), record.With(codec.FS(os.DirFS(fixtures)))), c.Net)
}

func TestMATLAB(t *testing.T) {
	type fit struct {
		Steps int
		Bias  [3]float32
		W     [][]float64
		Opts  struct {
			Name    string
			Verbose bool
		}
		Labels []string
	}
	want := fit{Steps: 3, Bias: [3]float32{1, 2, 3}, W: [][]float64{{0, 1, 2}, {3, 4, 5}}, Labels: []string{"cat", "dog"}}
	want.Opts.Name, want.Opts.Verbose = "adam", true
	check.Equal(t, loaded[fit](t, fixtures+"fit.mat"), want)
}

func address(t *tensor.Tensor, i int) *float32 { return &check.Must(tensor.View[float32](t))[i] }

func TestEveryKindOutlivesTheFile(t *testing.T) {
	type kinds struct {
		Embed, Head, First, Middle, Last, Wide, Sparse, Quantized, Meta *tensor.Tensor
		Dense                                                           []float32 `tensor:"sparse"`
		Call                                                            *nested.Object
	}
	m := loaded[kinds](t, fixtures+"kinds.pt")
	check.Same(t, m.Embed.Identity(), m.Head.Identity())
	check.Same(t, check.Must(m.First.Slice(0, 1, 2)).Identity(), check.Must(m.Middle.Slice(0, 0, 1)).Identity())
	check.Equal(t, [][]float32{floats(m.Last), floats(m.Sparse), m.Dense, floats(check.Must(m.Quantized.Dequantize())), floats(m.Call.Args[1].(*tensor.Tensor))},
		[][]float32{{10, 11}, {1, 0, 0, 1}, {1, 0, 0, 1}, {0, 1, 2}, {5, 6}})
	check.Equal(t, m.Meta.IsMeta(), true)
	check.Equal(t, floats(m.Wide)[999_999], 1)

	cast := loaded[kinds](t, fixtures+"kinds.pt", record.CastFloats(tensor.Float32))
	check.Same(t, address(cast.Embed, 0), address(cast.Head, 0))
	type views struct {
		Sparse *tensor.Tensor
		Turned *tensor.Tensor `tensor:"sparse,transpose"`
	}
	v := loaded[views](t, fixtures+"kinds.pt", record.CastFloats(tensor.BF16), record.AllowUnused())
	check.Equal(t, [][]float32{floats(v.Sparse), floats(v.Turned)}, [][]float32{{1, 0, 0, 1}, {1, 0, 0, 1}})
	check.OK(t, record.Decode(dict("embed", ramp(3, 2)), &cast, record.AllowMissing()))
	if embed := address(cast.Embed, 0); embed == address(cast.Head, 0) {
		t.Errorf("got both tensors at %p, want Embed in new memory", embed)
	}

	check.Equal(t, floats(check.Must(nested.Find(loaded[any](t, fixtures+"kinds.pt"), "last")).(*tensor.Tensor)), []float32{10, 11})
	err := record.Load(fixtures+"kinds.pt", new(struct{ Meta, Quantized []float32 }), record.AllowUnused())
	check.Fails(t, err, codec.ErrType, "kinds.pt", "no data", "Dequantize")
}

func TestReadsOnlyWhatIsAsked(t *testing.T) {
	count, read := bytesRead()
	loaded[struct{ Args struct{ Name string } }](t, fixtures+"last.ckpt", record.AllowUnused(), count)
	loaded[any](t, fixtures+"last.ckpt", record.TopLevelKey("args"), count)
	check.Fails(t, record.Load(fixtures+"kinds.pt", new(struct{ First, Absent []float32 }), record.AllowUnused(), count), codec.ErrNotFound)
	check.Equal(t, read.Load(), 0)

	m := loaded[struct {
		Last  *tensor.Tensor
		Embed []tensor.BFloat16
	}](t, fixtures+"kinds.pt", record.AllowUnused(), count)
	check.Equal(t, floats(m.Last), []float32{10, 11})
	check.Equal(t, read.Load(), 2*4+6*2)
}

func TestOpenFileStaysLazy(t *testing.T) {
	type model struct {
		Lazy *tensor.Tensor
		Copy []float32 `tensor:"lazy"`
	}
	path := saved(t, "m.safetensors", dict("lazy", ramp(3)))
	f := check.Must(registry.Open(path, codec.Mmap()))
	m := decoded[model](t, f)
	lazy := m.Lazy
	check.Equal(t, lazy, check.Must(f.Tensor("lazy")))
	check.Fails(t, failure[weight](f), codec.ErrNotFound, "m.safetensors")
	check.OK(t, record.Decode(dict("lazy", vector(7, 8, 9)), &m))
	check.Equal(t, [][]float32{floats(lazy), floats(m.Lazy)}, [][]float32{{0, 1, 2}, {7, 8, 9}})
	check.OK(t, f.Close())
	_, err := tensor.Values[float32](lazy)
	check.Fails(t, err, fs.ErrClosed)
	check.Fails(t, failure[model](f), fs.ErrClosed, "m.safetensors")
}

func TestChecksum(t *testing.T) {
	path := saved(t, "m.npz", dict("weight", ramp(8, 8)))
	corrupt(t, path, ramp(8, 8))
	for _, dst := range []any{new(linear), new(struct{ Weight *tensor.Tensor }), new(any), &linear{Weight: decoded[[][]float32](t, ramp(8, 8))}} {
		check.Fails(t, record.Load(path, dst), codec.ErrDamaged, "m.npz", "weight")
	}
}

func TestShards(t *testing.T) {
	dir := t.TempDir()
	index := dir + "/m.safetensors.index.json"
	check.OK(t, registry.Save(index, dict("a", ramp(4), "b", ramp(4)), registry.ShardSize(16), codec.NoSync()))
	check.OK(t, os.Remove(dir+"/m-00002-of-00002.safetensors"))
	check.Equal(t, floats(loaded[struct{ A *tensor.Tensor }](t, index, record.AllowUnused()).A), []float32{0, 1, 2, 3})
	check.Fails(t, record.Load(index, new(struct{ A, B []float32 })), fs.ErrNotExist, "00002", "field B")
	check.Fails(t, record.Load(index, new(any)), fs.ErrNotExist, "00002")
}

func TestLoadFails(t *testing.T) {
	check.Fails(t, record.Load("absent.pt", new(any)), fs.ErrNotExist, "absent.pt")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check.Fails(t, record.Load(fixtures+"fit.mat", new(any), record.With(codec.Context(ctx))), context.Canceled)
	path := saved(t, "m.safetensors", dict("weight", ramp(1<<16)))
	check.Fails(t, record.Load(path, new(weight), record.With(codec.WithLimits(codec.Limits{Memory: 1 << 17}))), codec.ErrLimit, "Memory")
}

func TestLoadAllocatesOnlyTheResult(t *testing.T) {
	const size = 32 << 20
	path := saved(t, "m.safetensors", dict("weight", check.Must(tensor.New(make([]float32, size/4), 1024, size/4096))))
	for _, dst := range []any{new(linear), new(struct{ Weight *tensor.Tensor })} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		check.OK(t, record.Load(path, dst, record.With(codec.Workers(2))))
		runtime.ReadMemStats(&after)
		if got := after.TotalAlloc - before.TotalAlloc; got > size*105/100 {
			t.Errorf("%T took %d bytes for %d", dst, got, size)
		}
	}
}

func TestOneKeyInManyForms(t *testing.T) {
	type model struct {
		Turned *tensor.Tensor `tensor:"w,transpose"`
		Each   []half         `tensor:"w"`
		Flat   []float32      `tensor:"w"`
		Embed  *tensor.Tensor
		Head   *tensor.Tensor `tensor:",fallback=embed"`
	}
	truncate := record.Converter(func(f float64, h *half) error { *h = half(f); return nil })
	m := loaded[model](t, saved(t, "m.safetensors", dict("w", ramp(2, 2), "embed", ramp(2))), truncate)
	check.Equal(t, []any{floats(m.Turned), m.Each, m.Flat}, []any{[]float32{0, 2, 1, 3}, []half{0, 1, 2, 3}, []float32{0, 1, 2, 3}})
	check.Same(t, address(m.Embed, 0), address(m.Head, 0))
}
