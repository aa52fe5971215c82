package keyspace

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/tree/walk"
)

// A hidden extra, such as a module's plain attribute, has a key that the rules see.
// But it is not among its parent's Children, so that a map or a slice does not get it.

// hide moves the hidden extras from Children to hidden. Where an entry and an extra have one key, the entry wins.
func (s *Space) hide() {
	if !slices.ContainsFunc(s.Leaves, func(l *Leaf) bool { return l.Extra }) {
		return
	}
	findLevel(s.Root)
	s.Root.level = 0
	hideExtras(s.Root)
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

// findLevel sets the level of n and of the nodes below it.
func findLevel(n *Node) int {
	least := math.MaxInt
	for l := n.Leaf; l != nil; l = l.Duplicate {
		least = min(least, l.level)
	}
	for _, child := range n.Children {
		least = min(least, findLevel(child))
	}
	if least != math.MaxInt {
		n.level = least
	}
	return n.level
}

// hideExtras moves the children whose level is above n's to n.Hidden, at every depth.
func hideExtras(n *Node) {
	dropShadowed(n)
	var hidden []*Node
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool {
		hideExtras(child)
		if child.level > n.level {
			hidden = append(hidden, child)
		}
		return child.level > n.level
	})
	if hidden == nil {
		return
	}
	n.reindex()
	n.Hidden = &Node{Name: n.Name, Parent: n.Parent, Children: hidden}
	n.Hidden.reindex()
	n.Hidden.count()
	for _, child := range hidden {
		child.Parent = n
	}
}

// dropShadowed removes an extra if an entry, or an extra of a lower level, has the same key.
// Among hidden extras of one level it keeps the first, and every tensor.
func dropShadowed(n *Node) {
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

func (n *Node) allChildren() []*Node {
	if n.Hidden == nil {
		return n.Children
	}
	return slices.Concat(n.Children, n.Hidden.Children)
}

// RefersToItself reports whether n has an extra of a matching name that leads back to n, as the wrapper of a module does.
func RefersToItself(n *Node, matches func(name string) bool) bool {
	if !isModule(n.Container) {
		return false
	}
	extras, _ := walk.Tree.Extras(n.Container)
	return slices.ContainsFunc(extras, func(m walk.Member) bool { return m.Alias && matches(m.Key) })
}
