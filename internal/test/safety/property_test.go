package safety_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pickle"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

var (
	everywhere = []tensor.DType{
		tensor.Bool, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
		tensor.Float32, tensor.Float64, tensor.Complex64,
	}
	ofNumPy       = slices.Concat(everywhere, []tensor.DType{tensor.Float16, tensor.Complex128, "S3", "V5", "datetime64[ms]", "timedelta64[2D]", `record7{"a":int16*2@0,"b":uint8@6}`})
	ofSafetensors = slices.Concat(everywhere, []tensor.DType{tensor.Float16, tensor.BF16, tensor.Float8E4M3FN, tensor.Float8E5M2, tensor.Float8E8M0FNU})
	ofPyTorch     = slices.Concat(ofSafetensors, []tensor.DType{tensor.Complex128, tensor.Complex32, tensor.Bits16, tensor.Float8E5M2FNUZ})
)

// profile says what a format can hold.
type profile struct {
	format  string
	opts    []codec.Option
	dtypes  []tensor.DType
	rank    int  // the least
	scalars bool // other leaves than tensors
	python  bool // any key, and any of Python's values
}

var profiles = []profile{
	{format: "pth", dtypes: ofPyTorch, scalars: true, python: true},
	{format: "pkl", dtypes: ofNumPy, scalars: true, python: true},
	{format: "pkl", dtypes: ofNumPy, scalars: true, python: true, opts: []codec.Option{pickle.Protocol(2)}},
	{format: "pkl.gz", dtypes: ofNumPy, scalars: true, python: true, opts: []codec.Option{pickle.Protocol(5)}},
	{format: "npy", dtypes: ofNumPy, scalars: true, python: true},
	{format: "npz", dtypes: ofNumPy},
	{format: "npz", dtypes: ofNumPy, opts: []codec.Option{codec.Compress()}},
	{format: "safetensors", dtypes: ofSafetensors},
	{format: "mat", dtypes: everywhere, rank: 2},
	{format: "mat", dtypes: everywhere, rank: 2, opts: []codec.Option{codec.Compress()}},
	{format: "hdf5", dtypes: ofNumPy},
	{format: "hdf5", dtypes: ofNumPy, opts: []codec.Option{codec.Compress()}},
	{format: "json", scalars: true},
	{format: "yaml.gz", scalars: true},
}

type generator struct {
	*rand.Rand
	profile
	made []*tensor.Tensor
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) tensor() *tensor.Tensor {
	if len(g.made) > 0 && g.IntN(3) == 0 { // a view of an earlier one, or that one again
		t, _ := g.view(pick(g, g.made...), nil)
		return t
	}
	t, _ := g.fresh(pick(g, g.dtypes...), 4)
	g.made = append(g.made, t)
	return t
}

// fresh returns a tensor of random bits, and its elements.
func (g *generator) fresh(d tensor.DType, longest int) (*tensor.Tensor, [][]byte) {
	shape, count := make([]int, g.rank+g.IntN(4)), 1
	for i := range shape {
		shape[i] = pick(g, 1, 2, 3, g.IntN(longest), longest)
		count *= shape[i]
	}
	data := make([]byte, count*d.Size())
	for i := range data {
		if data[i] = byte(g.Uint32()); d == tensor.Bool {
			data[i] &= 1
		}
	}
	t := check.Must(check.Must(tensor.FromBytes(d, data, count)).Reshape(shape...))
	return t, slices.Collect(slices.Chunk(data, d.Size()))
}

// view slices and permutes t, and does the same to its elements one index at a time.
func (g *generator) view(t *tensor.Tensor, elements [][]byte) (*tensor.Tensor, [][]byte) {
	shape := t.Shape()
	axes := g.Perm(len(shape))
	if g.IntN(2) == 0 {
		slices.Sort(axes)
	}
	from, steps := make([]int, len(shape)), make([]int, len(shape))
	for axis, dim := range shape {
		from[axis], steps[axis] = pick(g, 0, 0, g.IntN(dim+1)), pick(g, 1, 1, 1, 2)
		t = check.Must(t.Slice(axis, from[axis], pick(g, dim, dim, from[axis]+g.IntN(dim-from[axis]+1))))
		t = check.Must(t.Step(axis, steps[axis]))
	}
	t = check.Must(t.Permute(axes...))
	var viewed [][]byte
	for i := 0; i < int(t.Len()) && elements != nil; i++ {
		index, rest := make([]int, len(shape)), i
		for place, dim := range slices.Backward(t.Shape()) {
			axis := axes[place]
			index[axis], rest = from[axis]+rest%dim*steps[axis], rest/dim
		}
		flat := 0
		for axis, dim := range shape {
			flat = flat*dim + index[axis]
		}
		viewed = append(viewed, elements[flat])
	}
	return t, viewed
}

