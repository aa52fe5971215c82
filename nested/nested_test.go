package nested_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
)

func dict(pairs ...any) *nested.Dict {
	d := new(nested.Dict)
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

func set(frozen bool, members ...any) *nested.Set {
	s := &nested.Set{Frozen: frozen}
	for _, member := range members {
		s.Add(member)
	}
	return s
}

func leaves(t *testing.T, tree any) (found []string) {
	t.Helper()
	check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
		found = append(found, path+"="+nested.Repr(leaf))
		return nil
	}))
	return found
}

func TestKeysAreEqualAsInPython(t *testing.T) {
	classes := [][]any{
		{1, int64(1), true, 1.0, complex(1, 0), big.NewInt(1), uint8(1)},
		{0, false, math.Copysign(0, -1)},
		{uint64(1 << 63), float64(1 << 63)},
		{"1"}, {[]byte("1")}, {nil}, {1.5}, {1i},
		{nested.Tuple{1, "a"}, nested.Tuple{1.0, "a"}},
		{nested.Tuple{"a", 1}}, {nested.Tuple{nested.Tuple{}}}, {nested.Tuple{}},
		{set(true, 1, "a"), set(true, "a", true)},
		{&nested.Object{}}, {&nested.Object{}},
	}
	d := new(nested.Dict)
	for i, class := range classes {
		d.Set(class[0], i)
	}
	check.Equal(t, d.Len(), len(classes))
	for i, class := range classes {
		for _, key := range class {
			got, _ := d.Get(key)
			check.Equal(t, got, any(i))
		}
	}
}

func TestDictKeepsOrder(t *testing.T) {
	for _, n := range []int{3, 30} {
		d := new(nested.Dict)
		var want []any
		for i := range n {
			want = append(want, fmt.Sprint(n-i))
			d.Set(want[i], i)
		}
		d.Set(want[1], "again")
		d.Delete(want[0])
		got, _ := d.Get(want[1])
		check.Equal(t, got, any("again"))
		check.Equal(t, slices.Collect(d.Keys()), want[1:])
	}
}

func TestRepr(t *testing.T) {
	tree := nested.Tuple{nil, true, 1.0, 1e16, 1e-5, 1i, complex(1.5, -2), "it's\né\u00a0", []byte("\xff"), nested.Tuple{1}, set(true, 2), set(false), dict("a", nested.NewList())}
	check.Equal(t, nested.Repr(tree), `(None, True, 1.0, 1e+16, 1e-05, 1j, (1.5-2j), "it's\né\xa0", b'\xff', (1,), frozenset({2}), set(), {'a': []})`)
	ring := nested.NewList()
	ring.Items = []any{ring, ring}
	check.AtMost(t, len(nested.Repr(ring)), 49_999)
}

func TestWalk(t *testing.T) {
	shared := nested.NewList(1)
	ring := dict("n", 2)
	ring.Set("self", ring)
	object := &nested.Object{State: nested.Tuple{nil, dict("slot", 3)}, DictItems: dict("k", 4), ListItems: []any{5}}
	module := &nested.Object{State: dict("training", true, "_parameters", dict("weight", 6, "bias", nil),
		"_buffers", dict("mean", 7, "cache", 8), "_non_persistent_buffers_set", set(false, "cache"), "_modules", dict())}
	tree := dict("twice", nested.Tuple{shared, shared}, "ring", ring, nested.Tuple{1, "a"}, dict(), 2.5, object, "m", module, "go", map[string]any{"b": 9, "a": []any{0}})
	want := []string{"twice.0.0=1", "twice.1.0=1", "ring.n=2", "(1, 'a')={}", "2.5.slot=3", "2.5.k=4", "2.5.0=5", "m.weight=6", "m.mean=7", "go.a.0=0", "go.b=9"}
	check.Equal(t, leaves(t, tree), want)
	for _, leaf := range want {
		path, value, _ := strings.Cut(leaf, "=")
		check.Equal(t, nested.Repr(check.Must(nested.Find(tree, path))), value)
	}
	check.Equal(t, leaves(t, 7), []string{"=7"})
}

func TestWalkRefusesBeforeItsFirstVisit(t *testing.T) {
	var doubling, deep any
	for range 60 {
		doubling = nested.NewList(doubling, doubling)
	}
	for range 1001 {
		deep = nested.NewList(deep)
	}
	clique := make([]any, 20)
	for i := range clique {
		clique[i] = &nested.List{Items: clique}
	}
	longKey := dict(strings.Repeat("k", 1<<20), &nested.List{Items: make([]any, 10_000)})
	for _, c := range []struct {
		tree  any
		limit string
	}{{doubling, "SharedValues"}, {deep, "Depth"}, {clique[0], "SharedValues"}, {longKey, "ExpandedBytes"}} {
		err := nested.Walk(c.tree, func(string, any) error { return fmt.Errorf("visited") })
		check.Fails(t, err, codec.ErrLimit, "codec.Limits."+c.limit)
	}
	check.Equal(t, len(leaves(t, deep.(*nested.List).Items[0])), 1)
}

func TestFind(t *testing.T) {
	for _, padding := range []int{0, 20} { // a scanned dict, and one with an index
		tree := dict("a.b", 1, "a", dict("b", 2, "c", nested.NewList(3)), "", dict("", 4))
		for i := range padding {
			tree.Set(i, i)
		}
		_, err := nested.Find(tree, "a.b")
		check.Fails(t, err, codec.ErrAmbiguous, `["a.b"]`, `["a"]["b"]`)
		check.Equal(t, check.Must(nested.Find(tree, ".")), any(4))
		for _, path := range []string{"a.b", "a.c.1", "a.c.00", "a.c.-1", "a.c.0.0"} {
			if v, found := nested.Lookup(tree, path); found {
				t.Errorf("got %v at %q, want nothing", v, path)
			}
		}
		_, err = nested.Find(tree, "a.d")
		check.Fails(t, err, codec.ErrNotFound, `"a" has "b", "c"`)
	}
	var branching any = 1
	for range 200 {
		branching = dict("x", branching, "x.x", branching)
	}
	_, err := nested.Find(branching, strings.Repeat("x.", 250)+"x")
	check.Fails(t, err, codec.ErrAmbiguous)
}

func TestLookupOfAnExtraDoesNotListTheOthers(t *testing.T) {
	root := dict("taken", "entry", "group", dict())
	extras := dict("taken", "extra", "group", dict("a", 1))
	for i := range 10_000 {
		extras.Set(fmt.Sprint("constant.", i), i)
	}
	root.Origin = &nested.Object{Construction: nested.Named, Extras: extras}
	for path, want := range map[string]any{"constant.77": 77, "taken": "entry", "@taken": "extra", "group.a": nil, "@group.a": 1} {
		got, _ := nested.Lookup(root, path)
		check.Equal(t, got, want)
	}
	if n := testing.AllocsPerRun(5, func() { nested.Lookup(root, "constant.77") }); n > 100 {
		t.Errorf("a lookup made %v allocations", n)
	}
}

func TestAWalkOfSharedValues(t *testing.T) {
	stop := errors.New("the walk has begun")
	begin := func(tree any) error { return nested.Walk(tree, func(string, any) error { return stop }) }
	var doubled any
	for range 22 {
		doubled = nested.Tuple{doubled, doubled}
	}
	check.Fails(t, begin(doubled), codec.ErrLimit, "SharedValues")
	check.Fails(t, begin(slices.Repeat([]any{make([]any, 4000)}, 4000)), stop)
	check.Fails(t, begin(slices.Repeat([]any{slices.Repeat([]any{make([]any, 160)}, 160)}, 160)), stop)
}
