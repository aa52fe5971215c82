package record

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

var structs = fields.Analyzer{Opaque: func(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return isTensorType(t) || isTreeType(t) || pointer.Implements(unmarshalerType) || pointer.Implements(textUnmarshalerType)
}}

// absence is a key that is not there: the last node on its way, and the segments after that.
type absence struct {
	under *node
	rest  []string
}

func (a absence) key() string {
	if a.under.Parent == nil {
		return strings.Join(a.rest, ".")
	}
	return a.under.Key() + "." + strings.Join(a.rest, ".")
}

func (p *planner) decodeStruct(n *node, s slot) {
	t := s.v.Type()
	switch info, err := structs.Of(t); {
	case n.Scalar() && len(n.Children) == 0 && t.NumField() == 1 && t.Field(0).Anonymous && t.Field(0).IsExported():
		p.decode(n, s.inside(s.v.Field(0), s.fresh))
	case err == nil && (isHidden(t, info) || n.Intact() && n.IsList() && wantsNames(info)):
		p.mismatch(n, s)
	case p.enter(n, s) && !p.ignoresLayout(n, s):
		p.decodeFields(absence{under: n.Unpacked()}, s)
	}
}

// isHidden reports whether t, like time.Time, holds something but has no field with a key.
func isHidden(t reflect.Type, info *fields.Struct) bool {
	return len(info.Fields) == 0 &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous })
}

// wantsNames reports whether a struct has fields, and a list could fill none of them.
func wantsNames(info *fields.Struct) bool {
	return len(info.Fields) > 0 && !slices.ContainsFunc(info.Fields, func(f fields.Field) bool { return keyspace.IsIndex(f.Path[0]) })
}

