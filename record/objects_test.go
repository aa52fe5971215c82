package record_test

import (
	"testing"
	"time"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
)

func TestDates(t *testing.T) {
	path := written(t, "dates.yaml", "day: 2020-01-02\nnaive: 2020-01-02 03:04:05.5\nzoned: 2020-01-02T03:04:05+01:00\n")
	times := loaded[struct {
		Day   time.Time
		Naive *time.Time
		Zoned struct{ time.Time }
	}](t, path)
	check.Equal(t, times.Day.Format(time.RFC3339Nano), "2020-01-02T00:00:00Z")
	check.Equal(t, times.Naive.Format(time.RFC3339Nano), "2020-01-02T03:04:05.5Z")
	check.Equal(t, times.Zoned.Format(time.RFC3339Nano), "2020-01-02T03:04:05+01:00")
	check.Equal(t, loaded[map[string]string](t, path), map[string]string{
		"day": "2020-01-02", "naive": "2020-01-02T03:04:05.500000", "zoned": "2020-01-02T03:04:05+01:00",
	})
	check.Fails(t, record.Load(path, new(struct{ Day int })), codec.ErrType, "datetime.date")
}

func TestNothingPassesForEmpty(t *testing.T) {
	class := nested.Global{Module: "builtins", Name: "range"}
	for _, o := range []*nested.Object{
		{Class: class, Args: nested.Tuple{int64(3)}},
		{Class: class, State: nested.Tuple{int64(3)}},
		{Class: class, Construction: nested.Named},
	} {
		check.Fails(t, failure[struct{ V []int }](dict("v", o)), codec.ErrType, "range")
		check.Fails(t, failure[struct{ V map[string]int }](dict("v", o)), codec.ErrType, "range")
		check.Fails(t, failure[struct{ V weight }](dict("v", o), record.AllowMissing()), codec.ErrType, "range")
		check.Same(t, decoded[struct{ V any }](t, dict("v", o)).V, o)
	}
	check.OK(t, failure[map[string]int](&nested.Object{Class: class, Construction: nested.Allocated, State: dict()}))
	for _, v := range []any{dict(), dict("year", int64(2020)), list(int64(2020))} {
		check.Fails(t, failure[struct{ V time.Time }](dict("v", v)), codec.ErrType, "time.Time")
	}
}

func TestCompactSkipsScriptedActivations(t *testing.T) {
	module := func(attributes ...any) *nested.Object {
		return &nested.Object{Class: nested.Global{Module: "__torch__.torch.nn", Name: "Module"}, State: dict(append(attributes, "training", true)...)}
	}
	tree := module("0", module("weight", vector(1)), "1", module(), "2", module("weight", vector(2)), "3", module())
	check.Equal(t, decoded[[]weight](t, tree, record.CompactIndexes()), []weight{{[]float32{1}}, {[]float32{2}}})
}

func TestSharedContainersOverlap(t *testing.T) {
	tree := dict("a.0.weight", vector(1), "b.0.weight", vector(2))
	layers, byIndex := make([]weight, 2), map[int]weight{}
	type embeds struct{ *weight }
	shared := [1]embeds{{new(weight)}}
	for _, dst := range []any{
		&struct{ A, B []weight }{layers[:1], layers[:1]},
		&struct{ A, B map[int]weight }{byIndex, byIndex},
		&struct{ A, B [1]embeds }{shared, shared},
	} {
		check.Fails(t, record.Decode(tree, dst), codec.ErrShape, "overlaps A")
	}
	check.OK(t, record.Decode(tree, &struct{ A, B []weight }{layers[:1], layers[1:]}))
	check.Equal(t, layers, []weight{{[]float32{1}}, {[]float32{2}}})
}

func TestSavedNamesKeepDimensions(t *testing.T) {
	tree := check.Must(record.Encode(struct{ Conv2D, Conv1DBias, Layer1Dense int }{}))
	check.Equal(t, nested.Repr(tree), "{'conv2d': 0, 'conv1d_bias': 0, 'layer1_dense': 0}")
}

func TestStructThatNothingFills(t *testing.T) {
	type matrix struct{ _ []float64 }
	for _, v := range []any{list(list(1.0)), dict("rows", int64(1))} {
		check.Fails(t, failure[struct{ V matrix }](dict("v", v)), codec.ErrType, "matrix")
	}
	check.Fails(t, failure[struct{ V weight }](dict("v", list(1.0)), record.AllowMissing()), codec.ErrType, "a list")
}

type wholeTree struct{ tree any }

func (w *wholeTree) UnmarshalTree(tree any) error {
	w.tree = tree
	return nil
}

type transposed[T any] struct {
	V T `tensor:",transpose"`
}

func TestLayoutIsNeverIgnored(t *testing.T) {
	const advice = "the tensor's own field"
	tree := dict("v", dict("weight", ramp(2, 2)))
	check.Fails(t, failure[transposed[weight]](tree), codec.ErrType, advice)
	check.Fails(t, failure[transposed[any]](tree), codec.ErrType, advice)
	check.Fails(t, failure[transposed[wholeTree]](tree), codec.ErrType, advice)
	check.Fails(t, failure[struct {
		weight `tensor:",transpose"`
	}](dict("weight", ramp(2, 2))), codec.ErrType, "flattened")
	for _, src := range []any{transposed[weight]{}, transposed[any]{tree}} {
		_, err := record.Encode(src)
		check.Fails(t, err, codec.ErrType, advice)
	}
}

func TestVariantsInAMapKeepDottedNames(t *testing.T) {
	type module any
	type scale struct{ Scale []float32 }
	tree := dict("a.b.weight", vector(1), "a.c.scale", vector(2))
	check.Equal(t, decoded[map[string]module](t, tree, record.Variants[module](weight{}, scale{})),
		map[string]module{"a.b": weight{[]float32{1}}, "a.c": scale{[]float32{2}}})
}
