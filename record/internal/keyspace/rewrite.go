package keyspace

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/tensor"
)

// rewrite builds a new space with each leaf under its new key. A container whose leaves all move together is kept.
func (r *Rules) rewrite(old *builder) (*Space, error) {
	b := newBuilder(old.view, old.scope)
	b.stored = old.stored
	b.Root.Container = old.Root.Container
	b.Root.source = old.Root.source
	b.Root.altered = true
	b.before = map[*Node]*Node{b.Root: old.Root}
	b.lost = map[*Node]int{}
	matched := map[string]bool{}
	moves := moves{}
	withAttributes := map[*Node]*Node{} // the old node of each tensor that has attributes, by its new node
	items, err := r.remap(old, matched)
	if err != nil {
		return nil, err
	}
	b.loseSources(items)
	for i, it := range items {
		if err := b.scope.Poll(int64(i)); err != nil {
			return nil, err
		}
		l := it.leaf
		if l.Unread() != nil { // readKept has left only those that are dropped
			r.keeps(it.key+".", matched)
		}
		if l.Unread() != nil || !r.keeps(it.key, matched) {
			b.drop(it)
			continue
		}
		at := position{node: b.Root, level: l.level, extra: l.Extra, alias: l.alias != nil}
		if l.Node != old.Root || it.key != "" {
			at, err = b.descend(at, it.key)
			if err != nil {
				return nil, err
			}
		}
		if l.made != nil {
			b.madeLeaf(at, l)
			if err := b.scope.Canceled(); err != nil {
				return nil, err
			}
			inheritPrefix(l.Node, at.node, len(b.Leaves)-1)
			continue
		}
		b.leaf(at, l.source, l.Value)
		moves.record(l.Node, at.node, len(b.Leaves)-1)
		if l.IsListedTensor() && old.view.Recorded(l.Value) != nil {
			withAttributes[at.node] = l.Node
		}
	}
	b.Root.count()
	b.Size = b.cost
	if len(b.Leaves) > 0 {
		delete(b.before, b.Root)
	}
	for to, m := range moves {
		if m.leaves+b.lost[m.from] != m.from.Leaves || m.leaves != to.Leaves || m.from.altered {
			continue
		}
		to.Container = m.from.Container
		to.source = m.from.source
		to.altered = b.lost[m.from] > 0
		if to.altered {
			b.before[to] = m.from
		}
	}
	for to, from := range withAttributes {
		if b.lost[from] > 0 {
			to.altered = true
			b.before[to] = from
		}
	}
	b.Idle = r.idle(matched)
	return b.Space, nil
}

// madeLeaf adds a tensor that a rule makes. It gets its key even if the rule fails, so that no field also reports it missing.
func (b *builder) madeLeaf(at position, planned *Leaf) {
	t, err := planned.made.build()
	if err != nil {
		t = (*tensor.Tensor)(array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, err }))
	}
	l := b.leaf(at, planned.source, t)
	l.made = planned.made
	if err != nil {
		b.Failures = append(b.Failures, Failure{l, l.Node.Key(), err})
	}
}

// drop notes that a filter left out an item.
func (b *builder) drop(it item) {
	if it.leaf.made == nil {
		b.lose(it.leaf)
	}
	for _, l := range it.leaf.Sources() {
		if l.level == 0 || l.IsListedTensor() {
			b.Dropped = append(b.Dropped, Drop{l, it.key})
		}
	}
}

// loseSources calls lose for each leaf that a rule on tensors, such as Concat, has consumed.
func (b *builder) loseSources(items []item) {
	made := slices.DeleteFunc(slices.Clone(items), func(it item) bool { return it.leaf.made == nil })
	for _, l := range sourcesOf(made) {
		b.lose(l)
	}
}

// lose notes that l, a leaf of the old space, is not in the new one.
func (b *builder) lose(l *Leaf) {
	for n := l.Node; n != nil; n = n.Parent {
		b.lost[n]++
	}
}

// moves counts, for each new node, the leaves that came from one old container with the rest
// of their keys unchanged. If those are all its leaves, the node is still that container.
type moves map[*Node]move

type move struct {
	from   *Node
	leaves int
}

// record notes that a leaf moved, and gives its new ancestors the containers of its old ones.
func (ms moves) record(from, to *Node, order int) {
	// Match the common suffix of the two keys. A flat root that gains a prefix stays flat.
	for from, to := from, to; from.Parent != nil || to.Parent == nil; from, to = from.Parent, to.Parent {
		if m := ms[to]; from.Container != nil && (m.from == nil || m.from == from) {
			inherit(from, to, order)
			ms[to] = move{from, m.leaves + 1}
		}
		if from.Parent == nil || to.Parent == nil || from.Name != to.Name {
			break
		}
	}
	inheritPrefix(from, to, order)
}

// inherit gives a new node an old one's container, so that it is rebuilt as the same kind.
func inherit(from, to *Node, order int) {
	if to.Container == nil && from.Container != nil {
		to.Container = from.Container
		to.source = from.source
		to.altered = true
		to.order = order
	}
}

// inheritPrefix calls inherit for each node on the common prefix of two keys.
func inheritPrefix(from, to *Node, order int) {
	var oldBuf, newBuf [16]*Node
	olds, news := appendPath(from.Parent, oldBuf[:0]), appendPath(to.Parent, newBuf[:0])
	for i := 0; i < min(len(olds), len(news)) && olds[i].Name == news[i].Name; i++ {
		inherit(olds[i], news[i], order)
	}
}

// appendPath appends the nodes from the root down to n.
func appendPath(n *Node, nodes []*Node) []*Node {
	for ; n != nil; n = n.Parent {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
}
