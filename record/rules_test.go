package record_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

type byKey = map[string][]float32

var fuse = record.Concat("qk", 0, "q.weight", "k.weight")

func TestConcatAndSplit(t *testing.T) {
	flat := dict("l.0.k.weight", vector(3), "l.0.q.weight", vector(1, 2), "l.0.qq.weight", vector(9), "l.1.q.weight", vector(4, 5), "l.1.k.weight", vector(6))
	deep := dict("l", list(
		dict("k", dict("weight", vector(3)), "q", dict("weight", vector(1, 2)), "qq", dict("weight", vector(9))),
		dict("q", dict("weight", vector(4, 5)), "k", dict("weight", vector(6)))))
	want := byKey{"l.0.qk": {1, 2, 3}, "l.0.qq.weight": {9}, "l.1.qk": {4, 5, 6}}
	split := record.SplitAt("qk", 0, []int{2, 1}, "q.weight", "k.weight")
	for _, tree := range []any{flat, deep} {
		check.Equal(t, decoded[byKey](t, tree, fuse), want)
		check.Equal(t, decoded[byKey](t, check.Must(record.Select(tree, fuse))), want)
		check.Equal(t, decoded[byKey](t, tree, fuse, split), decoded[byKey](t, tree))
		path := saved(t, "m.pt", tree)
		check.Equal(t, loaded[byKey](t, path, fuse), want)
		check.Equal(t, decoded[byKey](t, loaded[any](t, path, fuse)), want)
	}
	for _, name := range []string{"m.safetensors", "m.pt", "m.npz"} {
		path := filepath.Join(t.TempDir(), name)
		check.OK(t, record.Save(path, want, split))
		check.Equal(t, loaded[byKey](t, path), decoded[byKey](t, flat))
	}
	check.Equal(t, decoded[byKey](t, dict("w", ramp(2, 4)), record.Remap("w", "x"), record.Split("x", 1, "a", "b"), record.Remap("a", "c"), record.Drop("b")),
		byKey{"c": {0, 1, 4, 5}})
}

func TestStackAndUnstack(t *testing.T) {
	flat, experts := dict(), list()
	var want []float32
	for i := range 12 {
		flat.Set(fmt.Sprintf("moe.experts.%d.w1", 11-i), vector(float32(11-i)))
		experts.Items = append(experts.Items, dict("w1", vector(float32(i))))
		want = append(want, float32(i))
	}
	type model struct {
		Moe struct {
			Experts struct {
				W1 []float32 `tensor:"w1,shape=12x1"`
			}
		}
	}
	stack := record.Stack("experts.w1", "experts.*.w1")
	check.Equal(t, decoded[model](t, dict("moe", dict("experts", experts)), stack).Moe.Experts.W1, want)
	m := decoded[model](t, flat, stack)
	check.Equal(t, m.Moe.Experts.W1, want)
	back := check.Must(record.Encode(m, record.Unstack("experts.w1", "experts.*.w1")))
	check.Equal(t, decoded[byKey](t, back), decoded[byKey](t, flat))

	flat.Delete("moe.experts.4.w1")
	check.Fails(t, failure[model](flat, stack), codec.ErrNotFound, `missing "moe.experts.4.w1"`)
	endless := check.Must(tensor.New([]float32{}, 1<<30, 0))
	check.Fails(t, failure[byKey](dict("w", endless), record.Unstack("w", "w.*")), codec.ErrLimit, "SharedValues")
}

func TestDerive(t *testing.T) {
	calls := 0
	scale := record.Derive("weight", func(from ...*tensor.Tensor) (*tensor.Tensor, error) {
		calls++
		return vector(floats(from[0])[0] * floats(from[1])[0]), nil
	}, "weight", "scale.weight")
	tree := dict("a", dict("weight", vector(1e6), "scale.weight", vector(1.0/64)), "b.weight", vector(1))
	check.Equal(t, loaded[byKey](t, saved(t, "m.pt", tree), scale, record.Drop("^b")), byKey{"a.weight": {15625}})
	check.Equal(t, calls, 1)
	half := decoded[map[string]*tensor.Tensor](t, check.Must(record.Encode(tree, scale, record.Drop("^b"), record.CastFloats(tensor.Float16))))
	check.Equal(t, half["a.weight"].DType(), tensor.Float16)
	check.Equal(t, floats(half["a.weight"]), []float32{15624})

	// A container whose one tensor is replaced is not handed on as it was.
	first := record.Derive("w", func(from ...*tensor.Tensor) (*tensor.Tensor, error) { return from[0].Take(0, []int{1}) }, "w")
	path := saved(t, "m.pt", dict("a", dict("w", vector(1, 2))))
	check.Equal(t, decoded[byKey](t, loaded[struct{ A *nested.Dict }](t, path, first).A), byKey{"w": {2}})

	own := errors.New("no luck")
	fails := record.Derive("x", func(...*tensor.Tensor) (*tensor.Tensor, error) { return nil, own }, "b.weight")
	check.Fails(t, failure[any](tree, fails), own, `"b.weight"`, "no luck")
}