// decodeFields looks for each field of s under a node or, if there is a rest,
// under a key that is itself missing.
func (p *planner) decodeFields(where absence, s slot) {
	info, err := structs.Of(s.v.Type())
	if err != nil {
		p.reject(where.under, s, err)
		return
	}
	var embedded []embedding
	places := make([]place, len(info.Fields))
	for i := range info.Fields {
		f := &info.Fields[i]
		places[i] = place{parent: s.at, name: f.GoName}
		field := slot{at: &places[i], layout: f.Layout, optional: f.Optional}
		var found []*node
		if where.rest == nil {
			found = p.findBelow(where.under, where.under, f.Path, func(key string) bool { return key != f.Saved && info.Claimed[key] })
		}
		fallen := len(found) == 0 && f.Fallback != nil
		if fallen {
			found = p.fallback(where, f)
		}
		var ok bool
		switch field.v, field.fresh, ok = p.reach(s, f.Index, len(found) == 1, &embedded); {
		case len(found) > 1:
			p.ambiguous(found, field)
		case len(found) == 0:
			p.missingField(p.extend(where, f.Saved), field)
		case !ok:
			p.reject(found[0], field, fault.Type("it is behind an embedded pointer that is nil and not exported"))
		case fallen:
			put(&p.falling, visit{found[0], f.Type}, true)
			p.decode(found[0], field)
			delete(p.falling, visit{found[0], f.Type})
		default:
			p.decode(found[0], field)
		}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (p *planner) fallback(where absence, f *fields.Field) (found []*node) {
	if where.rest == nil {
		found = p.find(where.under, f.Fallback)
	}
	if len(found) == 0 {
		found = p.find(p.space.Root, f.Fallback)
	}
	// A recursive type could follow a fallback for ever.
	return slices.DeleteFunc(slices.Clone(found), func(n *node) bool { return p.falling[visit{n, f.Type}] })
}

// embedding is what an embedded pointer points to, or will.
type embedding struct {
	index []int
	slot  slot
}

// reach returns the field of s at index. Embedded pointers on the way are
// made if it is wanted; if not, or if they cannot be, it returns a stand-in.
func (p *planner) reach(s slot, index []int, wanted bool, made *[]embedding) (v reflect.Value, fresh, ok bool) {
	for i, field := range index {
		if s.v = s.v.Field(field); i == len(index)-1 || s.v.Kind() != reflect.Pointer {
			continue
		}
		known := slices.IndexFunc(*made, func(e embedding) bool { return slices.Equal(e.index, index[:i+1]) })
		switch {
		case known >= 0:
			s = (*made)[known].slot
		case !s.v.IsNil():
			pointer := s.v
			if s.v, s.fresh = s.v.Elem(), false; wanted {
				p.claim(pointer, s.at)
				*made = append(*made, embedding{index[:i+1], s})
			}
		case wanted && s.v.CanSet():
			s = p.deref(s)
			*made = append(*made, embedding{index[:i+1], s})
		default:
			return reflect.New(s.v.Type().Elem().FieldByIndex(index[i+1:]).Type).Elem(), true, false
		}
	}
	return s.v, s.fresh, true
}

// extend follows a missing key as far as it goes.
func (p *planner) extend(where absence, key string) absence {
	where.rest = slices.Concat(where.rest, strings.Split(key, "."))
	for len(where.rest) > 1 {
		found := p.find(where.under, where.rest[:1])
		if len(found) != 1 {
			break
		}
		where = absence{found[0], where.rest[1:]}
	}
	return where
}

// missingField goes into a struct, whose fields may be optional or fall back,
// and are what the file would have to hold.
func (p *planner) missingField(where absence, s slot) {
	if t := s.v.Type(); t.Kind() == reflect.Struct && !s.optional && !structs.Opaque(t) && p.bestFit(t) < customFit {
		if info, err := structs.Of(t); err != nil || len(info.Fields) > 0 || t.NumField() == 0 {
			p.decodeFields(where, s)
			return
		}
	}
	p.missing(where, s)
}

func (p *planner) ambiguous(found []*node, s slot) {
	keys := make([]string, len(found))
	for i, n := range found {
		keys[i] = fault.Quote(n.Key())
		p.takeValue(n, s, false)
	}
	p.reject(found[0], s, fault.New(fault.ErrAmbiguous, "%s fit equally well; give the field a tag with the exact key", strings.Join(keys, " and ")))
}

// find returns the nodes that fit a path best.
func (p *planner) find(from *node, path []string) []*node {
	return p.findBelow(from, from, path, func(string) bool { return false })
}

// findBelow passes over the keys below top that are claimed, being the very name of another field.
func (p *planner) findBelow(top, n *node, path []string, claimed func(key string) bool) (found []*node) {
	follow := func(child *node) []*node {
		if len(path) == 1 {
			return []*node{child}
		}
		return p.findBelow(top, child.Unpacked(), path[1:], claimed)
	}
	exact := n.Child(path[0])
	if exact != nil {
		if found = follow(exact); len(found) > 0 {
			return found
		}
	}
	for _, child := range p.alike(n, path[0]) {
		if child != exact && len(found) < 2 && (len(path) > 1 || !claimed(child.KeyBelow(top))) {
			found = append(found, follow(child)...)
		}
	}
	return found
}

// alike returns the children whose names are name, letter case and underscores aside.
func (p *planner) alike(n *node, name string) (children []*node) {
	const maxScanned = 16
	var wantRoom, room [64]byte
	want := fields.Fold(wantRoom[:0], name)
	if len(n.Children) <= maxScanned {
		for i, child := range n.Children {
			if !bytes.Equal(fields.Fold(room[:0], child.Name), want) {
				continue
			} else if children == nil {
				children = n.Children[i : i+1 : i+1]
			} else {
				children = append(children, child)
			}
		}
		return children
	}
	index, ok := p.folded[n]
	if !ok {
		index = make(map[string][]*node, len(n.Children))
		for _, child := range n.Children {
			folded := string(fields.Fold(room[:0], child.Name))
			index[folded] = append(index[folded], child)
		}
		put(&p.folded, n, index)
	}
	return index[string(want)]
}
