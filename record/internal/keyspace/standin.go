package keyspace

import (
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// StandIn returns a node, outside the space, that has n's key but holds value,
// and about how many values that took.
func (n *Node) StandIn(value any, sc *scope.Scope) (*Node, int64, error) {
	at := position{node: &Node{Name: n.Name, Parent: n.Parent}}
	for above := n.Parent; above != nil; above = above.Parent {
		at.depth++
	}
	b := newBuilder(new(walk.View), sc)
	b.pack = true
	source := step{before: &step{root: true}, key: n.FileKey(), root: n.Parent == nil}
	if err := b.fill(at, source, value, true); err != nil {
		return nil, 0, err
	}
	at.node.count()
	for _, l := range b.Leaves {
		l.Index = -1
		if n.Leaf != nil {
			l.Index = n.Leaf.Index
		}
	}
	return at.node, b.cost, sc.Limits.CheckDepth(at.depth)
}
