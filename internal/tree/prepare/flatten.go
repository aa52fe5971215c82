package prepare

import (
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Leaf is a value under its dotted name.
type Leaf = stored.Leaf

// Flatten returns the leaves of a prepared tree, for a format with no nesting. Empty dicts and
// lists are left out. It refuses cycles, copies that exceed the limits, and two leaves with the same path.
func Flatten(tree any, sc *scope.Scope) ([]Leaf, error) {
	return FlattenUntil(tree, func(any) bool { return false }, sc)
}

// FlattenUntil is Flatten, but a container for which whole is true is one leaf.
func FlattenUntil(tree any, whole func(container any) bool, sc *scope.Scope) ([]Leaf, error) {
	var leaves []Leaf
	taken := map[string]bool{}
	w := walk.Walker{Scope: sc, Whole: whole, Cost: walk.Cost{Value: budget.SavedLeaf, PathByte: budget.SavedPathByte}}
	err := eachCopy(tree, w, func(keys []string, leaf any) error {
		if hasNoKey(leaf, whole) {
			return nil
		}
		path := strings.Join(keys, ".")
		if taken[path] {
			return ambiguous(tree, keys, whole, sc)
		}
		taken[path] = true
		leaves = append(leaves, Leaf{Path: path, Value: leaf})
		return nil
	})
	return leaves, err
}

// hasNoKey reports whether a leaf is left out: an empty container or, as in a state dict, a module without weights.
func hasNoKey(leaf any, whole func(any) bool) bool {
	if o, ok := leaf.(*nested.Object); ok {
		return o.IsModule()
	}
	_, container := nested.Children(leaf)
	return container && !whole(leaf)
}

// ambiguous returns the error for a leaf whose keys join to the path of an earlier leaf.
func ambiguous(tree any, keys []string, whole func(any) bool, sc *scope.Scope) error {
	path := strings.Join(keys, ".")
	w := walk.Walker{Scope: sc, Whole: whole, Visit: func(earlier []string, leaf any, _ bool) error {
		if hasNoKey(leaf, whole) || strings.Join(earlier, ".") != path {
			return nil
		}
		return walk.Ambiguous(earlier, keys)
	}}
	return w.Walk(tree)
}

// Finite checks a tree for a format that has no references, and so writes a shared value
// once for each path. It refuses cycles, and copies that exceed the limits. The function
// children yields what the format writes of a container. Finite also reserves the cost.
func Finite(tree any, children walk.Children, cost walk.Cost, sc *scope.Scope) (walk.Size, error) {
	size, err := walk.Measure(tree, children, sc)
	if size.Cyclic {
		return size, errCycle
	}
	if err := cmp.Or(err, size.Reserve(cost, sc)); err != nil {
		return size, err
	}
	return size, eachCopy(tree, walk.Walker{Scope: sc}, func([]string, any) error { return nil })
}

var errCycle = fault.Type("the tree contains itself, which this format cannot hold; save it as a pickle, or use %w", fault.Cure("codec.TensorsOnly"))

// eachCopy visits each leaf with w, for a format that writes a shared tensor once for each path.
// It refuses a cycle, and copies that exceed the limits.
func eachCopy(tree any, w walk.Walker, visit func(keys []string, leaf any) error) error {
	var arrays []*array.Array
	var repeatedBytes int64
	seen := map[*tensor.Tensor]bool{}
	w.Cycle = errCycle
	w.Visit = func(keys []string, leaf any, _ bool) error {
		if t, ok := leaf.(*tensor.Tensor); ok {
			switch a := (*array.Array)(t).Resolve(); {
			case a.Sparse() != nil || a.Storage() == nil:
			case seen[t]:
				repeatedBytes = saturate.Add(repeatedBytes, a.Size())
			default:
				seen[t] = true
				arrays = append(arrays, a)
			}
		}
		return visit(keys, leaf)
	}
	if err := w.Walk(tree); err != nil {
		return err
	}
	_, err := array.CheckTotal(&w.Scope.Limits, repeatedBytes, arrays)
	return err
}

// Dense returns t's array, or an error if t is sparse or quantized, which the named format cannot hold.
func Dense(t *tensor.Tensor, format string) (*array.Array, error) {
	a := (*array.Array)(t).Resolve()
	switch {
	case a.Sparse() != nil:
		return nil, fault.Type("%s cannot hold a sparse tensor; save its parts, or its dense form with %w", format, fault.Cure("codec.Densify"))
	case a.Quantization() != nil:
		return nil, fault.Type("%s cannot hold a quantized tensor; save its parts, or its values with %w", format, fault.Cure("codec.Densify"))
	case a.DType().IsBlock():
		return nil, fault.Type("%s cannot hold blocks of %s; save their values with %w", format, a.DType(), fault.Cure("codec.Densify"))
	}
	return a, a.CheckExpansion()
}

// Entries returns the entries of an object as a dict, without modules that have none. A format
// with no objects writes this for an object that record.Keep or record.Drop has edited.
func Entries(o *nested.Object) *nested.Dict {
	d := new(nested.Dict)
	children, _ := nested.Children(o)
	for key, child := range children {
		if inner, ok := child.(*nested.Object); !ok || inner == nil || !inner.IsModule() || hasEntries(inner) {
			d.Set(key, child)
		}
	}
	return d
}

// columnsOf returns a pickled frame without pandas' own state, but with any attrs that its user set.
func columnsOf(frame *nested.Object) *nested.Dict {
	columns := metadata.Copy(frame.Extras)
	columns.Origin = &nested.Object{Class: walk.Frame, Construction: nested.Named}
	state, _ := frame.State.(*nested.Dict)
	v, _ := state.Get("attrs")
	if attrs, _ := v.(*nested.Dict); attrs.Len() > 0 {
		columns.Set("@attrs", attrs)
	}
	return columns
}

func hasEntries(o *nested.Object) bool {
	children, _ := nested.Children(o)
	for range children {
		return true
	}
	return false
}
