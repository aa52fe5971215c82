package record

import (
	"bytes"
	"reflect"

	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// findExtra returns the hidden extra, such as a module's plain attribute, that a
// field with no entry takes. A field that may be missing takes only one that fits it.
func (p *planner) findExtra(under *node, f *fields.Field, s slot) []*node {
	found := p.findWithExtras(under, f.Path, false)
	if len(found) == 0 || !s.optional && !p.allowMissing {
		return found
	}
	if o, _ := found[0].Container().(*nested.Object); len(found) > 1 || o != nil && o.IsModule() && found[0].Tensors == 0 {
		return nil // an optional layer that is an nn.Identity is not there
	}
	before := p.plan
	defer func() { p.plan = before }()
	p.decode(found[0], s.inside(reflect.New(f.Type).Elem(), true))
	if len(p.problems) > len(before.problems) {
		return nil
	}
	return found
}

// findWithExtras follows a path that leads through an extra, unless it has passed one already.
func (p *planner) findWithExtras(from *node, path []string, passed bool) []*node {
	n, err := from.Expanded()
	if err != nil {
		return nil
	}
	found := p.find(p.unpacked(n), path[:1])
	passed = passed || n != from || len(found) == 0
	if len(found) == 0 && n.Hidden() != nil {
		found = p.find(n.Hidden(), path[:1])
	}
	matches := func(name string) bool { return bytes.Equal(fields.Fold(nil, name), fields.Fold(nil, path[0])) }
	if len(found) == 0 && n.NamesItself(matches) {
		found = []*node{n}
	}
	if len(path) == 1 && passed {
		return found
	} else if len(path) == 1 || len(found) != 1 {
		return nil
	}
	return p.findWithExtras(found[0], path[1:], passed)
}

// unusedHiddenTensors returns those that no field took, by themselves or inside their object.
func (p *planner) unusedHiddenTensors(uses []use) (leaves []*keyspace.Leaf) {
	if len(p.space.Hidden) == 0 {
		return nil
	}
	kept := map[walk.ID]bool{}
	for _, tree := range p.kept {
		kept[walk.IDOf(tree)] = true
	}
	for _, leaf := range p.space.Hidden {
		used := uses[leaf.Index].leaf != nil || !leaf.IsListedTensor()
		for n := leaf.Node; n != nil && !used; n = n.Parent {
			used = n.Container() != nil && kept[walk.IDOf(n.Container())]
		}
		if !used {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// decodeAlias reports whether n stands for a container that is listed elsewhere, and decodes that.
func (p *planner) decodeAlias(n *node, s slot) bool {
	expanded, err := n.Expanded()
	if err != nil {
		p.reject(n, s, err)
	} else if expanded != n {
		p.markUsed(n, s)
		p.decode(expanded, s)
	}
	return expanded != n
}
