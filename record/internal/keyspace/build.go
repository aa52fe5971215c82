package keyspace

import (
	"cmp"
	"iter"
	"math/big"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Space holds a tree's dotted keys, as a trie of their segments.
type Space struct {
	Root     *Node
	Leaves   []*Leaf    // in the order of the file
	Hidden   []*Leaf    // the hidden extras; their indexes follow those of Leaves
	Dropped  []Drop     // the leaves that the filters left out
	Idle     []IdleRule // the rules that matched no key
	Failures []Failure  // the tensors that the rules could not make
	Size     int64      // roughly the number of segments and packed items
	Bytes    int64      // roughly the memory of the tree, without its tensors

	view   *walk.View
	before map[*Node]*Node // maps a node that only lost keys to its node before the rules
	lost   map[*Node]int   // how many leaves each old node has lost
}

// New returns the keys of tree after the rules. A reference to an ancestor gets
// no key, nor does a torch.nn.Module that has nothing in its state_dict.
func New(tree any, rules *Rules, sc *scope.Scope) (*Space, error) {
	parts, err := partsUnder(tree, rules.TopLevelKey)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(parts))
	for i, p := range parts {
		values[i] = p.value
	}
	view := walk.NewView(values)
	view.LeaveUnread = rules.LeaveUnread || rules.rewrites()
	b, err := build(parts, view, sc, !rules.rewrites())
	if err == nil && b.repack {
		b, err = build(parts, view, sc, false)
	}
	if err != nil {
		return nil, err
	}
	s := b.Space
	if rules.rewrites() {
		switch hasRead, err := rules.readKept(s); {
		case err != nil:
			return nil, err
		case hasRead:
			return New(tree, rules, sc)
		}
		s, err = rules.rewrite(b)
		if err != nil {
			return nil, err
		}
	}
	s.Size += b.cost
	s.Bytes = b.Bytes
	s.hide()
	if rules.Compact {
		compact(s.Root)
	}
	return s, nil
}

// builder adds the keys of a tree to a space.
type builder struct {
	*Space
	scope  *scope.Scope
	open   map[walk.ID]bool // every container seen; true while it is being walked
	pack   bool             // a list of scalars is one leaf
	repack bool             // another key leads into such a list, so build again without packing

	stored   int64 // distinct values in the tree
	cost     int64 // nodes and leaves made from them
	reserved int64 // the part of cost that is counted in the budget

	spareNodes    []Node
	spareLeaves   []Leaf
	spareChildren [][2]*Node // most nodes have a weight and a bias at most
}

func newBuilder(view *walk.View, sc *scope.Scope) *builder {
	return &builder{Space: &Space{Root: new(Node), view: view}, scope: sc, open: map[walk.ID]bool{}}
}

func build(parts []part, view *walk.View, sc *scope.Scope, pack bool) (*builder, error) {
	b := newBuilder(view, sc)
	b.pack = pack
	for _, p := range parts {
		// Mark the ancestors as being walked, so that a reference to one counts as a cycle.
		for _, id := range p.ancestors {
			b.open[id] = true
		}
		if isContainer(p.value) {
			size, err := walk.Measure(p.value, view.Children(hasKey), sc)
			if err != nil {
				return nil, err
			}
			b.Bytes += size.Stored.Bytes() + budget.Item*size.Stored.Values
		}
		var err error
		b.stored++
		if p.whole {
			err = b.fill(position{node: b.Root}, p.source, p.value, true)
		} else {
			b.Root.altered = b.Root.Container != nil
			err = b.add(position{node: b.Root, extra: p.extra}, p.rest, p.source, p.value, true)
		}
		if err != nil {
			return nil, err
		}
	}
	b.Root.count()
	return b, nil
}

// position is a node, with the length of its key in segments and in bytes.
type position struct {
	node         *Node
	depth, bytes int
	level        int // level, extra and alias are copied to the leaf that is added here
	extra, alias bool
}

// countWork counts new nodes. It fails if shared references or long keys make far more nodes than the tree has values.
func (b *builder) countWork(nodes int) error {
	b.cost += int64(nodes)
	if b.cost > b.scope.Limits.SharedValues/budget.ItemWork && b.cost > b.stored*budget.ItemWork {
		return fault.Limit("SharedValues", b.scope.Limits.SharedValues,
			"the expansion of %d values by shared references or long keys", b.stored)
	}
	const batch = 256
	made := b.cost - b.reserved
	if made < batch {
		return nil
	}
	b.reserved = b.cost
	return cmp.Or(b.scope.Canceled(), b.scope.Reserve(made*budget.KeyNode))
}

