package keyspace

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// A hidden extra, such as a module's plain attribute, has a key that the rules see.
// But it is not among its parent's Children, so that a map or a slice does not get it.

func viewOf(parts []part) *walk.View {
	values := make([]any, len(parts))
	for i, p := range parts {
		values[i] = p.value
	}
	return walk.NewView(values)
}

// hasKey is false of the arguments that only say how to make an object, which a filter must leave to it.
func hasKey(m walk.Member) bool {
	return m.HasTensor || !m.Kind.Hidden() || !strings.HasPrefix(m.Key, "@")
}

func (b *builder) addMembers(parent position, before *step, members []walk.Member, first bool) error {
	for _, m := range members {
		if !hasKey(m) {
			continue
		}
		at := parent
		at.extra = at.extra || m.Kind != walk.Entry
		at.alias = m.Alias
		if m.Kind.Hidden() {
			at.level++
		}
		if err := b.add(at, m.Key, step{before: before, key: m.Key}, m.Value, first); err != nil {
			return err
		}
	}
	return nil
}

func withExtras(container any, children iter.Seq2[string, any]) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for key, child := range children {
			if !yield(key, child) {
				return
			}
		}
		extras, _ := walk.Tree.Extras(container)
		for _, m := range extras {
			if !yield(m.Key, m.Value) {
				return
			}
		}
	}
}

// hide moves the hidden extras out of sight, and lets an entry win over an extra with its key.
func (s *Space) hide() {
	if !slices.ContainsFunc(s.Leaves, func(l *Leaf) bool { return l.Extra }) {
		return
	}
	s.Root.findLevel()
	s.Root.level = 0
	s.Root.hide()
	s.Root.count()
	all := s.Leaves
	s.Leaves = nil
	for _, l := range all {
		if l.Node != nil && l.level == 0 {
			s.Leaves = append(s.Leaves, l)
		} else if l.Node != nil {
			s.Hidden = append(s.Hidden, l)
		}
	}
	for i, l := range slices.Concat(s.Leaves, s.Hidden) {
		l.Index = i
	}
}

func (n *Node) findLevel() int {
	least := math.MaxInt
	for l := n.Leaf; l != nil; l = l.Duplicate {
		least = min(least, l.level)
	}
	for _, child := range n.Children {
		least = min(least, child.findLevel())
	}
	if least != math.MaxInt {
		n.level = least
	}
	return n.level
}

func (n *Node) hide() {
	n.dropShadowed()
	var hidden []*Node
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool {
		child.hide()
		if child.level > n.level {
			hidden = append(hidden, child)
		}
		return child.level > n.level
	})
	if hidden == nil {
		return
	}
	n.reindex()
	n.hidden = &Node{Name: n.Name, Parent: n.Parent, Children: hidden}
	n.hidden.reindex()
	n.hidden.count()
	for _, child := range hidden {
		child.Parent = n
	}
}

// dropShadowed removes each of n's leaves that is an extra and has to give way.
// Two tensors that are equally hidden both stay, as duplicates.
func (n *Node) dropShadowed() {
	hasEntry := false
	for l := n.Leaf; l != nil; l = l.Duplicate {
		hasEntry = hasEntry || !l.Extra
	}
	for link := &n.Leaf; *link != nil; {
		l := *link
		if l.Extra && (hasEntry || l.level > n.level || l.level > 0 && l != n.Leaf && !l.IsListedTensor()) {
			l.Node = nil
			*link = l.Duplicate
		} else {
			link = &l.Duplicate
		}
	}
}

// Hidden returns a node, outside the space, whose children are n's hidden extras, or nil.
func (n *Node) Hidden() *Node { return n.hidden }

// Container returns the tree's container that had n's path, or nil.
func (n *Node) Container() any { return n.container }

// IsListedTensor reports whether l is a tensor, and not just another name for one.
func (l *Leaf) IsListedTensor() bool { return l.IsTensor() && l.alias == nil }

// RefersToItself reports whether n has an extra of a matching name that leads back to n, as the wrapper of a module does.
func (n *Node) RefersToItself(matches func(name string) bool) bool {
	if !isModule(n.container) {
		return false
	}
	extras, _ := walk.Tree.Extras(n.container)
	return slices.ContainsFunc(extras, func(m walk.Member) bool { return m.Alias && matches(m.Key) })
}

// IsAlias reports whether n stands for a container that is listed under another key.
func (n *Node) IsAlias() bool { return n.Leaf != nil && n.Leaf.alias != nil && n.container != nil }

// Expanded returns n or, if n stands for a container that is listed elsewhere, a
// node outside the space that has the container's keys. Making them for every
// such node would multiply the space, so they are made for the few that fields take.
func (n *Node) Expanded() (*Node, error) {
	if !n.IsAlias() {
		return n, nil
	}
	b := n.Leaf.alias
	at := position{node: &Node{Name: n.Name, Parent: n.Parent}, extra: true}
	clear(b.open)
	for above := n.Parent; above != nil; above = above.Parent {
		b.open[walk.IDOf(above.container)] = above.container != nil
		at.depth++
	}
	space := b.Space
	defer func() { b.Space = space }()
	b.Space = &Space{Root: at.node, view: space.view}
	if err := b.fill(at, n.Leaf.source, n.Leaf.Value, false); err != nil {
		return nil, err
	}
	at.node.count()
	b.hide()
	for _, l := range slices.Concat(b.Leaves, b.Hidden) {
		l.Index = n.Leaf.Index
	}
	return at.node, nil
}