func TestRulesThatFailAreProblems(t *testing.T) {
	path := saved(t, "m.pt", dict(
		"old.0.q.weight", ramp(2, 3), "old.0.k.weight", ramp(2, 4), "old.1.q.weight", ramp(2, 3),
		"old.2.q.weight", ramp(1), "old.2.k.weight", "text", "odd", ramp(3)))
	var m struct {
		L    []struct{ QK []float32 }
		A, B []float32
		C    []float32
	}
	progress, read := bytesRead()
	var table strings.Builder
	opts := []record.Option{record.Remap("^old", "l"), fuse, record.Split("odd", 0, "a", "b"), progress, record.Debug(&table)}
	err := record.Load(path, &m, opts...)
	var got []string
	for _, p := range reportOf(t, err).Problems {
		got = append(got, fmt.Sprint(p.Kind, "|", p.FileKey, "|", p.Key, "|", p.Field))
	}
	check.Equal(t, got, []string{
		"missing||c|C", "missing||l.1.k.weight|L[1].QK",
		"wrong shape|old.0.q.weight + old.0.k.weight|l.0.qk|L[0].QK", "wrong shape|odd|a|A",
		"wrong type|old.2.q.weight + old.2.k.weight|l.2.qk|L[2].QK",
	})
	check.Fails(t, err, codec.ErrShape, `as well as "old.1.q.weight"`, "[2 3] and [2 4]", "2 equal parts")
	check.Equal(t, read.Load(), 0)
	check.Equal(t, strings.Fields(strings.Split(table.String(), "\n")[2]), []string{"old.0.k.weight", "l.0.qk", "float32", "[2", "4]", "L[0].QK"})
	_, err = record.Select(check.Must(registry.Load(path)), opts...)
	check.Equal(t, len(reportOf(t, err).Problems), 4)

	for text, opt := range map[string]record.Option{
		"at least one name": record.Split("a", 0),
		"negative":          record.Concat("a", -1, "b"),
		"one length":        record.SplitAt("a", 0, []int{1}, "b", "c"),
		"the same name":     record.Split("a", 0, "b", "b"),
		"needs one *":       record.Stack("a", "b"),
		"takes no *":        record.Concat("a", 0, "*.b"),
		"is nil":            record.Derive("a", nil, "b"),
	} {
		if err := failure[any](dict(), opt); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func TestJoinsOfOneStorageCountItOnce(t *testing.T) {
	tied, tree := ramp(1<<10), dict()
	for i := range 100 {
		tree.Set(fmt.Sprint(i, ".q.weight"), tied)
		tree.Set(fmt.Sprint(i, ".k.weight"), tied)
	}
	limits := record.With(codec.WithLimits(codec.Limits{ExpandedBytes: 1 << 16, ExpansionRatio: 16}))
	check.Fails(t, record.Load(saved(t, "m.pt", tree), new(byKey), fuse, limits), codec.ErrLimit)
}

// allocatedBy returns the bytes that a call of f allocates.
func allocatedBy(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestFusingAllocatesOnlyTheResult(t *testing.T) {
	const rows, columns, result = 1024, 2048, 2 * 1024 * 2048 * 4
	type transposed struct {
		QK []float32 `tensor:"qk,transpose"`
	}
	for name, dtype := range map[string]tensor.DType{"m.safetensors.index.json": tensor.BF16, "m.pt": tensor.Float32, "m.gguf": tensor.Q8_0} {
		q := check.Must(ramp(rows, columns).Convert(dtype))
		k := check.Must(check.Must(ramp(rows+1, columns).Slice(0, 1, rows+1)).Convert(dtype))
		path := filepath.Join(t.TempDir(), name)
		save := []codec.Option{codec.NoSync()}
		if strings.HasSuffix(name, ".json") {
			save = append(save, registry.ShardSize(5<<20))
		}
		check.OK(t, registry.Save(path, dict("q.weight", q, "k.weight", k), save...))
		f := check.Must(registry.Open(path))
		defer f.Close()
		q, k = check.Must(f.Tensor("q.weight")), check.Must(f.Tensor("k.weight"))
		wide := record.Concat("qk", 1, "q.weight", "k.weight")
		var a transposed
		var b struct{ QK *tensor.Tensor }
		c := struct{ QK []float32 }{make([]float32, result/4)}
		for i, load := range []func() error{
			func() error { return record.Load(path, &a, wide, record.With(codec.Workers(2))) },
			func() error { return record.Load(path, &b, wide, record.With(codec.Workers(2))) },
			func() error { return record.Decode(f, &c, fuse) },
		} {
			most := []int{result, result, 0}[i] + result*3/4 // the workers' buffers are of a fixed size
			if got := allocatedBy(func() { check.OK(t, load()) }); got > most {
				t.Errorf("%s: load %d allocates %d bytes", name, i, got)
			}
		}
		flipped := slices.Concat(floats(check.Must(q.Permute(1, 0))), floats(check.Must(k.Permute(1, 0))))
		check.Equal(t, a.QK, flipped)
		check.Equal(t, b.QK.DType(), dtype)
		check.Equal(t, floats(check.Must(b.QK.Permute(1, 0))), flipped)
		check.Equal(t, c.QK, slices.Concat(floats(q), floats(k)))
	}
}

func TestRulesNameWhatDoesNotFit(t *testing.T) {
	tree := dict("w", ramp(4), "scalar", tensor.Scalar(float32(1)), "none", nil)
	deriving := func(err error) record.Option {
		return record.Derive("a", func(...*tensor.Tensor) (*tensor.Tensor, error) { return nil, err }, "w")
	}
	for text, opt := range map[string]record.Option{
		"not the sum of [1 2]": record.SplitAt("w", 0, []int{1, 2}, "a", "b"),
		"has no axis 1":        record.Split("w", 1, "a", "b"),
		"has no axis 0":        record.Unstack("scalar", "a.*"),
		"returned no tensor":   deriving(nil),
		"empty segment":        record.Stack("a", "b..*"),
		`missing "none"`:       record.Concat("a", 0, "w", "none"),
	} {
		_, err := record.Select(tree, opt)
		check.Fails(t, err, nil, text)
	}

	// A key that the function did not find is not one of the rule's pieces.
	_, notFound := nested.Find(tree, "other")
	_, err := record.Select(tree, deriving(notFound))
	check.Equal(t, reportOf(t, err).Problems[0].Kind, record.Failed)
}