func (g *generator) scalar() any {
	plain := []any{
		nil, true, false, g.Int64() >> g.IntN(64), -g.Int64() >> g.IntN(64), new(big.Int).Lsh(big.NewInt(-3), uint(64+g.IntN(3000))),
		math.Float64frombits(g.Uint64()), float64(g.IntN(9)), math.Inf(-1), math.NaN(),
		pick(g, "", "yes", "1e3", "~", "a: b", " x\n", "é😀\x00\"\\", "2001-01-02", "0o17"),
	}
	if g.python {
		set := &nested.Set{Frozen: g.IntN(2) == 0}
		set.Add(int64(g.IntN(5)))
		plain = append(plain, []byte{0, 200}, complex(1, g.NormFloat64()), set, nested.Tuple{}, "\xed\xa0\x80")
	}
	return pick(g, plain...)
}

func (g *generator) value(depth int) any {
	switch {
	case depth > 0 && g.IntN(2) == 0:
		return g.dict(depth - 1)
	case depth > 0 && g.IntN(2) == 0:
		return nested.NewList(g.value(depth-1), g.value(depth-1))
	case g.dtypes == nil || g.scalars && g.IntN(2) == 0:
		return g.scalar()
	}
	return g.tensor()
}

func (g *generator) dict(depth int) *nested.Dict {
	d := new(nested.Dict)
	for i := range 1 + g.IntN(4) {
		var key any = fmt.Sprint(pick(g, "w", "Bias_"), i)
		if g.python {
			key = pick(g, key, key, any(int64(i)), any(nested.Tuple{key, 0.5}), any(fmt.Sprint("é/", i)))
		}
		d.Set(key, g.value(depth))
	}
	return d
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func rounds(n int) uint64 {
	if testing.Short() {
		return uint64(n / 10)
	}
	return uint64(n)
}

func TestRandomTreesSurvive(t *testing.T) {
	for _, p := range profiles {
		for seed := range rounds(100) {
			tree := (&generator{Rand: rand.New(rand.NewPCG(seed, 1)), profile: p}).dict(3)
			as := codec.Format(p.format)
			data, err := written(tree, append(p.opts, as)...)
			if err != nil {
				t.Fatalf("%s, seed %d: %v", p.format, seed, err)
			}
			want := sorted(mustList(tree))
			for _, got := range [][]string{
				mustList(check.Must(registry.LoadBytes(data, as))),
				mustList(check.Must(registry.Read(bytes.NewReader(data), as))),
				check.Must(openAndList(data, true, as)),
			} {
				if !slices.Equal(sorted(got), want) {
					t.Fatalf("%s, seed %d: got %q, want %q", p.format, seed, sorted(got), want)
				}
			}
			if !bytes.Equal(check.Must(written(tree, append(p.opts, as, codec.Workers(1))...)), data) {
				t.Fatalf("%s, seed %d: a second save gave other bytes", p.format, seed)
			}
		}
	}
}

func TestViewsOfFilesHaveTheRightElements(t *testing.T) {
	for _, p := range profiles {
		for seed := uint64(0); seed < rounds(60) && p.dtypes != nil; seed++ {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), profile: p}
			whole, elements := g.fresh(pick(g, p.dtypes...), 9)
			saved, elements := g.view(whole, elements)
			data := check.Must(written(map[string]any{"a": whole, "b": saved}, append(p.opts, codec.Format(p.format))...))
			f := check.Must(registry.OpenReaderAt(bytes.NewReader(data), int64(len(data)), codec.Format(p.format)))
			view, want := g.view(check.Must(f.Tensor("b")), elements)
			if got := check.Must(tensor.Bytes(view)); !bytes.Equal(got, bytes.Join(want, nil)) {
				t.Fatalf("%s, seed %d: a view of %s has the wrong elements", p.format, seed, view)
			}
			check.OK(t, f.Close())
		}
	}
}
