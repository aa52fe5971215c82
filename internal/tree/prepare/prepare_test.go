package prepare

import (
	"math"
	"runtime"
	"testing"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func prepare(v any, options ...func(*options.Options)) (any, error) {
	tree, _, err := Tree(v, scope.New(options), Rules{})
	return tree, err
}

func TestGoValues(t *testing.T) {
	type celsius float32
	seven := 7
	for want, v := range map[string]any{
		"[1, 18446744073709551615, 0.5, 1.5, 7, None, b'a']": []any{int8(1), uint64(math.MaxUint64), celsius(0.5), tensor.NewBFloat16(1.5), &seven, (*int)(nil), []byte("a")},
		"{2: 'b', 10: 'a'}":        map[int]string{10: "a", 2: "b"},
		"{'a': int64[0], 'b': []}": map[string]any{"b": []string(nil), "a": []int(nil)},
		"[float32[1], float32[2]]": [][]float32{{1}, {2, 3}},
		"float64[0 3]":             [][3]float64{},
		"{'x': {'y': bool[2 0]}}":  map[string]map[string][][]bool{"x": {"y": {nil, nil}}},
	} {
		check.Equal(t, nested.Repr(check.Must(prepare(v))), want)
	}
	for _, v := range []any{[][]int16{{1, 2}, {3, 4}}, [2][2]uint8{{1, 2}, {3, 4}}, [][2]int{{1, 2}, {3, 4}}, &[2][]float64{{1, 2}, {3, 4}}} {
		x := check.Must(prepare(v)).(*tensor.Tensor)
		check.Equal(t, check.Must(tensor.Values[int](check.Must(x.Permute(1, 0)))), []int{1, 3, 2, 4})
	}
	typed, _, err := Tree([]any{float32(1), 2, map[uint8]bool{3: true}}, scope.Default, Rules{TypedScalars: true})
	check.OK(t, err)
	check.Equal(t, nested.Repr(typed), "[float32[], 2, {3: True}]")
}

func TestSharingAndCyclesSurvive(t *testing.T) {
	w := []float32{1}
	m := map[string]any{"a": w, "b": w}
	m["self"] = m
	d := check.Must(prepare(m)).(*nested.Dict)
	a, _ := d.Get("a")
	b, _ := d.Get("b")
	self, _ := d.Get("self")
	check.Same(t, a, b)
	check.Same(t, self, d)
	_, err := Flatten(d, scope.Default)
	check.Fails(t, err, fault.ErrType, "contains itself")
}

func TestRefusals(t *testing.T) {
	var loop any
	loop = &loop
	origins := new(nested.Object)
	for range 2000 {
		origins = &nested.Object{State: &nested.Dict{Origin: origins}}
	}
	for _, c := range []struct {
		v    any
		kind error
		text string
	}{
		{map[string]any{"a": []any{struct{ X int }{}}}, fault.ErrType, `"a.0": cannot save the struct struct { X int }`},
		{[]any{func() {}}, fault.ErrType, "func()"},
		{map[any]int{1: 1, int8(1): 2}, fault.ErrAmbiguous, "two keys"},
		{loop, fault.ErrLimit, "Depth"},
		{origins, fault.ErrLimit, "Depth"},
	} {
		_, err := prepare(c.v)
		check.Fails(t, err, c.kind, c.text)
	}
}

func TestOptions(t *testing.T) {
	v := map[string]any{"epoch": 7, "l": []any{"relu", []float64{1}}, "n": []any{[]int{1}}, "o": &nested.Object{State: map[string]any{"w": []float32{1}}}}
	tree := check.Must(prepare(v, func(o *options.Options) { o.TensorsOnly, o.CastFloats = true, dtype.BFloat16 }))
	check.Equal(t, nested.Repr(tree), "{'l': {'1': bfloat16[1]}, 'n': [int64[1]], 'o': {'w': bfloat16[1]}}")
}

func TestTensorsOnlyKeepsContainersOfTensors(t *testing.T) {
	tensorsOnly := func(o *options.Options) { o.TensorsOnly = true }
	w := tensor.Scalar(int8(1))
	ring := nested.NewList(w, nil)
	ring.Items[1] = ring
	tree := map[string]any{
		"mixed":  []any{"name", w, []any{}},
		"none":   map[string]any{"lr": 0.1},
		"object": &nested.Object{ListItems: []any{w}},
		"pure":   nested.Tuple{w, []any{w}},
		"ring":   ring,
	}
	check.Equal(t, nested.Repr(check.Must(prepare(tree, tensorsOnly))),
		"{'mixed': {'1': int8[]}, 'object': {'0': int8[]}, 'pure': (int8[], [int8[]]), 'ring': {'0': int8[]}}")
	_, err := prepare(tree["none"], tensorsOnly)
	check.Fails(t, err, ErrNoTensors)
	_, err = prepare(map[any]any{1: w, "1": w}, tensorsOnly)
	check.Fails(t, err, fault.ErrAmbiguous)
}

// A slice becomes an array that these options replace with a copy. The next slice's array can then get the first one's address.
func TestCollectedValuesAreNotTakenForSharedOnes(t *testing.T) {
	const count = 2000
	var items []any
	for i := range count {
		items = append(items, []float32{float32(i)})
	}
	calls := 0
	collect := func(any) (any, bool, error) {
		if calls++; calls%100 == 0 {
			runtime.GC()
		}
		return nil, false, nil
	}
	for name, option := range map[string]func(*options.Options){
		"context": func(o *options.Options) { o.SetContext(t.Context()) },
		"cast":    func(o *options.Options) { o.CastFloats = dtype.Float64 },
	} {
		t.Run(name, func(t *testing.T) {
			tree, _, err := Tree(items, scope.New([]func(*options.Options){option}), Rules{Final: true, Adapt: collect})
			check.OK(t, err)
			for i, item := range tree.(*nested.List).Items {
				check.Equal(t, check.Must(tensor.Values[float64](item.(*tensor.Tensor))), []float64{float64(i)})
			}
		})
	}
}
