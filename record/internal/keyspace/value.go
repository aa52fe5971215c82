package keyspace

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Intact reports whether Value gives one of the tree's own containers.
func (n *Node) Intact() bool { return n.Container != nil && !n.altered }

// Scalar reports whether n's value is a leaf that is not a container.
func (n *Node) Scalar() bool { return n.Leaf != nil && !isContainer(n.Leaf.Value) }

func isContainer(v any) bool {
	_, ok := nested.Children(v)
	return ok
}

// Value returns what is at n as a tree: its leaf, the tree's own container if
// the rules did not change it, or else a new container. Flat keys stay flat.
func (n *Node) Value() (any, error) {
	switch {
	case n.Intact():
		return n.Container, nil
	case n.Scalar() || n.Leaf != nil && len(n.Children) == 0:
		return n.leafValue()
	}
	return rebuild(n, n.Entries(), (*Node).Value)
}

func (n *Node) leafValue() (any, error) {
	if l := n.Leaf; l.Duplicate != nil {
		return nil, fault.AtKey(l.DuplicateError(), l.FileKey())
	}
	return walk.Read(n.Leaf.Value)
}

// Entries returns the nearest nodes below n that were values in the tree, in the tree's order.
func (n *Node) Entries() []*Node { return n.entries(false) }

func (n *Node) entries(withHidden bool) []*Node {
	order := func(n *Node) int {
		if n.Leaf != nil {
			return n.Leaf.order
		}
		return n.order
	}
	entries := appendEntries(n, nil, withHidden)
	slices.SortStableFunc(entries, func(a, b *Node) int { return cmp.Compare(order(a), order(b)) })
	return entries
}

func appendEntries(n *Node, entries []*Node, withHidden bool) []*Node {
	children := n.Children
	if withHidden {
		children = n.allChildren()
	}
	for _, child := range children {
		if child.hasValue() {
			entries = append(entries, child)
		}
		if child.Container == nil || child.Scalar() {
			entries = appendEntries(child, entries, withHidden && !child.Scalar()) // a tensor keeps its own attributes
		}
	}
	return entries
}

// hasValue reports whether n was a value in the tree, and not only a segment of a flat key.
func (n *Node) hasValue() bool { return n.Leaf != nil || n.Container != nil }

// rebuild makes a container of the nodes, whose values come from valueOf.
func rebuild(n *Node, nodes []*Node, valueOf func(*Node) (any, error)) (any, error) {
	entries := make([]nested.Entry, len(nodes))
	inOrder := n.IsList()
	keyOf := keyRestorer(n)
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
		d.Origin = originFor(n)
		return d, nil
	}
	items := make([]any, len(entries))
	for i, e := range entries {
		items[i] = e.Value
	}
	return sequence(n, items), nil
}

// sequence returns a tuple if n was one, and otherwise a list.
func sequence(n *Node, items []any) any {
	if _, ok := n.Container.(nested.Tuple); ok {
		return nested.Tuple(items)
	}
	return nested.NewList(items...)
}

// keyRestorer returns a function that turns a name back into the container's original key, such as "0" into the integer 0.
func keyRestorer(n *Node) func(name string) any {
	old, _ := n.Container.(*nested.Dict)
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

// HasOverlappingKeys reports whether n is a dict without tensors in which one key
// is a prefix of another, as "file" is of "file.txt", and holds a container.
func HasOverlappingKeys(n *Node) bool {
	_, isDict := n.Container.(*nested.Dict)
	return isDict && n.Intact() && n.Tensors == 0 &&
		slices.ContainsFunc(n.Entries(), func(child *Node) bool { return child.altered })
}
