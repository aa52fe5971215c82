package keyspace

import (
	"math/big"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// Space is the keys of a tree.
type Space struct {
	Root    *Node
	Leaves  []*Leaf  // in the order of the file
	Dropped []Drop   // by the filters
	Idle    []string // the rules that matched no key
	Size    int64    // about how many segments and packed items there are
}

// New returns the keys of tree as the rules make them. A reference to an
// ancestor has no key, nor has a torch.nn.Module that its state_dict omits.
func New(tree any, rules *Rules, limits *limit.Limits) (*Space, error) {
	parts, err := partsUnder(tree, rules.TopLevelKey)
	if err != nil {
		return nil, err
	}
	b, err := build(parts, limits, !rules.rewrites())
	if err == nil && b.repack {
		b, err = build(parts, limits, false)
	}
	if err != nil {
		return nil, err
	}
	s := b.Space
	if rules.rewrites() {
		if s, err = rules.rewrite(b); err != nil {
			return nil, err
		}
	}
	if s.Size += b.cost; rules.Compact {
		s.Root.compact()
	}
	return s, nil
}

type builder struct {
	*Space
	limits *limit.Limits
	open   map[walk.ID]bool // of every container that was entered
	pack   bool             // a list of scalars is one leaf
	repack bool             // but another key leads into one

	stored, cost  int64 // values with nothing counted twice, and what was made of them
	spareNodes    []Node
	spareLeaves   []Leaf
	spareChildren [][2]*Node // most nodes have a weight and a bias at most
}

func newBuilder(limits *limit.Limits) *builder {
	return &builder{Space: &Space{Root: new(Node)}, limits: limits, open: map[walk.ID]bool{}}
}

func build(parts []part, limits *limit.Limits, pack bool) (*builder, error) {
	b := newBuilder(limits)
	b.pack = pack
	for _, p := range parts {
		// A part is walked under its ancestors, so that it cannot lead back out.
		for _, id := range p.ancestors {
			b.open[id] = true
		}
		if _, container := nested.Children(p.value); container {
			if _, err := walk.Measure(p.value, nested.Children, limits); err != nil {
				return nil, err
			}
		}
		var err error
		if b.stored++; p.whole {
			err = b.fill(position{node: b.Root}, p.source, p.value, true)
		} else {
			b.Root.altered = b.Root.container != nil
			err = b.add(position{node: b.Root}, p.rest, p.source, p.value, true)
		}
		if err != nil {
			return nil, err
		}
	}
	b.Root.count()
	return b, nil
}

// position is a node, and the segments and bytes of its key.
type position struct {
	node         *Node
	depth, bytes int
}

const (
	// nodeCost is how many of a walk's values one node counts as, and how many
	// nodes any stored value may become.
	nodeCost = 16
	// keyBytes of a whole key cost as much as a node.
	keyBytes = 128
)

func (b *builder) spend(nodes int) error {
	b.cost += int64(nodes)
	if b.cost > b.limits.SharedValues/nodeCost && b.cost > b.stored*nodeCost {
		return fault.Limit("SharedValues", b.limits.SharedValues,
			"the size of the keys that shared references or long names make of %d values", b.stored)
	}
	return nil
}

// descend follows a dotted key, and makes the nodes that it lacks.
func (b *builder) descend(at position, key string) (position, error) {
	start := at.node
	for name := range strings.SplitSeq(key, ".") {
		n := at.node
		if n != start && n.container != nil {
			n.altered = true
		}
		if n.Leaf != nil {
			items, _ := nested.Items(n.Leaf.Value)
			b.repack = b.repack || len(items) > 0
		}
		if at.node = n.Child(name); at.node == nil {
			at.node = take(&b.spareNodes, len(b.Leaves))
			at.node.Name, b.cost = name, b.cost+1
			if n.Children == nil {
				n.Children = take(&b.spareChildren, len(b.Leaves))[:0]
			}
			n.adopt(at.node)
		}
		at.depth, at.bytes = at.depth+1, at.bytes+len(name)+1
		if err := b.limits.CheckDepth(at.depth); err != nil {
			return at, fault.AtKey(err, key)
		}
	}
	return at, b.spend(at.bytes / keyBytes)
}

// take allocates in blocks, which grow with the space.
func take[T any](spare *[]T, sofar int) *T {
	if len(*spare) == 0 {
		*spare = make([]T, min(8+sofar, 256))
	}
	first := &(*spare)[0]
	*spare = (*spare)[1:]
	return first
}

func (b *builder) add(parent position, key string, source step, v any, first bool) error {
	if _, container := nested.Children(v); container && b.open[walk.IDOf(v)] {
		return b.spend(1)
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

// fill puts v at a node. It is the first time unless v is inside what is shared.
func (b *builder) fill(at position, source step, v any, first bool) error {
	n := at.node
	children, ok := nested.Children(v)
	if !ok {
		n.altered = n.container != nil
		b.leaf(n, source, v)
		return nil
	}
	n.altered = n.container != nil || n.Leaf != nil || len(n.Children) > 0
	n.container, n.order = v, len(b.Leaves)
	if items, _ := nested.Items(v); b.pack && len(items) > 0 && allScalars(items) {
		b.repack, b.Size = b.repack || n.altered, b.Size+int64(len(items))
		b.leaf(n, source, v)
		return nil
	}
	id := walk.IDOf(v)
	_, again := b.open[id]
	b.open[id], first = true, first && !again
	empty, before := true, new(source)
	for key, child := range children {
		if empty = false; first {
			b.stored++
		}
		if err := b.add(at, key, step{before: before, key: key}, child, first); err != nil {
			return err
		}
	}
	if b.open[id] = false; empty && !isModule(v) {
		b.leaf(n, source, v)
	}
	return nil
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

func (b *builder) leaf(n *Node, source step, v any) {
	l := take(&b.spareLeaves, len(b.Leaves))
	*l = Leaf{Value: v, Node: n, Index: len(b.Leaves), source: source}
	if b.Leaves, b.cost = append(b.Leaves, l), b.cost+1; n.Leaf == nil {
		n.Leaf = l
	} else {
		l.Twin, n.Leaf.Twin = n.Leaf.Twin, l
	}
}
