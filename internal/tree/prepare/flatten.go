package prepare

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/bridge"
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
// A root that is an empty container has none. It refuses a cycle, two leaves
// with one path, and tied tensors whose copies are out of proportion.
func Flatten(tree any, limits *limit.Limits) ([]Leaf, error) {
	if err := Finite(tree, limits); err != nil {
		return nil, err
	}
	var leaves []Leaf
	keysOf := map[string][]string{}
	err := walk.Keys(tree, false, limits, func(keys []string, leaf any, _ bool) error {
		if _, container := nested.Children(leaf); container && len(keys) == 0 && !isObject(leaf) {
			return nil
		}
		if o, ok := leaf.(*nested.Object); ok && o.IsModule() { // as in a state dict, a layer without weights has no key
			return nil
		}
		path := strings.Join(keys, ".")
		if other, taken := keysOf[path]; taken {
			return walk.Ambiguous(other, keys)
		}
		keysOf[path] = slices.Clone(keys)
		leaves = append(leaves, Leaf{path, leaf})
		return nil
	})
	return leaves, err
}

func isObject(v any) bool {
	_, ok := v.(*nested.Object)
	return ok
}

// Finite checks that a tree can be written by a format that has no references,
// and so spells out each shared value in full.
func Finite(tree any, limits *limit.Limits) error {
	cyclic, err := walk.Measure(tree, nested.Children, limits)
	if err != nil {
		return err
	}
	if cyclic {
		return fault.Type("the tree contains itself, which this format cannot hold; save it as a pickle, or use codec.TensorsOnly")
	}
	var arrays []*array.Array
	err = walk.Keys(tree, false, limits, func(_ []string, leaf any, _ bool) error {
		if t, ok := leaf.(*tensor.Tensor); ok && bridge.Array(t).Sparse() == nil {
			arrays = append(arrays, bridge.Array(t))
		}
		return nil
	})
	if err == nil {
		_, err = array.CheckTotal(limits, 0, arrays)
	}
	return err
}

// Dense returns t's array if it is plain elements, and otherwise says what the
// named format lacks and what to do.
func Dense(t *tensor.Tensor, format string) (*array.Array, error) {
	a := bridge.Array(t)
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

// tensorsOnly returns the tensors of tree, under the same paths, in plain dicts.
func tensorsOnly(tree any, limits *limit.Limits) (any, error) {
	if _, ok := tree.(*tensor.Tensor); ok {
		return tree, nil
	}
	view := walk.NewView(tree)
	if _, err := walk.Measure(tree, view.Children(walk.Walked), limits); err != nil {
		return nil, err
	}
	kept, _, err := keepTensors(tree, view.Children(walk.Walked), map[walk.ID]bool{})
	if kept == nil {
		kept = new(nested.Dict)
	}
	return kept, err
}

// keepTensors returns nil if v has no tensor, and v itself if it has nothing else.
func keepTensors(v any, childrenOf walk.Children, ancestors map[walk.ID]bool) (kept any, whole bool, err error) {
	children, container := childrenOf(v)
	if t, ok := v.(*tensor.Tensor); ok {
		return t, true, nil
	}
	id := walk.IDOf(v)
	if !container || ancestors[id] {
		return nil, false, nil
	}
	ancestors[id] = true
	defer delete(ancestors, id)
	d := new(nested.Dict)
	whole = !isObject(v)
	for key, child := range children {
		child, childWhole, err := keepTensors(child, childrenOf, ancestors)
		if err != nil {
			return nil, false, err
		}
		whole = whole && childWhole
		if child == nil {
			continue
		}
		if _, taken := d.Get(key); taken {
			return nil, false, walk.Ambiguous([]string{key}, []string{key})
		}
		d.Set(key, child)
	}
	switch {
	case d.Len() == 0:
		return nil, false, nil
	case whole:
		return v, true, nil
	}
	return d, false, nil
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
