package keyspace

import (
	"slices"

	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// scrub removes the remaining references to dropped values. No filter sees those, since they
// have no key: an object's arguments, aliases, and references to ancestors.
func (x selector) scrub(tree any) any {
	s := scrubber{replaced: map[walk.ID]any{}, copies: map[walk.ID]any{}}
	hasObjects := false
	for n := range x.lost {
		v := n.Container
		if v == nil && n.Leaf != nil {
			v = n.Leaf.Value
		}
		_, isObject := v.(*nested.Object)
		hasObjects = hasObjects || isObject
		if n.Leaf != nil && n.Leaf.alias != nil {
			continue
		}
		if isData(v, n) {
			s.replaced[walk.IDOf(v)] = x.rebuilt[walk.IDOf(v)]
		}
	}
	eachKept(x.Root, func(v any) {
		_, isObject := v.(*nested.Object)
		hasObjects = hasObjects || isObject
		delete(s.replaced, walk.IDOf(v))
	})
	if !hasObjects {
		return tree
	}
	return s.run(tree)
}

// isData reports whether other references to v must go when v is dropped. That is false for
// the values that unrelated objects share in Python: classes, constant tuples and empty containers.
func isData(v any, n *Node) bool {
	switch v := v.(type) {
	case *tensor.Tensor:
		return true
	case *nested.Object, *nested.Dict, *nested.List, *nested.Set:
		return len(n.Children) > 0 || !isConstant(v)
	case nested.Tuple:
		return n.Tensors > 0
	}
	return false
}

func isConstant(leaf any) bool {
	o, _ := leaf.(*nested.Object)
	return o == nil || o.Construction == nested.Named || o.Class.Name == "dtype"
}

// eachKept calls visit for the values at and below n that are kept whole, other than through aliases.
func eachKept(n *Node, visit func(any)) {
	switch {
	case n.Leaf != nil && n.Leaf.alias != nil:
		return
	case n.Intact():
		visit(n.Container)
	case n.Scalar() && !n.altered:
		visit(n.Leaf.Value)
	}
	for _, child := range n.allChildren() {
		eachKept(child, visit)
	}
}

// scrubber copies a tree, with some values replaced.
type scrubber struct {
	replaced map[walk.ID]any
	copies   map[walk.ID]any
	todo     []func() // a queue, since references can chain containers deeper than any stack
}

func (s *scrubber) run(tree any) any {
	tree = s.copy(tree)
	for i := 0; i < len(s.todo); i++ {
		s.todo[i]()
	}
	return tree
}

// copy returns v's replacement or its copy. The contents of a container are queued.
func (s *scrubber) copy(v any) any {
	if walk.IsNilPointer(v) {
		return v
	}
	if replacement, ok := s.replaced[walk.IDOf(v)]; ok {
		v = replacement
	}
	id := walk.IDOf(v)
	if copied, ok := s.copies[id]; ok {
		return copied
	}
	switch v := v.(type) {
	case nested.Tuple:
		if len(v) == 0 {
			return v
		}
		s.copies[id] = nested.Tuple(s.items(v))
	case *nested.List:
		s.copies[id] = &nested.List{Items: s.items(v.Items), Origin: v.Origin}
	case *nested.Dict:
		d := new(nested.Dict)
		s.todo = append(s.todo, func() { s.fillDict(d, v) })
		s.copies[id] = d
	case *nested.Object:
		o := new(*v)
		s.todo = append(s.todo, func() { s.fillObject(o) })
		s.copies[id] = o
	default:
		return v
	}
	return s.copies[id]
}

func (s *scrubber) items(items []any) []any {
	copied := slices.Clone(items)
	s.todo = append(s.todo, func() {
		for i, item := range items {
			copied[i] = s.copy(item)
		}
	})
	return copied
}

func (s *scrubber) fillDict(dst, src *nested.Dict) {
	for key, value := range src.All() {
		if replacement, ok := s.replaced[walk.IDOf(key)]; !ok || replacement != nil {
			dst.Set(key, s.copy(value))
		}
	}
	if src.Origin != nil {
		dst.Origin = new(*src.Origin)
		dst.Origin.State = s.copy(src.Origin.State)
	}
}

func (s *scrubber) fillObject(o *nested.Object) {
	o.Args = s.items(o.Args)
	o.ListItems = s.items(o.ListItems)
	o.State = s.copy(o.State)
	o.Keywords, _ = s.copy(o.Keywords).(*nested.Dict)
	o.DictItems, _ = s.copy(o.DictItems).(*nested.Dict)
	o.Extras, _ = s.copy(o.Extras).(*nested.Dict)
	if callee, ok := s.copy(o.Callee).(*nested.Object); ok {
		o.Callee = callee
	}
}
