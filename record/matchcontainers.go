package record

import (
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// containerMatcher finds the entries of maps, and the items of slices and arrays.
type containerMatcher struct {
	*matcher
	compact bool // gaps in the indexes are closed
}

// matchMap adds to a map. An entry that it already has is filled as a field would be.
func (m *containerMatcher) matchMap(n *node, s slot) error {
	t := s.v.Type()
	n = m.meter.unpacked(n)
	entries, err := m.mapEntries(n, s)
	if err != nil {
		return err
	}
	dst := m.place.makeMap(s)
	texts := bytesKeys(n)
	for _, child := range entries {
		name := child.KeyBelow(n)
		if text, ok := texts[name]; ok {
			name = text
		}
		key, err := mapKey(t.Key(), name)
		if t.Key().Kind() == reflect.String {
			name = fault.Quote(name)
		}
		value := newValue(t.Elem())
		entry := s.element(value, name, true)
		if err != nil {
			if child.Tensors == 0 { // a tensor is reported as unused
				m.settle(child, entry, err)
			}
			continue
		}
		if old := dst.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		if err := m.meter.reserve(budget.Placement + 2*int64(t.Elem().Size()) + 2*int64(len(name))); err != nil {
			return err
		}
		if l := child.Leaf; l == nil || !l.Extra || !stored.IsActivationScale(child.Name) {
			m.match(child, entry)
		} else if len(m.attempt(child, entry, m.dispatch)) > 0 { // a map of layers fits the quantized model too
			continue
		}
		m.place.atCommit(func() { dst.SetMapIndex(key, value) })
	}
	return nil
}

// mapEntries returns the nodes below n that become the entries of the map s.
func (m *containerMatcher) mapEntries(n *node, s slot) ([]*node, error) {
	t := s.v.Type()
	if t.Key().Kind() != reflect.String && !hasMethods(t.Key(), textUnmarshalerType) {
		return n.Children, nil
	}
	// Splitting keys at dots would merge a config's {"a": {...}, "a.b": {...}} into one entry.
	if keyspace.HasOverlappingKeys(n) {
		entries, err := keyspace.SeparateEntries(n, m.meter.scope)
		mixesFlatKeys := t.Elem().Kind() != reflect.Interface && slices.ContainsFunc(entries, (*node).Scalar)
		if !mixesFlatKeys {
			return entries, m.uses.whole(n, s, err)
		}
	}
	return m.find.entries(n, t.Elem()), nil
}

func mapKey(t reflect.Type, name string) (reflect.Value, error) {
	key := newValue(t)
	number := parseInteger(name)
	if text, ok := receiver[encoding.TextUnmarshaler](key); ok && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array || number == nil) {
		return key, typeError(text.UnmarshalText([]byte(name)))
	}
	switch {
	case t.Kind() == reflect.String:
		key.SetString(name)
		return key, nil
	case number != nil && (key.CanInt() || key.CanUint()):
		if err := setScalar(key, number); !isMismatch(err) {
			return key, err
		}
	}
	return key, fault.Type("the key %s is not a valid %v", fault.Quote(name), t)
}

// parseInteger returns nil unless name is a 64-bit integer as Python writes it.
func parseInteger(name string) any {
	if name == "-0" || !keyspace.IsIndex(strings.TrimPrefix(name, "-")) {
		return nil
	}
	if i, err := strconv.ParseInt(name, 10, 64); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(name, 10, 64); err == nil {
		return new(big.Int).SetUint64(u)
	}
	return nil
}

// matchList fills a slice or an array from numeric segments.
func (m *containerMatcher) matchList(n *node, s slot) error {
	items, packed := n.Packed()
	children := n.Numbered()
	length := len(items) + len(children) // a packed list has no children
	isList := length > 0 || packed || n.IsList()
	switch t := s.v.Type(); {
	case !isList && n.Leaf == nil:
		if mayBeOnlyItem(n, s.v) && len(m.attempt(n, s, m.matchOnlyItem)) == 0 {
			return nil
		}
		return fault.Type("%v needs the keys 0, 1, ..., but there is %s", t, describe(n))
	case !isList && n.Scalar():
		return errMismatch
	case n.Tensors > 0 && (t.Kind() == reflect.Array || s.v.Len() > 0):
		return m.matchLayers(n, children, s)
	case t.Kind() == reflect.Array && length != t.Len():
		return fault.Shape("%d items do not fit %v", length, t)
	}
	if err := checkNoGap(children); err != nil && !m.compact {
		return err
	}
	list, err := m.place.makeList(s, length)
	if err != nil {
		return err
	}
	m.matchPacked(n, items, list)
	for i, child := range children {
		m.match(child, list.element(list.v.Index(i), strconv.Itoa(i), list.fresh))
	}
	return nil
}

