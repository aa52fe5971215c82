package record_test

import (
	"io"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

type (
	loop    *loop
	nest    []nest
	grove   map[string]grove
	Chain   struct{ *Chain }
	linked  struct{ Next *linked }
	falling struct {
		A *falling `tensor:"x,fallback=a"`
		B *falling `tensor:"y,fallback=a"`
	}
)

// destinations are of every awkward kind.
func destinations() []any {
	cycle := new(linked)
	cycle.Next = cycle
	var self any
	self = &self
	return []any{
		new(loop), new(nest), new(grove), new(Chain), new(linked), new(falling), cycle, &self, new(any), new(network),
		new(struct{ *quiet }), new(func()), new(uintptr), new([][]float32), new([][0]int), new([]struct{}), new([]string), new(*tensor.Tensor),
		new(map[int]any), new(map[any]int), new(map[string]*tensor.Tensor), new(map[string][]linear), new(nested.Dict), new([]*norm),
	}
}

func TestNothingPanics(t *testing.T) {
	cycle := dict("b", 1)
	cycle.Set("next", cycle)
	ring := list(1)
	ring.Items[0] = ring
	trees := []any{
		nil, 1, "a", ramp(2, 2), cycle, ring, list(ring, ring), dict("a", dict("a", 1)), dict("next.next.next", nil), []byte{1}, list(nil),
		(*tensor.Tensor)(nil), new(tensor.Tensor), (*nested.Dict)(nil), (*codec.File)(nil), new(nested.Set), new(nested.Object), struct{}{},
		dict("0", dict(), "0.0", list(int64(1)), 0, vector(1)), list(list(), list(list())), map[string]any{"b": func() {}},
	}
	for _, tree := range trees {
		for _, opts := range [][]record.Option{nil, {record.Remap("^", "0."), record.CompactIndexes(), record.AllowMissing(), record.Debug(io.Discard), nil}} {
			for _, dst := range destinations() {
				if err := record.Decode(tree, dst, opts...); err != nil && err.Error() == "" {
					t.Errorf("%T has an empty error", dst)
				}
				_, _ = record.Encode(dst, opts...)
			}
		}
	}
	for _, dst := range []any{nil, linear{}, (*linear)(nil), map[string]any{}} {
		check.Fails(t, record.Decode(dict(), dst), codec.ErrType, "destination")
	}
}

func TestHugeIndex(t *testing.T) {
	for _, index := range []string{"999999999", strings.Repeat("9", 1000)} {
		tree := dict("0.weight", ramp(1), index+".weight", ramp(1))
		check.Fails(t, failure[[]weight](tree, record.AllowMissing()), codec.ErrShape, "CompactIndexes")
		check.Equal(t, len(decoded[[]weight](t, tree, record.CompactIndexes())), 2)
	}
}

func TestExplosions(t *testing.T) {
	doubled := func(times int) (tree any) {
		for tree = ramp(1); times > 0; times-- {
			tree = list(tree, tree)
		}
		return tree
	}
	small := record.With(codec.WithLimits(codec.Limits{SharedValues: 1 << 16}))
	check.Fails(t, failure[nest](doubled(100)), codec.ErrLimit, "SharedValues")
	check.Fails(t, failure[nest](doubled(14), small), codec.ErrLimit, "SharedValues")
	check.Equal(t, decoded[int](t, dict("bomb", doubled(100), "n", 1), record.TopLevelKey("n")), 1)
	check.Fails(t, failure[grove](dict(strings.Repeat(".", 1<<20), 1)), codec.ErrLimit, "Depth")

	type forked struct {
		A, B *forked `tensor:"x,optional"`
	}
	check.Fails(t, failure[forked](dict(strings.Repeat("x.", 100), 1), small), codec.ErrLimit, "forked")

	rows := check.Must(tensor.New([]float32{}, 1<<30, 0))
	check.Fails(t, failure[[][]float32](rows), codec.ErrLimit)
	check.Fails(t, failure[[][]string](check.Must(tensor.FromStrings(nil, 1<<30, 0))), codec.ErrLimit)
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"body.0.weight": [[1, 2]], "a": {"a": [null, "x"]}, "next": {"0": []}}`, `^(\w)`, "$1.0")
	f.Fuzz(func(t *testing.T, text, pattern, replacement string) {
		tree, err := registry.LoadBytes([]byte(text), codec.Format("json"))
		if err != nil {
			return
		}
		for _, opts := range [][]record.Option{{record.AllowMissing()}, {record.Remap(pattern, replacement), record.CompactIndexes()}, {record.TopLevelKey(pattern)}} {
			_, _ = record.Select(tree, opts...)
			for _, dst := range destinations() {
				if err := record.Decode(tree, dst, opts...); err != nil && err.Error() == "" {
					t.Errorf("%T has an empty error", dst)
				}
			}
		}
	})
}
