package record_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/tensor"
)

func TestOneNamespace(t *testing.T) {
	type model struct {
		Layers []struct{ UpProj weight }
		Args   struct{ LR float64 }
	}
	tree := dict(
		"layers.0.up_proj.weight", vector(0),
		"layers", dict(1, dict("up_proj.weight", vector(1)), "2.up_proj", dict("weight", vector(2))),
		"args", &nested.Object{State: dict("lr", 0.5)})
	m := decoded[model](t, tree)
	check.Equal(t, m.Layers, []struct{ UpProj weight }{{weight{[]float32{0}}}, {weight{[]float32{1}}}, {weight{[]float32{2}}}})
	check.Equal(t, m.Args.LR, 0.5)
	check.Equal(t, decoded[struct{ A []int }](t, dict("a", list(1, int64(2)), "a.2", 3)).A, []int{1, 2, 3})
	check.Equal(t, decoded[struct{ A []int }](t, dict("a.1", 3, "a", list(int64(2)))).A, []int{2, 3})
}

type Inner struct{ A, Hidden int }

type quiet struct{ B int }

func TestFieldNames(t *testing.T) {
	type Absent struct {
		Z int `tensor:",optional"`
	}
	type names struct {
		*Inner
		quiet
		*Absent
		Hidden  int
		Tag     int `tensor:"x.y" json:"no"`
		JSON    int `json:"j,omitempty" yaml:"no"`
		YAML    int `yaml:"k"`
		Skipped int `tensor:"-"`
		NoJSON  int `json:"-"`
		Second  int `tensor:"pair.1"`
		private int
	}
	got := decoded[names](t, dict("a", 1, "B", 2, "HID_DEN", 3, "x", dict("y", 4), "j", 5, "k", 6, "skipped", 7, "private", 8,
		"pair", nested.Tuple{int64(0), int64(9)}))
	check.Equal(t, got, names{Inner: &Inner{A: 1}, quiet: quiet{2}, Hidden: 3, Tag: 4, JSON: 5, YAML: 6, Second: 9, private: 0})
}

func TestExactMatchWins(t *testing.T) {
	type one struct{ UpProj int }
	check.Equal(t, decoded[one](t, dict("up_proj", 1, "UpProj", 2)).UpProj, 2)
	check.Fails(t, failure[one](dict("up_proj", 1, "upproj", 2)), codec.ErrAmbiguous, `"up_proj" and "upproj"`, "UpProj")

	type two struct {
		Lower int `tensor:"w"`
		Upper int `tensor:"W"`
	}
	check.Equal(t, decoded[two](t, dict("W", 1, "w", 2)), two{2, 1})
	check.Fails(t, failure[two](dict("w", 2)), codec.ErrNotFound, `"W"`)
}

func TestAnyKeyHasATag(t *testing.T) {
	type odd struct {
		Comma *tensor.Tensor `tensor:"'a,b'"`
		Empty *tensor.Tensor `tensor:"''"`
		Dash  *tensor.Tensor `tensor:"'-'"`
		Quote *tensor.Tensor `tensor:"'''q''',shape=1"`
		Tuple *tensor.Tensor `tensor:"'(1, 2)'"`
		None  *tensor.Tensor `tensor:"None"`
		Float *tensor.Tensor `tensor:"1.5"`
		Dots  *tensor.Tensor `tensor:".a..b."`
		Leaf  *tensor.Tensor `tensor:"p"`
		Below *tensor.Tensor `tensor:"p.q"`
		Bytes *tensor.Tensor `tensor:"\xff\n"`
	}
	tree := new(nested.Dict)
	for i, key := range []any{"a,b", "", "-", "'q'", nested.Tuple{1, 2}, nil, 1.5, ".a..b.", "p", "p.q", "\xff\n"} {
		tree.Set(key, vector(float32(i)))
	}
	tree.Set("self", tree)
	m := decoded[odd](t, tree)
	for i, got := range []*tensor.Tensor{m.Comma, m.Empty, m.Dash, m.Quote, m.Tuple, m.None, m.Float, m.Dots, m.Leaf, m.Below, m.Bytes} {
		check.Equal(t, floats(got), []float32{float32(i)})
	}
	check.Equal(t, len(decoded[map[string]*tensor.Tensor](t, tree)), 11)
	type none struct {
		Leaf  any             `tensor:"a"`
		Group struct{ B int } `tensor:"a"`
	}
	check.Equal(t, decoded[none](t, dict("a", nil, "a.b", 1)), none{Group: struct{ B int }{1}})
	check.Equal(t, floats(decoded[*tensor.Tensor](t, vector(1))), []float32{1})
	check.Equal(t, len(decoded[[]*tensor.Tensor](t, list(vector(1), vector(2)))), 2)
}