// descend follows a dotted key, and makes the nodes that it lacks.
func (b *builder) descend(at position, key string) (position, error) {
	start := at.node
	for name := range strings.SplitSeq(key, ".") {
		n := at.node
		if n != start && n.Container != nil {
			n.altered = true
		}
		if n.Leaf != nil {
			items, _ := nested.Items(n.Leaf.Value)
			b.repack = b.repack || len(items) > 0
		}
		at.node = n.Child(name)
		if at.node == nil {
			at.node = allocFrom(&b.spareNodes, len(b.Leaves))
			at.node.Name = name
			b.cost++
			if n.Children == nil {
				n.Children = allocFrom(&b.spareChildren, len(b.Leaves))[:0]
			}
			n.addChild(at.node)
		}
		at.depth++
		at.bytes += len(name) + 1
		if err := b.scope.Limits.CheckDepth(at.depth); err != nil {
			return at, fault.AtKey(err, key)
		}
	}
	return at, b.countWork(at.bytes / budget.KeyBytesPerNode)
}

// allocFrom takes one T from spare, which it refills in blocks to save allocations. A larger space gets larger blocks.
func allocFrom[T any](spare *[]T, used int) *T {
	if len(*spare) == 0 {
		*spare = make([]T, min(8+used, 256))
	}
	first := &(*spare)[0]
	*spare = (*spare)[1:]
	return first
}

func (b *builder) isAncestor(v any) bool { return isContainer(v) && b.open[walk.IDOf(v)] }

// add puts v under a dotted key. First is false inside a shared container that was walked before.
func (b *builder) add(parent position, key string, source step, v any, first bool) error {
	if first {
		b.stored++
	}
	if b.isAncestor(v) {
		return b.countWork(1)
	}
	before := len(parent.node.Children)
	at, err := b.descend(parent, key)
	if err != nil {
		return err
	}
	err = b.fill(at, source, v, first)
	if n, siblings := at.node, parent.node.Children; isModule(v) && n.Leaf == nil && len(n.Children) == 0 &&
		len(siblings) > before && siblings[before] == n {
		parent.node.dropLast()
	}
	return err
}

func isModule(v any) bool {
	o, ok := v.(*nested.Object)
	return ok && o != nil && o.IsModule()
}

// fill puts v at a node.
func (b *builder) fill(at position, source step, v any, first bool) error {
	n := at.node
	n.altered = n.Container != nil
	members, ok := b.view.Members(v)
	if !ok {
		b.leaf(at, source, v)
		return nil
	}
	path := new(source)
	if isContainer(v) { // and not a tensor with attributes
		n.altered = n.hasValue() || len(n.Children) > 0
		n.Container = v
		n.order = len(b.Leaves)
		n.level = at.level
		n.source = path
	}
	switch items, _ := nested.Items(v); {
	case at.alias:
	case b.pack && len(items) > 0 && allScalars(items):
		b.repack = b.repack || n.altered
		b.Size += int64(len(items))
	default:
		return b.addMembers(at, path, v, members, first)
	}
	b.leaf(at, source, v)
	return nil
}

// addMembers adds the entries and extras of v. If v has no visible ones, it is a leaf itself, unless it is a module.
func (b *builder) addMembers(at position, source *step, v any, members iter.Seq[walk.Member], first bool) error {
	id := walk.IDOf(v)
	_, seen := b.open[id]
	b.open[id] = true
	defer func() { b.open[id] = false }()
	needsLeaf := !isModule(v)
	for m := range members {
		if needsLeaf && m.Kind.Hidden() { // hidden members come last
			b.leaf(at, *source, v)
		}
		needsLeaf = false
		if !hasKey(m) {
			continue
		}
		parent := at
		parent.extra = at.extra || m.Kind != walk.Entry
		parent.alias = m.Alias
		if m.Kind.Hidden() {
			parent.level++
		}
		if err := b.add(parent, m.Key, step{before: source, key: m.Key}, m.Value, first && !seen); err != nil {
			return err
		}
	}
	if needsLeaf {
		b.leaf(at, *source, v)
	}
	return nil
}

// hasKey reports whether m gets a key. An object's constructor arguments get none, so that no filter drops them.
func hasKey(m walk.Member) bool {
	return m.HasTensor || !m.Kind.Hidden() || !strings.HasPrefix(m.Key, "@")
}

func allScalars(items []any) bool {
	for _, item := range items {
		switch item.(type) {
		case nil, bool, int64, *big.Int, float64, complex128, string:
		default:
			return false
		}
	}
	return true
}

func (b *builder) leaf(at position, source step, v any) *Leaf {
	n := at.node
	l := allocFrom(&b.spareLeaves, len(b.Leaves))
	*l = Leaf{Value: v, Node: n, Index: len(b.Leaves), Extra: at.extra, source: source, order: len(b.Leaves), level: at.level}
	if at.alias {
		l.alias = b
	}
	b.Leaves = append(b.Leaves, l)
	b.cost++
	if n.Leaf == nil {
		n.Leaf = l
	} else {
		l.Duplicate, n.Leaf.Duplicate = n.Leaf.Duplicate, l
	}
	return l
}
