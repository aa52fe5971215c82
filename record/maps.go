package record

import (
	"encoding"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/record/internal/fields"
)

// decodeMap adds to a map. An entry that is there is filled as a field would be.
func (p *planner) decodeMap(n *node, s slot) {
	if !p.enter(n, s) {
		return
	}
	t := s.v.Type()
	m := s.v
	if m.IsNil() {
		m = reflect.MakeMap(t)
		p.set(s, m)
	} else {
		p.claim(m, s.at)
	}
	n = p.unpacked(n)
	entries := n.Children
	named := t.Key().Kind() == reflect.String
	if named || reflect.PointerTo(t.Key()).Implements(textUnmarshalerType) {
		entries = p.overlappingEntries(n, s)
		if entries == nil {
			entries = p.entries(n, t.Elem())
		}
	}
	texts := bytesKeys(n)
	for _, child := range entries {
		name := child.KeyBelow(n)
		if text, ok := texts[name]; ok {
			name = text
		}
		key, err := mapKey(t.Key(), name)
		if named {
			name = fault.Quote(name)
		}
		entry := s.element(reflect.New(t.Elem()).Elem(), name, true)
		if err != nil {
			if child.Tensors == 0 { // a tensor is reported as unused
				p.reject(child, entry, err)
			}
			continue
		}
		if old := m.MapIndex(key); old.IsValid() {
			entry.v.Set(old)
		}
		if !p.reserve(visitBytes + 2*int64(t.Elem().Size()) + 2*int64(len(name))) {
			return
		}
		p.decode(child, entry)
		value := entry.v
		p.sets = append(p.sets, func() { m.SetMapIndex(key, value) })
	}
}

// overlappingEntries returns the entries of a config's dict such as {"a": {...}, "a.b": {...}},
// which as one namespace would be a single entry. For any other it returns nil.
func (p *planner) overlappingEntries(n *node, s slot) []*node {
	if !n.HasOverlappingKeys() {
		return nil
	}
	entries, err := n.SeparateEntries(p.scope)
	if err != nil {
		p.reject(n, s, err)
		return []*node{}
	}
	if s.v.Type().Elem().Kind() != reflect.Interface && slices.ContainsFunc(entries, (*node).Scalar) {
		return nil // flat keys and nested ones are mixed
	}
	p.markAllUsed(n, s, true)
	return entries
}

func mapKey(t reflect.Type, name string) (reflect.Value, error) {
	key := reflect.New(t).Elem()
	if text, ok := hook[encoding.TextUnmarshaler](key); ok && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array || !isInteger(name)) {
		return key, typeError(text.UnmarshalText([]byte(name)))
	}
	switch {
	case t.Kind() == reflect.String:
		key.SetString(name)
		return key, nil
	case isInteger(name) && (key.CanInt() || key.CanUint()):
		_, err := setScalar(key, parseInteger(name))
		return key, err
	}
	return key, fault.Type("the key %s is not a valid %v", fault.Quote(name), t)
}

func isInteger(name string) bool {
	const maxDigits = 21
	return len(name) <= maxDigits && parseInteger(name) != nil
}

// parseInteger returns nil unless name is an integer as Python writes it.
func parseInteger(name string) any {
	if i, err := strconv.ParseInt(name, 10, 64); err == nil && strconv.FormatInt(i, 10) == name {
		return i
	} else if u, err := strconv.ParseUint(name, 10, 64); err == nil && strconv.FormatUint(u, 10) == name {
		return new(big.Int).SetUint64(u)
	}
	return nil
}

// entries returns the nodes below n that become a map's entries. Where a key
// ends depends on the element: a state dict's tensors keep their dotted names,
// and a struct takes the segments that are its fields.
func (p *planner) entries(n *node, t reflect.Type) []*node {
	t = pointee(t)
	if t.Kind() == reflect.Interface && p.variants[t] == nil || isTreeType(t) {
		return n.Entries()
	}
	fits, isLeaf := p.entryMatcher(n, t)
	var entries []*node
	var collect func(n *node)
	collect = func(n *node) {
		fit := fits(n)
		if fit {
			entries = append(entries, n)
		}
		if isLeaf && (!fit || n.Scalar()) || !fit && !n.IsContainer() {
			for _, child := range n.Children {
				collect(child)
			}
		}
	}
	for _, child := range n.Children {
		before := len(entries)
		collect(child)
		if len(entries) == before && !isLeaf {
			entries = append(entries, child)
		}
	}
	return entries
}

// pointee returns t without its pointers, other than a tensor's.
func pointee(t reflect.Type) reflect.Type {
	for i := 0; t.Kind() == reflect.Pointer && t != tensorType && i < maxHops; i++ {
		t = t.Elem()
	}
	return t
}

// variantMatcher is entryMatcher for the variants of the interface t.
func (p *planner) variantMatcher(top *node, t reflect.Type) func(*node) bool {
	var tests []func(*node) bool
	for _, variant := range p.variants[t] {
		variant = pointee(variant)
		if variant.Kind() != reflect.Interface {
			fits, _ := p.entryMatcher(top, variant)
			tests = append(tests, fits)
		}
	}
	return func(n *node) bool {
		return slices.ContainsFunc(tests, func(fits func(*node) bool) bool { return fits(n) })
	}
}

// entryMatcher returns a test of whether a node below top can be a map entry of
// type t, and reports whether such an entry is a single leaf.
func (p *planner) entryMatcher(top *node, t reflect.Type) (fits func(*node) bool, isLeaf bool) {
	element, rank := prepare.Element(t)
	_, _, numeric := prepare.DTypeOf(element)
	isTensor := func(n *node) bool { return n.Leaf != nil && n.Leaf.IsTensor() }
	isNumbers := func(n *node) bool { return n.IsList() && n.Tensors == 0 }
	isValue := func(n *node) bool { return n.Leaf != nil || n.IsContainer() }
	switch {
	case p.variants[t] != nil:
		return p.variantMatcher(top, t), false
	case isTensorType(t) && top.Tensors > 0:
		return isTensor, true
	case isTensorType(t):
		return func(n *node) bool { return n.Leaf != nil || isNumbers(n) }, true
	case p.bestFit(t) >= customFit || t.Kind() == reflect.Struct && structs.Opaque(t) || top.Tensors == 0 && t.Kind() != reflect.Struct && hasJSONMethod(t):
		return isValue, true
	case rank > 0 && numeric && top.Tensors > 0:
		return func(n *node) bool { return isTensor(n) || isNumbers(n) || rank > 1 && mayBeSparse(n) }, true
	case rank > 0:
		return func(n *node) bool { return isValue(n) || n.Child("0") != nil }, false
	case t.Kind() == reflect.Map:
		return func(n *node) bool { return n.IsContainer() && !n.IsList() }, false
	case t.Kind() == reflect.Struct:
		info, err := structs.Of(t)
		return func(n *node) bool {
			return err != nil || n.IsContainer() && !n.IsList() ||
				slices.ContainsFunc(info.Fields, func(f fields.Field) bool { return len(p.foldedMatches(n, f.Path[0])) > 0 })
		}, false
	}
	return func(n *node) bool { return n.Leaf != nil || n.IsList() || takesText(t) && isText(objectAt(n)) }, true
}