func TestTwoLeavesWithOnePath(t *testing.T) {
	tree := dict("a.b", vector(1), "a", dict("b", vector(2)))
	both := []string{`["a.b"]`, `["a"]["b"]`}
	check.Fails(t, failure[struct{ A struct{ B []float32 } }](tree), codec.ErrAmbiguous, both...)
	check.Fails(t, failure[struct{ A any }](tree), codec.ErrAmbiguous, both...)
	check.Fails(t, failure[struct{}](tree), codec.ErrAmbiguous, both...)
	check.Equal(t, decoded[any](t, tree), any(tree))
}

func TestIndexes(t *testing.T) {
	gaps := dict("0.10.weight", vector(2), "0.2.weight", vector(1), "4.0.weight", vector(3))
	want := [][]weight{{{[]float32{1}}, {[]float32{2}}}, {{[]float32{3}}}}
	check.Fails(t, failure[[][]weight](gaps), codec.ErrShape, "0, 4", "CompactIndexes")
	check.Fails(t, failure[[2][]weight](gaps), codec.ErrShape, "CompactIndexes")
	check.Equal(t, decoded[[][]weight](t, gaps, record.CompactIndexes()), want)
	check.Equal(t, decoded[[2][]weight](t, gaps, record.CompactIndexes()), [2][]weight(want))
	check.Equal(t, decoded[map[int]map[uint8]weight](t, gaps)[0][10], want[0][1])
	check.Equal(t, decoded[[]int](t, dict(5, 1, 9, 2), record.CompactIndexes()), []int{1, 2})
	check.Equal(t, decoded[map[int]string](t, dict("5", "cat", "-1", "none"), record.CompactIndexes()), map[int]string{5: "cat", -1: "none"})

	two := dict("0.weight", vector(1), "1.weight", vector(2))
	check.Fails(t, failure[[3]weight](two), codec.ErrNotFound, `"2.weight"`, "[2].Weight")
	check.Fails(t, failure[[1]weight](two), codec.ErrShape, "2 items", "has 1")
	check.Equal(t, decoded[[1]weight](t, two, record.AllowUnused())[0].Weight, []float32{1})
	check.Equal(t, decoded[[3]weight](t, dict("2.weight", vector(1)), record.AllowMissing())[2].Weight, []float32{1})
	check.Fails(t, failure[[]weight](dict("0.weight", vector(1), "01.weight", vector(2))), record.ErrUnused, "01.weight")
	check.Fails(t, failure[[]weight](dict("a.weight", vector(1))), codec.ErrType, "0, 1", "a.weight")
	check.Fails(t, failure[map[uint8]int](dict(300, 1)), codec.ErrType, "300")
}

