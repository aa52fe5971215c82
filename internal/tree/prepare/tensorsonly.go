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
func tensorsOnly(tree any, sc *scope.Scope) (any, error) {
	if _, ok := tree.(*tensor.Tensor); ok {
		return tree, nil
	}
	view := walk.NewView(tree)
	size, err := walk.Measure(tree, view.Children(walk.Walked), sc)
	if err != nil {
		return nil, err
	}
	k := keeper{children: view.Children(walk.Walked), scope: sc, size: size, ancestors: map[walk.ID]bool{}}
	kept, _, err := k.keep(tree)
	if kept == nil && err == nil {
		return nil, ErrNoTensors
	}
	return kept, err
}

// keeper picks the tensors out of a tree.
type keeper struct {
	children  walk.Children
	scope     *scope.Scope
	size      walk.Size
	ancestors map[walk.ID]bool
	steps     int64
	entries   int64 // made so far
}

// countEntry charges for an entry of a new dict. The cost is doubled, in case the dict has no other entry.
func (k *keeper) countEntry() error {
	const bytes = 2 * budget.Entry
	k.entries++
	return cmp.Or(k.scope.Limits.CheckCopies(bytes*k.entries, bytes*k.size.Stored.Values), k.scope.Reserve(bytes))
}

// keep returns the tensors of v, or nil if it has none. Whole reports that v has only tensors, and so is kept as it is.
func (k *keeper) keep(v any) (kept any, whole bool, err error) {
	k.steps++
	if err := k.scope.Poll(k.steps); err != nil {
		return nil, false, err
	}
	children, container := k.children(v)
	if t, ok := v.(*tensor.Tensor); ok {
		return t, true, nil
	}
	id := walk.IDOf(v)
	if !container || k.ancestors[id] {
		return nil, false, nil
	}
	k.ancestors[id] = true
	defer delete(k.ancestors, id)
	d := new(nested.Dict)
	_, isObject := v.(*nested.Object)
	whole = !isObject
	for key, child := range children {
		child, childWhole, err := k.keep(child)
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
		if err := k.countEntry(); err != nil {
			return nil, false, err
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
