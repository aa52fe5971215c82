package walk_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/test/check"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func dict(pairs ...any) *nested.Dict {
	d := new(nested.Dict)
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

// doubled returns a tree of 2^levels leaves, which stores one list for each level.
func doubled(levels int) (tree any) {
	for range levels {
		tree = nested.NewList(tree, tree)
	}
	return tree
}

// paths returns the path of each leaf, with a "+" after those that only WalkAll visits.
func paths(t *testing.T, tree any, all bool) (found []string) {
	t.Helper()
	check.OK(t, walk.Leaves(tree, all, scope.Default, func(path string, _ any, extra bool) error {
		if extra {
			path += "+"
		}
		found = append(found, path)
		return nil
	}))
	return found
}

func ignore([]string, any, bool) error { return nil }

func TestSharedContainersRepeatAndCyclesDoNot(t *testing.T) {
	shared := nested.NewList("x")
	tree := dict("b", shared, 1, shared, "empty", dict())
	tree.Set("self", tree)
	check.Equal(t, paths(t, tree, false), []string{"b.0", "1.0", "empty"})

	errCycle := errors.New("cycle")
	w := walk.Walker{Scope: scope.Default, Visit: ignore, Cycle: errCycle}
	check.Fails(t, w.Walk(tree), errCycle)
}

func TestLeaveFollowsTheMembers(t *testing.T) {
	var events []string
	w := walk.Walker{Scope: scope.Default}
	w.Whole = func(v any) bool {
		_, isTuple := v.(nested.Tuple)
		return isTuple
	}
	w.Visit = func(keys []string, _ any, _ bool) error {
		events = append(events, "visit "+strings.Join(keys, "."))
		return nil
	}
	w.Leave = func(keys []string, _ any) error {
		events = append(events, "leave "+strings.Join(keys, "."))
		return nil
	}
	check.OK(t, w.Walk(dict("a", nested.NewList(nil), "whole", nested.Tuple{nil, nil})))
	check.Equal(t, events, []string{"visit a.0", "leave a", "visit whole", "leave "})
}

func TestExtrasAreListedOnce(t *testing.T) {
	weight := tensor.Scalar(float32(1))
	module := &nested.Object{Class: nested.Global{Module: "torch.nn", Name: "LSTM"}, State: dict(
		"_parameters", dict("weight", weight),
		"_modules", dict(),
		"_flat_weights", nested.NewList(weight),
		"size", int64(3),
	)}
	check.Equal(t, paths(t, module, false), []string{"weight"})
	check.Equal(t, paths(t, module, true), []string{"weight", "size+"})

	object := &nested.Object{Args: nested.Tuple{"name", weight}, State: dict("a", nil)}
	check.Equal(t, paths(t, object, false), []string{"a", "@args.1"})
	check.Equal(t, paths(t, object, true), []string{"a", "@args.0+", "@args.1"})
}

func TestMeasureCountsStoredAndExpanded(t *testing.T) {
	shared := nested.NewList("abc", []byte{1, 2})
	size := check.Must(walk.Measure(dict("k", shared, "l", shared), nested.Children, scope.Default))
	check.Equal(t, size.Stored, walk.Amount{Values: 5, Paths: 8, Text: 3, Data: 2})
	check.Equal(t, size.Expanded, walk.Amount{Values: 7, Paths: 20, Text: 6, Data: 4})
}

func TestLimitsApplyBeforeTheFirstVisit(t *testing.T) {
	shallow, small := scope.Default.Fresh(), scope.Default.Fresh()
	shallow.Limits.Depth = 3
	small.Limits.Memory = 10_000
	for limit, c := range map[string]struct {
		tree any
		sc   *scope.Scope
	}{
		"Depth":        {doubled(4), shallow},
		"Memory":       {doubled(6), small},
		"SharedValues": {doubled(60), scope.Default.Fresh()},
	} {
		w := walk.Walker{Scope: c.sc, Cost: walk.Cost{Value: 100}}
		w.Visit = func([]string, any, bool) error { return errors.New("a leaf was visited") }
		check.Fails(t, w.Walk(c.tree), fault.ErrLimit, "codec.Limits."+limit)
	}
}

func TestCancelStopsAWalk(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := walk.Walker{Scope: scope.Default.Fresh()}
	w.Scope.SetContext(ctx)
	w.Visit = func([]string, any, bool) error {
		cancel()
		return nil
	}
	check.Fails(t, w.Walk(doubled(12)), context.Canceled)
}

func TestOnceIgnoresSharingAndDepth(t *testing.T) {
	const levels = 200_000
	visits := 0
	walk.Once(doubled(levels), func(any) { visits++ })
	check.Equal(t, visits, levels)
}

func TestReachableFindsTensorsWithNoPath(t *testing.T) {
	key, argument := tensor.Scalar(int8(1)), tensor.Scalar(int8(2))
	tree := dict(key, &nested.Object{Args: nested.Tuple{argument, argument}})
	metadata.Set(tree, "shards", metadata.Lazy(func() *nested.Dict { return nil }))
	arrays, opaque := walk.Reachable([]any{tree})
	if len(arrays) != 2 || opaque {
		t.Fatalf("got %d arrays and opaque = %v, want 2 and false", len(arrays), opaque)
	}
	check.Same(t, (*tensor.Tensor)(arrays[0]), key)
	check.Same(t, (*tensor.Tensor)(arrays[1]), argument)
	if _, opaque := walk.Reachable([]any{struct{}{}}); !opaque {
		t.Error("got opaque = false for a struct, want true")
	}
}

func TestFailureKeepsTheFirstErrorAndItsPath(t *testing.T) {
	var f walk.Failure
	f.FailedAt("before")
	check.OK(t, f.Err())
	f.Fail(errors.New("first"))
	f.Fail(errors.New("second"))
	f.FailedAtIndex(2)
	f.FailedAt("layers")
	check.Equal(t, f.Err().Error(), `"layers.2": first`)
}
