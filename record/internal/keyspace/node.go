// Package keyspace shows a tree as one namespace of dotted keys, so that
// {"a": {"b": x}} and {"a.b": x} look the same. It also applies the rules that
// rename, join, split and drop keys, and makes a tree of the result.
package keyspace

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Node is one segment of a key. It can have both a leaf and children.
type Node struct {
	Name      string
	Parent    *Node
	Children  []*Node
	Leaf      *Leaf
	Container any   // the tree's container that had exactly this path, or nil
	Hidden    *Node // a detached node whose children are the hidden extras, or nil
	// Leaves and Tensors count what is at and below the node, without its hidden extras.
	Leaves, Tensors int
	HasUnread       bool // a leaf at or below the node is a *walk.Unread

	source  *step // the container's path in the tree
	order   int   // the container's position among the leaves
	altered bool  // the keys below this node differ from the container's
	level   int   // the lowest level of any leaf at or below this node

	inOrder int              // how many leading children are named 0, 1, ...
	index   map[string]*Node // the other children, if they are many
}

// Key returns the node's dotted key.
func (n *Node) Key() string { return n.KeyBelow(nil) }

// KeyBelow returns the part of the key that follows an ancestor's.
func (n *Node) KeyBelow(ancestor *Node) string {
	var buf [16]string
	names := buf[:0]
	for ; n != ancestor && n.Parent != nil; n = n.Parent {
		names = append(names, n.Name)
	}
	slices.Reverse(names)
	return strings.Join(names, ".")
}

// FileKey returns n's path in the file. For a group of keys, that is inferred from its first leaf.
func (n *Node) FileKey() string {
	for leaf := range n.All() {
		if leaf.Node == n {
			return leaf.FileKeys()
		}
		key := leaf.FileKey()
		for below := leaf.Node; below != n && below != nil; below = below.Parent {
			key, _ = cutLast(key)
		}
		return key
	}
	return n.Key()
}

// IsTensor reports whether n's own leaf is a tensor.
func (n *Node) IsTensor() bool { return n.Leaf != nil && n.Leaf.IsTensor() }

// Array returns the array behind n's tensor, or nil if n has none.
func (n *Node) Array() *array.Array {
	if !n.IsTensor() {
		return nil
	}
	return (*array.Array)(n.Leaf.Value.(*tensor.Tensor)).Resolve()
}

// IsList reports whether n's container is a list, a tuple or a set.
func (n *Node) IsList() bool {
	_, ok := nested.Items(n.Container)
	_, isSet := n.Container.(*nested.Set)
	return ok || isSet
}

// maxScanned is the number of children up to which a scan is as fast as a map.
const maxScanned = 12

// Child returns the child with exactly this name, or nil.
func (n *Node) Child(name string) *Node {
	if i, ok := Number(name); ok && i < n.inOrder {
		return n.Children[i]
	}
	if n.index != nil {
		return n.index[name]
	}
	for _, child := range n.Children[n.inOrder:] {
		if child.Name == name {
			return child
		}
	}
	return nil
}

// addChild adds a child whose name is new.
func (n *Node) addChild(child *Node) {
	child.Parent = n
	n.Children = append(n.Children, child)
	if i, ok := Number(child.Name); ok && i == n.inOrder && i == len(n.Children)-1 {
		n.inOrder++
	} else if n.index != nil {
		n.index[child.Name] = child
	} else if others := n.Children[n.inOrder:]; len(others) > maxScanned {
		n.index = make(map[string]*Node, 2*len(others))
		for _, other := range others {
			n.index[other.Name] = other
		}
	}
}

// dropLast undoes the last addChild.
func (n *Node) dropLast() {
	last := len(n.Children) - 1
	delete(n.index, n.Children[last].Name)
	n.Children = n.Children[:last]
	n.inOrder = min(n.inOrder, last)
}

// reindex rebuilds the lookup of children after some were renamed or removed.
func (n *Node) reindex() {
	children := n.Children
	n.Children = children[:0]
	n.inOrder = 0
	n.index = nil
	for _, child := range children {
		n.addChild(child)
	}
}

// All yields the leaves at and below n.
func (n *Node) All() iter.Seq[*Leaf] {
	return func(yield func(*Leaf) bool) { n.each(yield) }
}

func (n *Node) each(yield func(*Leaf) bool) bool {
	for l := n.Leaf; l != nil; l = l.Duplicate {
		if !yield(l) {
			return false
		}
	}
	for _, child := range n.Children {
		if !child.each(yield) {
			return false
		}
	}
	return true
}

// Numbered returns the children whose names are indexes, in numeric order.
func (n *Node) Numbered() []*Node {
	if n.inOrder == len(n.Children) {
		return n.Children
	}
	numbered := slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool { return !IsIndex(child.Name) })
	slices.SortFunc(numbered, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return numbered
}

func cutLast(key string) (parent, name string) {
	dot := strings.LastIndexByte(key, '.')
	return key[:max(dot, 0)], key[dot+1:]
}

// IsIndex reports whether name is a number, of any size, as Python writes it.
func IsIndex(name string) bool {
	for i := range len(name) {
		if name[i] < '0' || name[i] > '9' {
			return false
		}
	}
	return len(name) == 1 || len(name) > 1 && name[0] != '0'
}

// Number parses name as an index, if it is one that fits an int.
func Number(name string) (int, bool) {
	if !IsIndex(name) {
		return 0, false
	}
	i, err := strconv.Atoi(name)
	return i, err == nil
}

// Packed returns the items of a list that is held as one leaf.
func (n *Node) Packed() ([]any, bool) {
	if n.Leaf == nil || len(n.Children) > 0 {
		return nil, false
	}
	return nested.Items(n.Leaf.Value)
}

// Item returns a detached node for one of the Packed items.
func (n *Node) Item(i int, value any) *Node {
	both := &struct { // one allocation
		Node
		leaf Leaf
	}{Node: Node{Name: strconv.Itoa(i), Parent: n, Leaves: 1}}
	both.leaf = Leaf{Value: value, Node: &both.Node, Index: n.Leaf.Index, Extra: n.Leaf.Extra, source: step{before: &n.Leaf.source, key: both.Name}}
	both.Leaf = &both.leaf
	return &both.Node
}

// Unpacked returns a copy of n, which must be Packed, that has the items as children.
func (n *Node) Unpacked() *Node {
	items, _ := n.Packed()
	copied := &Node{Name: n.Name, Parent: n.Parent, Leaves: len(items), Container: n.Container, Hidden: n.Hidden}
	for i, item := range items {
		copied.addChild(n.Item(i, item))
	}
	return copied
}

// count fills in Leaves, Tensors and HasUnread.
func (n *Node) count() {
	n.Leaves = 0
	n.Tensors = 0
	for l := n.Leaf; l != nil; l = l.Duplicate {
		n.Leaves++
		if l.IsTensor() {
			n.Tensors++
		}
		n.HasUnread = n.HasUnread || l.Unread() != nil
	}
	for _, child := range n.Children {
		child.count()
		n.Leaves += child.Leaves
		n.Tensors += child.Tensors
		n.HasUnread = n.HasUnread || child.HasUnread
	}
}
