package keyspace

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Select applies the rules to tree. The space is nil if none had to be built,
// and the result is nil if the space has Failures.
func Select(tree any, rules *Rules, sc *scope.Scope) (any, *Space, error) {
	if !rules.rewrites() && !rules.Compact {
		if parts, err := partsUnder(tree, rules.TopLevelKey); err != nil {
			return nil, nil, err
		} else if len(parts) == 1 && parts[0].whole {
			return parts[0].value, nil, nil
		}
	}
	s, err := New(tree, rules, sc)
	if err != nil {
		return nil, nil, err
	}
	if len(s.Failures) > 0 {
		return nil, s, nil
	}
	tree, err = s.selected(sc)
	return tree, s, err
}

// Intact reports whether Value gives one of the tree's own containers.
func (n *Node) Intact() bool { return n.container != nil && !n.altered }

// Scalar reports whether n's value is a leaf that is not a container.
func (n *Node) Scalar() bool {
	if n.Leaf == nil {
		return false
	}
	_, container := nested.Children(n.Leaf.Value)
	return !container
}

// Value returns what is at n as a tree: its leaf, the tree's own container if
// that is still what n holds, or else a new one. What was flat stays flat.
func (n *Node) Value() (any, error) {
	switch {
	case n.Intact():
		return n.container, nil
	case n.Scalar() || n.Leaf != nil && len(n.Children) == 0:
		return n.leafValue()
	}
	return n.rebuild(n.Entries(), (*Node).Value)
}

func (n *Node) leafValue() (any, error) {
	if l := n.Leaf; l.Duplicate != nil {
		return nil, fault.AtKey(l.DuplicateError(), l.FileKey())
	}
	return n.Leaf.Value, nil
}

// Entries returns the nearest nodes below n that were values in the tree, in its order.
func (n *Node) Entries() []*Node {
	var entries []*Node
	var collect func(n *Node)
	collect = func(n *Node) {
		for _, child := range n.Children {
			if child.Leaf != nil || child.container != nil {
				entries = append(entries, child)
			}
			if child.container == nil || child.Scalar() {
				collect(child)
			}
		}
	}
	collect(n)
	return inTreeOrder(entries)
}

func inTreeOrder(nodes []*Node) []*Node {
	order := func(n *Node) int {
		if n.Leaf != nil {
			return n.Leaf.order
		}
		return n.order
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(order(a), order(b)) })
	return nodes
}

// rebuild makes a container of the nodes, whose values come from valueOf.
func (n *Node) rebuild(nodes []*Node, valueOf func(*Node) (any, error)) (any, error) {
	entries := make([]nested.Entry, len(nodes))
	inOrder := n.IsList()
	keyOf := n.keyRestorer()
	for i, child := range nodes {
		value, err := valueOf(child)
		if err != nil {
			return nil, err
		}
		name := child.KeyBelow(n)
		entries[i] = nested.Entry{Key: keyOf(name), Value: value}
		inOrder = inOrder && name == strconv.Itoa(i)
	}
	if !inOrder {
		d := nested.NewDict(entries...)
		d.Origin = n.origin()
		return d, nil
	}
	items := make([]any, len(entries))
	for i, e := range entries {
		items[i] = e.Value
	}
	return n.sequence(items), nil
}

// sequence returns a tuple if n was one, and otherwise a list.
func (n *Node) sequence(items []any) any {
	if _, ok := n.container.(nested.Tuple); ok {
		return nested.Tuple(items)
	}
	return nested.NewList(items...)
}

// keyRestorer returns a function that gives a name the type that it had as a key of n's container.
func (n *Node) keyRestorer() func(name string) any {
	old, _ := n.container.(*nested.Dict)
	others := map[string]any{}
	numbered := n.IsList()
	for key := range old.Keys() {
		if _, ok := key.(string); !ok {
			_, isInt := key.(int64)
			others[nested.Repr(key)] = key
			numbered = numbered || isInt
		}
	}
	return func(name string) any {
		if _, ok := old.Get(name); ok {
			return name
		} else if key, ok := others[name]; ok {
			return key
		} else if i, ok := Number(name); ok && numbered {
			return int64(i)
		}
		return name
	}
}

// HasOverlappingKeys reports whether n is a dict of the tree, with no tensor, one of whose
// keys leads into the container of another, as "file.txt" does into "file".
func (n *Node) HasOverlappingKeys() bool {
	_, isDict := n.container.(*nested.Dict)
	return isDict && n.Intact() && n.Tensors == 0 &&
		slices.ContainsFunc(n.Entries(), func(child *Node) bool { return child.altered })
}

// SeparateEntries returns a node, outside the space, for each entry of n's dict,
// without splitting its key at dots.
func (n *Node) SeparateEntries(sc *scope.Scope) (entries []*Node, err error) {
	children, _ := nested.Children(n.container)
	b := newBuilder(new(walk.View), sc)
	b.stored = int64(n.Leaves)
	b.open[walk.IDOf(n.container)] = true
	before := &step{before: &step{root: true}, key: n.Key(), root: n.Parent == nil}
	for key, value := range children {
		entry := &Node{Name: key, Parent: n}
		if _, container := nested.Children(value); container && b.open[walk.IDOf(value)] {
			continue
		} else if err := b.fill(position{node: entry}, step{before: before, key: key}, value, true); err != nil {
			return nil, err
		}
		entry.count()
		entries = append(entries, entry)
	}
	for _, l := range b.Leaves {
		l.Index = -1
	}
	return entries, nil
}