// mayBeOnlyItem reports whether n is a dict, and list can hold just one struct.
// MATLAB does not tell a struct from an array of one.
func mayBeOnlyItem(n *node, list reflect.Value) bool {
	holdsOne := list.Len() == 1 || list.Len() == 0 && list.Kind() == reflect.Slice
	return holdsOne && n.Intact() && objectAt(n) == nil && isRow(pointee(list.Type().Elem()))
}

// matchOnlyItem fills the one struct of s from n, which must have a key for it.
func (m *containerMatcher) matchOnlyItem(n *node, s slot) error {
	list := s.v
	if list.Len() == 0 {
		list = reflect.MakeSlice(list.Type(), 1, 1)
		m.place.setLater(s.v, list)
	}
	if _, uses, _ := m.trial(func() { m.match(n, s.inside(list.Index(0), s.v.Len() == 0)) }); len(uses) == 0 {
		return errMismatch
	}
	return nil
}

// matchPacked fills s from a list of scalars. It stops at the first problem, since a list may have millions.
func (m *containerMatcher) matchPacked(n *node, items []any, s slot) {
	m.meter.workLeft -= int64(len(items))
	element := s.v.Type().Elem()
	direct := s.fresh && s.layout == nil && element.PkgPath() == "" && !m.custom.converts(element)
	before := len(m.problems.problems)
	for i := 0; i < len(items) && len(m.problems.problems) == before && m.meter.err == nil; i++ {
		if direct && setScalar(s.v.Index(i), items[i]) == nil {
			continue
		}
		item := n.Item(i, items[i])
		m.match(item, s.element(s.v.Index(i), item.Name, s.fresh))
	}
}

// matchLayers fills an array, or a slice that has elements, in place with tensors, as for a model's layers.
// Its indexes are like a struct's fields: one may be missing, and those past its end are unused.
func (m *containerMatcher) matchLayers(n *node, children []*node, s slot) error {
	if err := checkNoGap(children); err != nil {
		if last, ok := keyspace.Number(children[len(children)-1].Name); !m.allowMissing || !ok || last >= s.v.Len() {
			return err
		}
	}
	if len(children) > s.v.Len() && !m.allowUnused {
		return fault.Shape("the file has %d items, but the field has %d", len(children), s.v.Len())
	}
	for i := range s.v.Len() {
		name := strconv.Itoa(i)
		item := s.element(s.v.Index(i), name, s.fresh && s.v.Kind() == reflect.Array)
		child := n.Child(name)
		if child == nil {
			m.structs.missingField(missingKey{n, []string{name}}, item)
			continue
		}
		if s.v.Kind() == reflect.Slice {
			m.place.claim(item.v.Addr(), item.at)
		}
		m.match(child, item)
	}
	return nil
}

// checkNoGap returns an error unless the sorted indexes are 0, 1, ...
func checkNoGap(numbered []*node) error {
	if len(numbered) == 0 || numbered[len(numbered)-1].Name == strconv.Itoa(len(numbered)-1) {
		return nil
	}
	gap := 0
	for numbered[gap].Name == strconv.Itoa(gap) {
		gap++
	}
	const maxNamed = 6
	var names []string
	for _, n := range numbered[:min(len(numbered), maxNamed)] {
		names = append(names, fmt.Sprintf("%.24s", n.Name))
	}
	if len(numbered) > maxNamed {
		names = append(names, "...")
	}
	return fault.Shape("the indexes %s have a gap at %d; close it with record.CompactIndexes(), or use a map[int]", strings.Join(names, ", "), gap)
}
