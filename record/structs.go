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

var errBehindNil = fault.Type("it is behind an embedded pointer that is nil and not exported")

// missingKey is a key that is not in the file: its deepest node that exists, and the segments after that.
type missingKey struct {
	under *node
	rest  []string
}

func (a missingKey) key() string {
	if a.under.Parent == nil {
		return strings.Join(a.rest, ".")
	}
	return a.under.Key() + "." + strings.Join(a.rest, ".")
}

func (p *planner) decodeStruct(n *node, s slot) {
	t := s.v.Type()
	switch info, err := structs.Of(t); {
	case n.Scalar() && len(n.Children) == 0 && isWrapper(t):
		p.decode(n, s.inside(s.v.Field(0), s.fresh))
	case err == nil && (hasOnlyUnexported(t, info) || n.Intact() && n.IsList() && needsNamedKeys(info)):
		p.mismatch(n, s)
	case p.enter(n, s) && !p.rejectLayout(n, s):
		p.decodeFields(missingKey{under: p.unpacked(n)}, s)
	}
}

// isWrapper reports whether t is a struct that only embeds another type.
func isWrapper(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Anonymous && t.Field(0).IsExported()
}

// hasOnlyUnexported reports whether t, like time.Time, holds something but has no field with a key.
func hasOnlyUnexported(t reflect.Type, info *fields.Struct) bool {
	return len(info.Fields) == 0 &&
		slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous })
}

// needsNamedKeys reports whether a struct has fields, and a list could fill none of them.
func needsNamedKeys(info *fields.Struct) bool {
	return len(info.Fields) > 0 && !slices.ContainsFunc(info.Fields, func(f fields.Field) bool { return keyspace.IsIndex(f.Path[0]) })
}

// decodeFields looks for each field of s under where.under. If where.rest is
// set, the struct's own key is missing, and only fallbacks can be found.
func (p *planner) decodeFields(where missingKey, s slot) {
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
		usesFallback := len(found) == 0 && f.Fallback != nil
		if usesFallback {
			found = p.fallback(where, f)
		}
		if len(found) == 0 && where.rest == nil {
			found = p.findExtra(where.under, f, field)
		}
		var ok bool
		field.v, field.fresh, ok = p.fieldByIndex(s, f.Index, len(found) == 1, &embedded)
		switch {
		case len(found) > 1:
			p.ambiguous(found, field)
		case len(found) == 0:
			p.missingField(p.extend(where, f.Saved), field)
		case !ok:
			p.reject(found[0], field, errBehindNil)
		case usesFallback:
			put(&p.activeFallbacks, visit{found[0], f.Type}, true)
			p.decode(found[0], field)
			delete(p.activeFallbacks, visit{found[0], f.Type})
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

func (p *planner) fallback(where missingKey, f *fields.Field) (found []*node) {
	if where.rest == nil {
		found = p.find(where.under, f.Fallback)
	}
	if len(found) == 0 {
		found = p.find(p.space.Root, f.Fallback)
	}
	// A recursive type could follow a fallback for ever.
	return slices.DeleteFunc(slices.Clone(found), func(n *node) bool { return p.activeFallbacks[visit{n, f.Type}] })
}

// embedding is what an embedded pointer points to, or will.
type embedding struct {
	index []int
	slot  slot
}

// fieldByIndex returns the field of s at index. Embedded pointers on the way are
// allocated if wanted is set. If not, or if they cannot be, it returns a scratch value.
func (p *planner) fieldByIndex(s slot, index []int, wanted bool, made *[]embedding) (v reflect.Value, fresh, ok bool) {
	for i, field := range index {
		s.v = s.v.Field(field)
		if i == len(index)-1 || s.v.Kind() != reflect.Pointer {
			continue
		}
		known := slices.IndexFunc(*made, func(e embedding) bool { return slices.Equal(e.index, index[:i+1]) })
		switch {
		case known >= 0:
			s = (*made)[known].slot
		case !s.v.IsNil():
			pointer := s.v
			s.v = s.v.Elem()
			s.fresh = false
			if wanted {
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

// extend appends key to where, and descends through the segments that exist.
func (p *planner) extend(where missingKey, key string) missingKey {
	where.rest = slices.Concat(where.rest, strings.Split(key, "."))
	for len(where.rest) > 1 {
		found := p.find(where.under, where.rest[:1])
		if len(found) != 1 {
			break
		}
		where = missingKey{found[0], where.rest[1:]}
	}
	return where
}

// missingField reports a field that has no key. For a struct it reports each of
// its fields instead, since those may be optional or have fallbacks.
func (p *planner) missingField(where missingKey, s slot) {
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
		p.markAllUsed(n, s, false)
	}
	p.reject(found[0], s, fault.New(fault.ErrAmbiguous, "%s fit equally well; give the field a tag with the exact key", strings.Join(keys, " and ")))
}

// find returns the nodes that fit a path best.
func (p *planner) find(from *node, path []string) []*node {
	return p.findBelow(from, from, path, func(string) bool { return false })
}

// findBelow is find, but skips keys below top that are claimed: the exact name of another field.
func (p *planner) findBelow(top, n *node, path []string, claimed func(key string) bool) (found []*node) {
	follow := func(child *node) []*node {
		if len(path) == 1 {
			return []*node{child}
		}
		return p.findBelow(top, p.unpacked(child), path[1:], claimed)
	}
	exact := n.Child(path[0])
	if exact != nil {
		found = follow(exact)
		if len(found) > 0 {
			return found
		}
	}
	for _, child := range p.foldedMatches(n, path[0]) {
		if child != exact && len(found) < 2 && (len(path) > 1 || !claimed(child.KeyBelow(top))) {
			found = append(found, follow(child)...)
		}
	}
	if len(found) == 0 && len(n.Children) > 0 && !isBytesKey(path[0]) {
		return p.findBytesKey(top, n, path, claimed)
	}
	return found
}

// foldedMatches returns the children whose names equal name, ignoring letter case and underscores.
func (p *planner) foldedMatches(n *node, name string) (children []*node) {
	const maxScanned = 16
	var wantBuf, buf [64]byte
	want := fields.Fold(wantBuf[:0], name)
	if len(n.Children) <= maxScanned {
		for i, child := range n.Children {
			if !bytes.Equal(fields.Fold(buf[:0], child.Name), want) {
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
			folded := string(fields.Fold(buf[:0], child.Name))
			index[folded] = append(index[folded], child)
		}
		put(&p.folded, n, index)
	}
	return index[string(want)]
}
