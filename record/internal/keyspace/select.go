package keyspace

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Select applies the rules to tree. The space is nil if none had to be built,
// and the result is nil if the space has Failures.
func Select(tree any, rules *Rules, sc *scope.Scope) (any, *Space, error) {
	if !rules.rewrites() && !rules.Compact {
		if parts, _ := partsUnder(tree, rules.TopLevelKey); len(parts) == 1 && parts[0].whole {
			return parts[0].value, nil, nil
		}
	}
	s, err := New(tree, rules, sc)
	if err != nil || len(s.Failures) > 0 {
		return nil, s, err
	}
	x := selector{s, sc, map[walk.ID]any{}}
	tree, err = x.value(s.Root)
	if err == nil && len(s.lost) > 0 {
		tree = x.scrub(tree)
	}
	if old, _ := s.Root.Container.(*nested.Dict); metadata.HasMirror(tree) && old != nil && tree != old {
		metadata.Follow(tree.(*nested.Dict), old, pathMoves(s.Root))
	}
	return tree, s, err
}

// selector builds the result of Select. Unlike [Node.Value] it keeps the
// hidden extras, and an object that only lost keys keeps its class.
type selector struct {
	*Space
	scope   *scope.Scope
	rebuilt map[walk.ID]any // the replacement of each container that lost keys
}

func (x selector) value(n *Node) (v any, err error) {
	if err := x.scope.Canceled(); err != nil {
		return nil, err
	}
	switch o, _ := n.Container.(*nested.Object); {
	case n.Intact() || n.Leaf != nil && n.Leaf.alias != nil:
		return n.Value()
	case n.Scalar():
		return x.leaf(n)
	case o != nil && x.before[n] != nil:
		v, err = x.object(n, o)
	case n.Leaf != nil && len(n.Children) == 0 && n.Hidden == nil:
		return n.leafValue()
	default:
		v, err = x.collection(n)
	}
	if x.before[n] != nil {
		x.rebuilt[walk.IDOf(n.Container)] = v
	}
	return v, err
}

// attributed is the Origin of a tensor that has attributes.
type attributed interface {
	State() any
	WithState(state any) any
}

// leaf returns n's leaf. A tensor loses the attributes that the filters dropped.
func (x selector) leaf(n *Node) (any, error) {
	t, ok := n.Leaf.Value.(*tensor.Tensor)
	if !ok || x.before[n] == nil || n.Leaf.Duplicate != nil {
		return n.leafValue()
	}
	edited := new(*(*array.Array)(t).Resolve())
	origin, ok := edited.Origin().(attributed)
	if !ok {
		return t, nil
	}
	changes, err := x.changes(n, t)
	if err != nil {
		return nil, err
	}
	holder := walk.Tree.Edit(&nested.Object{State: origin.State()}, changes).(*nested.Object)
	edited.SetOrigin(origin.WithState(holder.State))
	x.rebuilt[walk.IDOf(t)] = (*tensor.Tensor)(edited)
	return (*tensor.Tensor)(edited), nil
}

// nodeBelow returns the node that has a dotted key, hidden or not, or nil.
func nodeBelow(n *Node, key string) *Node {
	for name := range strings.SplitSeq(key, ".") {
		child := n.Child(name)
		if child == nil && n.Hidden != nil {
			child = n.Hidden.Child(name)
		}
		if child == nil {
			return nil
		}
		n = child
	}
	return n
}

// collection makes a dict or a list. The hidden extras of n's container become attributes of the dict.
func (x selector) collection(n *Node) (any, error) {
	_, wasDict := n.Container.(*nested.Dict)
	isAttribute := map[string]bool{}
	for _, m := range x.view.Recorded(n.Container) {
		isAttribute[m.Key] = m.Kind.Hidden()
	}
	attributes := new(nested.Dict)
	var entries []*Node
	for _, child := range n.entries(true) {
		key := child.KeyBelow(n)
		if child.level <= n.level || n.IsList() || wasDict && !isAttribute[key] && isModule(child.Container) {
			entries = append(entries, child)
			continue
		} else if child.Leaf != nil && child.Leaf.alias != nil {
			continue // an alias may refer to values that the rules changed
		}
		v, err := x.value(child)
		if err != nil {
			return nil, err
		}
		attributes.Set(key, v)
	}
	v, err := rebuild(n, entries, x.value)
	if d, ok := v.(*nested.Dict); ok {
		setAttributes(d, attributes, isAttribute)
	}
	return v, err
}

// setAttributes replaces the attributes of d that had keys in the space, and keeps the others.
func setAttributes(d, attributes *nested.Dict, hadKey map[string]bool) {
	if d.Origin == nil && attributes.Len() > 0 {
		d.Origin = &nested.Object{Construction: nested.Named}
	}
	if d.Origin == nil {
		return
	}
	old, isDict := d.Origin.State.(*nested.Dict)
	for key, value := range old.All() {
		if name, _ := key.(string); !hadKey[name] || name == metadataKey {
			attributes.Set(key, value)
		}
	}
	if isDict || d.Origin.State == nil && attributes.Len() > 0 {
		d.Origin.State = attributes
	}
}

// changes returns what the filters did to the members of v, the value at n.
func (x selector) changes(n *Node, v any) (map[string]walk.Change, error) {
	changes := map[string]walk.Change{}
	members, _ := x.view.Members(v)
	for m := range members {
		if old := nodeBelow(x.before[n], m.Key); old == nil || x.lost[old] == 0 {
			continue
		}
		change := walk.Change{Old: m.Value}
		var err error
		switch child := nodeBelow(n, m.Key); {
		case child == nil || !child.hasValue():
			change.Dropped = true
		case child.IsList() && m.Kind != walk.Entry:
			change.New, err = x.positions(child)
		default:
			change.New, err = x.value(child)
		}
		if err != nil {
			return nil, err
		}
		changes[m.Key] = change
	}
	return changes, nil
}

// object returns o without what the filters dropped.
func (x selector) object(n *Node, o *nested.Object) (any, error) {
	changes, err := x.changes(n, o)
	if err != nil {
		return nil, err
	}
	if edited := walk.Tree.Edit(o, changes); edited != nil {
		return edited, nil
	}
	// The object cannot be edited, since its extras were derived from its state. Return the extras that are left.
	var extras []*Node
	for key := range o.Extras.Keys() {
		name, _ := key.(string)
		if child := nodeBelow(n, name); child != nil && child.hasValue() {
			extras = append(extras, child)
		}
	}
	return rebuild(n, extras, x.value)
}

// positions returns a list with None for each item that was dropped, since a class reads its state by position.
func (x selector) positions(n *Node) (any, error) {
	old, ok := nested.Items(n.Container)
	if !ok {
		return x.value(n)
	}
	items := make([]any, len(old))
	for _, child := range n.allChildren() {
		i, ok := Number(child.Name)
		if !ok || i >= len(items) {
			continue
		}
		var err error
		items[i], err = x.value(child)
		if err != nil {
			return nil, err
		}
	}
	return sequence(n, items), nil
}
