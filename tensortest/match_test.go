package tensortest_test

import (
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
	"github.com/tensorio/tensorio/tensortest"
)

func side(v any) tensortest.Side { return tensortest.Side{Values: []any{v}} }

func TestPlainValues(t *testing.T) {
	path := &nested.Object{Class: nested.Global{Module: "pathlib", Name: "PosixPath"}, Args: nested.Tuple{"a", "b"}}
	for _, c := range []struct {
		got, want any
		status    tensortest.Status
	}{
		{1e-8, 1e-12, tensortest.Different},
		{0.5 + 1e-9, 0.5, tensortest.Close},
		{int64(1), 1.0, tensortest.Equal},
		{true, int64(1), tensortest.Different},
		{math.NaN(), math.NaN(), tensortest.Different},
		{"a/b", path, tensortest.Equal},
		{"a", path, tensortest.Different},
		{nested.NewList(), nested.Tuple{}, tensortest.Equal},
		{nested.NewList(), new(nested.Dict), tensortest.Different},
		{nested.NewList(), check.Must(tensor.New([]float32{}, 0, 3)), tensortest.Equal},
		{nested.NewList(), check.Must(tensor.New([]float32{}, 3, 0)), tensortest.Different},
		{nil, vector(1), tensortest.Different},
	} {
		pairs := check.Must(tensortest.Match(side(c.got), side(c.want)))
		check.Equal(t, len(pairs), 1)
		if got := pairs[0].Compare()[0].Status; got != c.status {
			t.Errorf("%s against %s: got status %d, want %d", nested.Repr(c.got), nested.Repr(c.want), got, c.status)
		}
	}
}

func TestAPairMadeByHand(t *testing.T) {
	found := tensortest.Pair{Got: vector(1), Want: vector(2)}.Compare()
	check.Equal(t, found[0].Status, tensortest.Different)
}

func TestTwoNumbersFailInOneLine(t *testing.T) {
	got, want := jsonFile(t, `{"eps": 1e-8}`), jsonFile(t, `{"eps": 1e-12}`)
	err := failure(t, func(t tensortest.TB) { tensortest.AssertFiles(t, got, want) })
	check.Equal(t, err.Error(), want+`: "eps": got the float 1e-08, want the float 1e-12, with rtol 0 and atol 0`)
}

func TestMatchMakesNoPathAtEachLevel(t *testing.T) {
	const depth, keyBytes = 200, 5000
	tree := any(int64(1))
	for range depth {
		tree = nested.NewDict(nested.Entry{Key: strings.Repeat("k", keyBytes), Value: tree})
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	pairs := check.Must(tensortest.Match(side(tree), side(tree)))
	runtime.ReadMemStats(&after)
	check.Equal(t, len(pairs), 1)
	if got, most := after.TotalAlloc-before.TotalAlloc, uint64(20*depth*keyBytes); got > most {
		t.Errorf("allocated %d bytes, want at most %d", got, most)
	}
}

// The assertions on one tensor follow the rules of trees, and so of the command diff.
func TestOneTensorIsComparedAsInATree(t *testing.T) {
	dtype := check.Must(tensor.RecordOf(4, []tensor.Field{{Name: "x", DType: tensor.Float32}}))
	records := func(x float32) *tensor.Tensor {
		return check.Must(tensor.FromBytes(dtype, check.Must(tensor.Bytes(vector(x))), 1))
	}
	tensortest.AssertClose(t, records(1), records(1.000001))
	tensortest.AssertTree(t, records(1), records(1.000001))
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertClose(t, records(1), records(2)) }), nil, `"x": 1 of 1`, "got 1, want 2")

	path := jsonFile(t, `{"ids": ["a", "bc"], "none": [], "name": "a"}`)
	tensortest.AssertFile(t, texts("a", "bc"), path, "ids")
	tensortest.AssertFile(t, tensortest.New(t, []float32{}, 0, 3), path, "none")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector(1), path, "name") }), nil, `"name"`, `want the string "a"`)
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertFile(t, vector(1), path, "absent") }), nil, path, "not found")
	check.Fails(t, failure(t, func(t tensortest.TB) { tensortest.AssertClose(t, vector(1), nil) }), nil, "nil")
}

func TestTheClassOfAnObjectCounts(t *testing.T) {
	object := func(module, class string) *nested.Object {
		state := nested.NewDict(nested.Entry{Key: "a", Value: int64(1)})
		return &nested.Object{Class: nested.Global{Module: module, Name: class}, Construction: nested.Allocated, State: state}
	}
	namespace, simple := object("argparse", "Namespace"), object("types", "SimpleNamespace")
	tensortest.AssertTree(t, namespace, object("argparse", "Namespace"))
	err := failure(t, func(t tensortest.TB) { tensortest.AssertTree(t, namespace, simple) })
	check.Fails(t, err, nil, "got an instance of argparse.Namespace, want an instance of types.SimpleNamespace")
}

func TestStringsOfNoWidth(t *testing.T) {
	empty := check.Must(tensor.FromBytes("U0", nil, 2))
	tensortest.AssertClose(t, empty, empty)
	tensortest.AssertClose(t, empty, texts("", ""), tensortest.IgnoreDType())
	check.Contains(t, check.Must(tensortest.Compare(empty, texts("", "a"), tensortest.IgnoreDType())).String(), "at [1]: got '', want 'a'")
	check.Contains(t, check.Must(tensortest.Compare(texts("a", ""), empty, tensortest.IgnoreDType())).String(), "at [0]: got 'a', want ''")
}
