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
