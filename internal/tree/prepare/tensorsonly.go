package prepare

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// ErrNoTensors is the error of a save that codec.TensorsOnly has left empty.
var ErrNoTensors = fault.Type("codec.TensorsOnly leaves nothing to write: there is no tensor")

// tensorsOnly returns the tensors of tree, under the same paths, in plain dicts.
// A container that holds nothing but tensors stays as it is.
func tensorsOnly(tree any, sc *scope.Scope) (any, error) {
	k := keeper{Walker: walk.Walker{Scope: sc}, open: map[int]*nested.Dict{}}
	k.Visit = k.leaf
	k.Leave = k.container
	err := k.Walk(tree)
	if k.root == nil && err == nil {
		return nil, ErrNoTensors
	}
	return k.root, err
}

// keeper builds the result of tensorsOnly from the leaves upwards.
type keeper struct {
	walk.Walker
	open    map[int]*nested.Dict // by depth, what is kept so far of each container being walked
	root    any
	entries int64 // made so far
}

func (k *keeper) leaf(keys []string, v any, _ bool) error {
	if _, ok := v.(*tensor.Tensor); !ok {
		return nil
	}
	return k.keep(keys, v)
}

func (k *keeper) container(keys []string, v any) error {
	kept := k.open[len(keys)]
	if kept == nil {
		return nil
	}
	delete(k.open, len(keys))
	if _, isObject := v.(*nested.Object); !isObject && hasAllChildren(kept, v) {
		return k.keep(keys, v)
	}
	return k.keep(keys, kept)
}

// hasAllChildren reports whether d has every child of container, unchanged.
func hasAllChildren(d *nested.Dict, container any) bool {
	children, _ := nested.Children(container)
	for key, child := range children {
		if kept, ok := d.Get(key); !ok || walk.IDOf(kept) != walk.IDOf(child) {
			return false
		}
	}
	return true
}

// keep adds v to what is kept of its parent.
func (k *keeper) keep(keys []string, v any) error {
	const bytes = 2 * budget.Entry // doubled, since the entry may need a new dict too
	depth := len(keys) - 1
	if depth < 0 {
		k.root = v
		return nil
	}
	if k.open[depth] == nil {
		k.open[depth] = new(nested.Dict)
	}
	if _, taken := k.open[depth].Get(keys[depth]); taken {
		return walk.Ambiguous(keys, keys)
	}
	k.open[depth].Set(keys[depth], v)
	k.entries++
	return cmp.Or(k.Scope.Limits.CheckCopies(bytes*k.entries, bytes*k.Stored.Values), k.Scope.Reserve(bytes))
}
