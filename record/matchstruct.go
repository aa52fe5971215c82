package record

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
)

// structMatcher finds a key for each field of a struct.
type structMatcher struct {
	*matcher
	fallbacks map[visit]bool // the fallback keys being matched now, so that a recursive type does not loop on one
}

func (m *structMatcher) matchStruct(n *node, s slot) error {
	t := s.v.Type()
	switch info, err := structs.Of(t); {
	case n.Scalar() && len(n.Children) == 0 && isWrapper(t):
		m.match(n, s.inside(s.v.Field(0), s.fresh))
		return nil
	case err == nil && (hasOnlyUnexported(t, info) || n.Intact() && n.IsList() && needsNamedKeys(info)), !m.enter(n, s):
		return errMismatch
	}
	if err := checkNoLayout(s.layout, n.Tensors > 0); err != nil {
		return err
	}
	return m.matchFields(missingKey{under: m.meter.unpacked(n)}, s, false)
}

// matchFields looks for each field of s under where.under, by its name or else by its position.
// If where.rest is set, the struct's own key is missing, and only fallbacks can be found.
func (m *structMatcher) matchFields(where missingKey, s slot, byPosition bool) error {
	info, err := structs.Of(s.v.Type())
	if err != nil {
		return err
	}
	var embedded []embedding
	paths := make([]fieldPath, len(info.Fields))
	for i := range info.Fields {
		f := &info.Fields[i]
		paths[i] = fieldPath{parent: s.at, name: f.GoName}
		field := slot{at: &paths[i], layout: f.Layout, optional: f.Optional}
		key := f.Saved
		var found []*node
		var isFallback bool
		if byPosition {
			key = strconv.Itoa(i)
			found = m.find.path(where.under, key)
		} else {
			found, isFallback = m.keysFor(where, info, f, field)
		}
		var settable bool
		field.v, field.fresh, settable = m.place.field(s, f.Index, len(found) == 1, &embedded)
		switch {
		case len(found) > 1:
			m.ambiguous(found, field)
		case len(found) == 0:
			m.missingField(m.find.extend(where, key), field)
		case !settable:
			m.settle(found[0], field, fault.Type("the field is behind an embedded pointer that is nil and not exported"))
		case isFallback:
			put(&m.fallbacks, visit{found[0], f.Type}, true)
			m.match(found[0], field)
			delete(m.fallbacks, visit{found[0], f.Type})
		default:
			m.match(found[0], field)
		}
	}
	return nil
}

// keysFor returns the keys that fit a field best: by its name, then by its fallback, then among the hidden extras.
func (m *structMatcher) keysFor(where missingKey, info *fields.Struct, f *fields.Field, s slot) (found []*node, isFallback bool) {
	exists := where.rest == nil
	if exists {
		found = m.find.field(where.under, info, f)
	}
	isFallback = len(found) == 0 && f.Fallback != nil
	if isFallback {
		found = slices.DeleteFunc(m.find.fallback(where, f), func(n *node) bool { return m.fallbacks[visit{n, f.Type}] })
	}
	if len(found) > 0 || !exists {
		return found, isFallback
	}
	found = m.find.extra(where.under, f.Path, false)
	if len(found) == 0 || !s.optional && !m.allowMissing {
		return found, isFallback
	}
	// A field that may be missing takes only an extra that fits it. An nn.Identity counts as no layer.
	if o, _ := found[0].Container.(*nested.Object); len(found) > 1 || o != nil && o.IsModule() && found[0].Tensors == 0 {
		return nil, false
	}
	problems, _, undo := m.trial(func() { m.match(found[0], s.inside(newValue(f.Type), true)) })
	undo()
	if len(problems) > 0 {
		return nil, false
	}
	return found, isFallback
}

// missingField reports a field that has no key. For a struct it reports each of
// its fields instead, since those may be optional or have fallbacks.
func (m *structMatcher) missingField(where missingKey, s slot) {
	if t := s.v.Type(); t.Kind() == reflect.Struct && !s.optional && !structs.Opaque(t) && !m.custom.converts(t) {
		if info, err := structs.Of(t); err != nil || len(info.Fields) > 0 || t.NumField() == 0 {
			m.settle(where.under, s, m.matchFields(where, s, false))
			return
		}
	}
	m.problems.missing(where, s.at, s.optional || m.allowMissing)
}

func (m *structMatcher) ambiguous(found []*node, s slot) {
	keys := make([]string, len(found))
	for i, n := range found {
		keys[i] = fault.Quote(n.Key())
		m.uses.addAll(n, s, false)
	}
	m.settle(found[0], s, fault.New(fault.ErrAmbiguous, "%s fit equally well; give the field a tag with the exact key", strings.Join(keys, " and ")))
}
