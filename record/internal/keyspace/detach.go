package keyspace

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// detach builds the keys of v under at.node, which has a parent but is not among its children.
// The new leaves all get the given index.
func (b *builder) detach(at position, source step, v any, first bool, index int) (*Node, error) {
	for above := at.node.Parent; above != nil; above = above.Parent {
		at.depth++
	}
	b.Space = &Space{Root: at.node, view: b.view}
	if err := cmp.Or(b.fill(at, source, v, first), b.scope.Limits.CheckDepth(at.depth)); err != nil {
		return nil, err
	}
	at.node.count()
	b.hide()
	for _, l := range slices.Concat(b.Leaves, b.Hidden) {
		l.Index = index
	}
	return at.node, nil
}

// pathOf returns a path for n that has key as its only step.
func pathOf(n *Node, key string) step {
	return step{before: &step{root: true}, key: key, root: n.Parent == nil}
}

// StandIn returns a detached node that has n's key but holds value, and the number of nodes made.
func StandIn(n *Node, value any, sc *scope.Scope) (*Node, int64, error) {
	b := newBuilder(new(walk.View), sc)
	b.pack = true
	index := -1
	if n.Leaf != nil {
		index = n.Leaf.Index
	}
	in, err := b.detach(position{node: &Node{Name: n.Name, Parent: n.Parent}}, pathOf(n, n.FileKey()), value, true, index)
	return in, b.cost, err
}

// SeparateEntries returns a detached node for each entry of n's dict, without splitting its key at dots.
func SeparateEntries(n *Node, sc *scope.Scope) (entries []*Node, err error) {
	b := newBuilder(new(walk.View), sc)
	b.stored = int64(n.Leaves)
	b.open[walk.IDOf(n.Container)] = true
	before := pathOf(n, n.Key())
	children, _ := nested.Children(n.Container)
	for key, value := range children {
		if b.isAncestor(value) {
			continue
		}
		entry, err := b.detach(position{node: &Node{Name: key, Parent: n}}, step{before: &before, key: key}, value, true, -1)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// IsAlias reports whether n stands for a container that is listed under another key.
func (n *Node) IsAlias() bool { return n.Leaf != nil && n.Leaf.alias != nil && n.Container != nil }

// Expand returns n or, for an alias, a detached node that has the container's keys.
// The keys are built on demand, since a large container may have many aliases.
func Expand(n *Node) (*Node, error) {
	if !n.IsAlias() {
		return n, nil
	}
	l := n.Leaf
	b := l.alias
	clear(b.open)
	for above := n.Parent; above != nil; above = above.Parent {
		b.open[walk.IDOf(above.Container)] = above.Container != nil
	}
	return b.detach(position{node: &Node{Name: n.Name, Parent: n.Parent}, extra: true}, l.source, l.Value, false, l.Index)
}