func keysOf[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func TestWhereMapKeysEnd(t *testing.T) {
	flat := dict("enc.fc.weight", vector(1), "head.weight", vector(2))
	check.Equal(t, keysOf(decoded[map[string][]float32](t, flat)), []string{"enc.fc.weight", "head.weight"})
	check.Equal(t, keysOf(decoded[map[string]any](t, flat)), []string{"enc.fc.weight", "head.weight"})
	check.Equal(t, keysOf(decoded[map[string]*weight](t, flat)), []string{"enc.fc", "head"})
	check.Equal(t, keysOf(decoded[map[string]map[string]*tensor.Tensor](t, flat)["enc"]), []string{"fc.weight"})
	check.Equal(t, keysOf(decoded[map[string]*tensor.Tensor](t, dict("epoch", 3, "a", dict("b", vector(1))))), []string{"a.b"})

	files := dict("a.txt", dict("size", 1), "b", dict("size", 2))
	check.Equal(t, decoded[map[string]map[string]int](t, files), map[string]map[string]int{"a.txt": {"size": 1}, "b": {"size": 2}})
	check.Equal(t, keysOf(decoded[map[string]struct{ Size int }](t, files)), []string{"a.txt", "b"})
	check.Equal(t, decoded[map[string]int](t, dict(".", 1, "..", 2, "", 3)), map[string]int{".": 1, "..": 2, "": 3})
	tangled := dict("a", dict("size", 1), "a.b", dict("size", 2))
	check.Equal(t, decoded[map[string]struct{ Size int }](t, tangled), map[string]struct{ Size int }{"a": {1}, "a.b": {2}})
	check.Equal(t, decoded[map[string]any](t, tangled), map[string]any{"a": dict("size", 1), "a.b": dict("size", 2)})
	check.Equal(t, decoded[map[string][]int](t, dict("a", list(1), "a.0", list(2))), map[string][]int{"a": {1}, "a.0": {2}})
	check.Equal(t, decoded[map[string]struct{ X, Y int }](t, dict("a", dict("x", 1), "a.y", 2)), map[string]struct{ X, Y int }{"a": {1, 2}})
	check.Equal(t, decoded[map[string][]string](t, dict("x.y", list("a"))), map[string][]string{"x.y": {"a"}})
}

func TestTopLevelKey(t *testing.T) {
	tree := dict("run", dict("ema.weight", vector(1), "model", dict("weight", vector(2))), "other", vector(3))
	check.Equal(t, decoded[weight](t, tree, record.TopLevelKey("run.ema")).Weight, []float32{1})
	check.Equal(t, decoded[weight](t, tree, record.Remap("^w.*", "weight"), record.TopLevelKey("run.model")).Weight, []float32{2})
	check.Equal(t, decoded[[]float32](t, tree, record.TopLevelKey("other")), []float32{3})
	check.Fails(t, failure[weight](tree, record.TopLevelKey("state_dict")), codec.ErrNotFound, `"state_dict"`, `the root has "run", "other"`)
	check.Fails(t, failure[weight](tree, record.TopLevelKey("run.mod")), codec.ErrNotFound, `"run" has "ema", "model"`)
	check.Fails(t, failure[weight](tree, record.TopLevelKey("other.x")), codec.ErrNotFound, `"other" has no keys`)
}

func selected(t *testing.T, tree any, opts ...record.Option) string {
	t.Helper()
	got, err := record.Select(tree, opts...)
	check.OK(t, err)
	return nested.Repr(got)
}

func TestRemap(t *testing.T) {
	tree := dict("h.0.ln_1.g", 1, "h.0.ln_2.g", 2)
	check.Equal(t, selected(t, tree, record.Remap(`^h\.(?P<n>\d+)`, "layer${n}_"), record.Remap(`_\.ln_(\d)`, ".$1"), record.Remap(`\.`, "$$")),
		"{'layer0$1$g': 1, 'layer0$2$g': 2}")
	check.Fails(t, failure[any](tree, record.Remap(`(`, "")), nil, "Remap(`(`", "missing closing )")
	check.Fails(t, failure[any](tree, record.Remap(`(h)`, "$1_w")), nil, "no group $1_w", "${1}_w")
	for _, replacement := range []string{"$2", "${x}", "${1", "a$", "$01"} {
		check.Fails(t, failure[any](tree, record.Remap(`(h)`, replacement)), nil, replacement)
	}
	clash := record.Remap(`_\d`, "")
	check.Fails(t, failure[struct{}](tree, clash, record.AllowUnused()), codec.ErrAmbiguous, `"h.0.ln_1.g" and "h.0.ln_2.g"`, `"h.0.ln.g"`)
	_, err := record.Select(tree, clash)
	check.Fails(t, err, codec.ErrAmbiguous, "ln_1", "ln_2")
}

func TestSelectKeepsTheStructure(t *testing.T) {
	args := &nested.Object{Class: nested.Global{Name: "Namespace"}, State: dict("lr", 0.5)}
	tree := dict("args", args, "sd", dict("m.b.w", 1, "m.a", 2, "m.b.x", 3), "state", dict(0, nested.Tuple{4, 5}, 1, list()))
	check.Equal(t, check.Must(record.Select(tree)), any(tree))
	for _, c := range []struct {
		want string
		opts []record.Option
	}{
		{"{'b.w': 1, 'a': 2, 'b.x': 3}", []record.Option{record.TopLevelKey("sd.m")}},
		{"{'p.m.b.w': 1, 'p.m.a': 2, 'p.m.b.x': 3}", []record.Option{record.TopLevelKey("sd"), record.Remap("^", "p.")}},
		{"{'sd': {'b.w': 1, 'a': 2}}", []record.Option{record.Remap(`\.m\.`, "."), record.Keep(`^sd\.b`), record.Keep(`\.a$`), record.Drop("x")}},
		{"{'state': {0: (4,), 1: []}}", []record.Option{record.Keep("^state"), record.Drop(`0\.1`)}},
		{"{'state': {0: {1: 5}}}", []record.Option{record.Keep(`0\.1`)}},
		{"{}", []record.Option{record.Drop("")}},
	} {
		check.Equal(t, selected(t, tree, c.opts...), c.want)
	}
	moved := check.Must(record.Select(tree, record.Remap("^args", "config")))
	check.Same(t, check.Must(nested.Find(moved, "config")), args)
	named := check.Must(record.Select(vector(1), record.Remap("^$", "w")))
	check.Equal(t, decoded[struct{ W []float32 }](t, named).W, []float32{1})
	compact := check.Must(record.Select(dict("net.0.w", vector(1), "net.2.w", vector(2)), record.CompactIndexes()))
	check.Equal(t, slices.Collect(compact.(*nested.Dict).Keys()), []any{"net.0.w", "net.1.w"})
}

func TestMissing(t *testing.T) {
	type model struct {
		Need  int
		Keep  int     `tensor:",optional"`
		Nil   *linear `tensor:",optional"`
		Empty struct{}
	}
	m := model{Need: 1, Keep: 2}
	check.Fails(t, record.Decode(dict(), &m), codec.ErrNotFound, `"need"`, "Need")
	check.OK(t, record.Decode(dict(), &m, record.AllowMissing()))
	check.Equal(t, m, model{Need: 1, Keep: 2})
	check.OK(t, record.Decode(dict("need", 3), &m))
	check.Equal(t, m, model{Need: 3, Keep: 2})
	check.Equal(t, decoded[struct{ P *linear }](t, dict(), record.AllowMissing()).P, nil)
	check.Fails(t, failure[struct{ Opaque struct{ x int } }](dict()), codec.ErrNotFound, "opaque")
}

func TestFallback(t *testing.T) {
	type model struct {
		Embed  weight
		LMHead struct {
			Weight []float32 `tensor:",fallback=embed.weight"`
		}
		Norm struct {
			Scale []float32 `tensor:"weight,fallback=gamma"`
		}
	}
	tree := dict("embed.weight", vector(1), "norm.gamma", vector(2))
	m := decoded[model](t, tree)
	check.Equal(t, [][]float32{m.LMHead.Weight, m.Norm.Scale}, [][]float32{{1}, {2}})
	if head := &m.LMHead.Weight[0]; head == &m.Embed.Weight[0] {
		t.Errorf("got both weights at %p, want a copy", head)
	}
	tree.Set("lm_head.weight", vector(3))
	check.Equal(t, decoded[model](t, tree).LMHead.Weight, []float32{3})
}

func TestUnused(t *testing.T) {
	tree := dict("weight", vector(1), "bias", vector(2), "bn.num_batches_tracked", tensor.Scalar[int64](1), "epoch", 3)
	check.Fails(t, failure[weight](tree), record.ErrUnused, `"bias"`, "AllowUnused")
	check.Equal(t, len(reportOf(t, failure[weight](tree)).Problems), 1)
	for _, lift := range []record.Option{record.AllowUnused(), record.Drop("bias"), record.Keep("weight")} {
		check.OK(t, failure[weight](tree, lift))
	}
}

func TestBadTags(t *testing.T) {
	type a struct {
		X int `tensor:"x,optinal"`
	}
	type b struct {
		X int `tensor:"x,permute=0x0"`
	}
	type c struct {
		X int `tensor:"'x"`
	}
	type d struct {
		X int `tensor:"x,shape=2by3"`
	}
	type e struct {
		x int `tensor:"x"`
	}
	tree := dict("x", e{x: 1}.x)
	check.Fails(t, failure[a](tree), codec.ErrType, "a.X", `"optinal"`)
	check.Fails(t, failure[b](tree), codec.ErrType, "each axis once")
	check.Fails(t, failure[c](tree), codec.ErrType, "quoted")
	check.Fails(t, failure[d](tree), codec.ErrType, "2by3")
	check.Fails(t, failure[e](tree), codec.ErrType, "not exported")
}

func randomTree(r *rand.Rand, depth int, next *int64) any {
	if *next++; depth == 0 || r.IntN(4) == 0 {
		return *next
	}
	d, l := dict(), list()
	keys := []any{"a", "b", "a.b", "b.0", "c.a.b", 0, 1}
	for range 1 + r.IntN(3) {
		child := randomTree(r, depth-1, next)
		d.Set(keys[r.IntN(len(keys))], child)
		l.Items = append(l.Items, child)
	}
	return []any{d, d, l, &nested.Object{State: d}}[r.IntN(4)]
}

// Whatever Select does to the containers, each leaf has the path that the rules give it.
func TestSelectAgreesWithWalk(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	rules := [][2]string{{`^a\.`, ""}, {`\.b`, ""}, {`^`, "a."}, {`a`, "b"}, {`\.`, "_"}, {`0`, "1.0"}, {`^(\w)\.(\w)`, "$2.$1"}, {`x`, ""}}
	for range 5000 {
		tree, rule := dict("a", randomTree(r, 3, new(int64)), "b.a", -1), rules[r.IntN(len(rules))]
		pattern, want, got, clash := regexp.MustCompile(rule[0]), map[string]any{}, map[string]any{}, false
		check.OK(t, nested.Walk(tree, func(path string, leaf any) error {
			if path = pattern.ReplaceAllString(path, rule[1]); !strings.HasSuffix(path, "a.1") {
				clash, want[path] = clash || want[path] != nil, leaf
			}
			return nil
		}))
		result, err := record.Select(tree, record.Remap(rule[0], rule[1]), record.Drop(`a\.1$`))
		if clash {
			continue
		}
		check.OK(t, err)
		check.OK(t, nested.Walk(result, func(path string, leaf any) error {
			got[path] = leaf
			return nil
		}))
		if len(want) > 0 && !maps.Equal(got, want) {
			t.Fatalf("%q makes %v of %v", rule, result, tree)
		}
	}
}
