package prepare

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Leaf is a value under its dotted name.
type Leaf struct {
	Path  string
	Value any
}

// Flatten returns the leaves of a prepared tree, for a format with no nesting.
// An empty dict or list has none. It refuses a cycle, two leaves with one path,
// and tied tensors whose copies are out of proportion.
func Flatten(tree any, sc *scope.Scope) ([]Leaf, error) {
	return FlattenUntil(tree, func(any) bool { return false }, sc)
}

// FlattenUntil is Flatten for a format that can hold some containers as one
// value: those for which whole is true.
func FlattenUntil(tree any, whole func(container any) bool, sc *scope.Scope) ([]Leaf, error) {
	if err := Finite(tree, sc, leafCost); err != nil {
		return nil, err
	}
	var leaves []Leaf
	taken := map[string]bool{}
	err := walk.KeysUntil(tree, whole, false, sc, leafCost, func(keys []string, leaf any, _ bool) error {
		if hasNoKey(leaf, whole) {
			return nil
		}
		path := strings.Join(keys, ".")
		if taken[path] {
			return ambiguous(tree, keys, whole, sc)
		}
		taken[path] = true
		leaves = append(leaves, Leaf{path, leaf})
		return nil
	})
	return leaves, err
}

// hasNoKey reports whether a leaf is an empty container or, as in a state dict, a layer without weights.
func hasNoKey(leaf any, whole func(any) bool) bool {
	if o, ok := leaf.(*nested.Object); ok {
		return o.IsModule()
	}
	_, container := nested.Children(leaf)
	return container && !whole(leaf)
}

// leafCost is for a leaf in Flatten, and in the header or the directory that an encoder makes of it.
var leafCost = walk.Cost{Value: 512, PathByte: 3}

// ambiguous returns the error for keys, whose path an earlier leaf of tree has.
func ambiguous(tree any, keys []string, whole func(any) bool, sc *scope.Scope) error {
	path := strings.Join(keys, ".")
	return walk.KeysUntil(tree, whole, false, sc, walk.Cost{}, func(earlier []string, leaf any, _ bool) error {
		if hasNoKey(leaf, whole) || strings.Join(earlier, ".") != path {
			return nil
		}
		return walk.Ambiguous(earlier, keys)
	})
}

func isObject(v any) bool {
	_, ok := v.(*nested.Object)
	return ok
}

// Finite checks that a tree can be written by a format that has no references,
// and so spells out each shared value in full. The cost is checked early, but not reserved.
func Finite(tree any, sc *scope.Scope, cost walk.Cost) error {
	size, err := walk.Measure(tree, nested.Children, sc)
	if err == nil {
		err = size.Check(cost, sc)
	}
	if err != nil {
		return err
	}
	if size.Cyclic {
		return fault.Type("the tree contains itself, which this format cannot hold; save it as a pickle, or use codec.TensorsOnly")
	}
	var arrays []*array.Array
	var repeated int64 // bytes
	seen := map[*tensor.Tensor]bool{}
	err = walk.Keys(tree, false, sc, walk.Cost{}, func(_ []string, leaf any, _ bool) error {
		switch t, ok := leaf.(*tensor.Tensor); {
		case !ok || (*array.Array)(t).Resolve().Sparse() != nil || (*array.Array)(t).Resolve().Storage() == nil:
		case seen[t]:
			repeated = saturate.Add(repeated, (*array.Array)(t).Resolve().Size())
		default:
			seen[t] = true
			arrays = append(arrays, (*array.Array)(t).Resolve())
		}
		return nil
	})
	if err == nil {
		_, err = array.CheckTotal(&sc.Limits, repeated, arrays)
	}
	return err
}

// Dense returns t's array if it is plain elements, and otherwise says what the
// named format lacks and what to do.
func Dense(t *tensor.Tensor, format string) (*array.Array, error) {
	a := (*array.Array)(t).Resolve()
	switch {
	case a.Sparse() != nil:
		return nil, fault.Type("%s cannot hold a sparse tensor; save its parts, or its dense form with codec.Densify", format)
	case a.Quantization() != nil:
		return nil, fault.Type("%s cannot hold a quantized tensor; save its parts, or its values with codec.Densify", format)
	case a.DType().IsBlock():
		return nil, fault.Type("%s cannot hold blocks of %s; save their values with codec.Densify", format, a.DType())
	}
	return a, a.CheckExpansion()
}

// Entries returns the entries of an object as a dict. A format that has no objects
// writes that for one from which keys were selected.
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

func hasEntries(o *nested.Object) bool {
	children, _ := nested.Children(o)
	for range children {
		return true
	}
	return false
}
