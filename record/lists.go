package record

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// decodeList fills a slice or an array from numeric segments. One that already has
// a length and gets tensors is taken for a model's layers, and is filled in place.
func (p *planner) decodeList(n *node, s slot) {
	if !p.enter(n, s) {
		return
	}
	items, packed := n.Packed()
	children := n.Numbered()
	length := len(items)
	if !packed {
		length = len(children)
	}
	isArray := s.v.Kind() == reflect.Array
	switch {
	case length == 0 && !packed && !n.IsList() && n.Leaf == nil:
		if p.decodeOnlyItem(n, s) {
			return
		}
		p.reject(n, s, fault.Type("%v needs the keys 0, 1, ..., but there is %s", s.v.Type(), describe(n)))
	case length == 0 && !packed && !n.IsList() && n.Scalar():
		p.mismatch(n, s)
	case n.Tensors > 0 && (isArray || s.v.Len() > 0):
		p.decodeLayers(n, children, s)
	case isArray && length != s.v.Len():
		p.reject(n, s, fault.Shape("%d items do not fit %v", length, s.v.Type()))
	case !p.rules.Compact && p.rejectGap(n, children, s):
	case !isArray && !p.reserve(int64(length)*int64(s.v.Type().Elem().Size())):
	default:
		list := s
		if !isArray {
			list.v = reflect.MakeSlice(s.v.Type(), length, length)
			list.fresh = true
			p.set(s, list.v)
		}
		p.decodeItems(n, items, list)
		for i, child := range children {
			p.decode(child, s.element(list.v.Index(i), strconv.Itoa(i), list.fresh))
		}
	}
}

// decodeOnlyItem reports whether n is a dict that fits the one struct of a slice.
// MATLAB does not tell a struct from an array of one.
func (p *planner) decodeOnlyItem(n *node, s slot) bool {
	t := s.v.Type()
	if !n.Intact() || objectAt(n) != nil || !isRow(pointee(t.Elem())) || s.v.Len() > 1 || t.Kind() == reflect.Array && t.Len() != 1 {
		return false
	}
	return len(p.attempt(func() {
		list := s
		if s.v.Len() == 0 {
			list.v = reflect.MakeSlice(t, 1, 1)
			p.setLater(s.v, list.v)
		}
		before := len(p.taken)
		p.decode(n, list.inside(list.v.Index(0), s.v.Len() == 0))
		if len(p.taken) == before {
			p.mismatch(n, s)
		}
	})) == 0
}

// decodeItems stops at the first problem, since a list may have millions.
func (p *planner) decodeItems(n *node, items []any, s slot) {
	p.workLeft -= int64(len(items))
	element := s.v.Type().Elem()
	simple := s.fresh && s.layout == nil && element.PkgPath() == "" && p.bestFit(element) < customFit
	for i, problems := 0, len(p.problems); i < len(items) && len(p.problems) == problems && p.stop == nil; i++ {
		if simple {
			if ok, err := setScalar(s.v.Index(i), items[i]); ok && err == nil {
				continue
			}
		}
		item := n.Item(i, items[i])
		p.decode(item, s.element(s.v.Index(i), item.Name, s.fresh))
	}
}

// decodeLayers treats the indexes of s as a struct's fields: one may be
// missing, and those past its end are unused.
func (p *planner) decodeLayers(n *node, children []*node, s slot) {
	last := 0
	ok := true
	if len(children) > 0 {
		last, ok = keyspace.Number(children[len(children)-1].Name)
	}
	if partial := p.allowMissing && ok && last < s.v.Len(); !partial && p.rejectGap(n, children, s) {
		return
	}
	if len(children) > s.v.Len() && !p.allowUnused {
		p.reject(n, s, fault.Shape("the file has %d items, but the field has %d", len(children), s.v.Len()))
		return
	}
	for i := range s.v.Len() {
		name := strconv.Itoa(i)
		item := s.element(s.v.Index(i), name, s.fresh && s.v.Kind() == reflect.Array)
		if child := n.Child(name); child != nil {
			if s.v.Kind() == reflect.Slice {
				p.claim(item.v.Addr(), item.at)
			}
			p.decode(child, item)
		} else {
			p.missingField(missingKey{n, []string{name}}, item)
		}
	}
}

// rejectGap reports, as a problem, indexes that are not 0, 1, ...
func (p *planner) rejectGap(n *node, children []*node, s slot) bool {
	if len(children) == 0 || children[len(children)-1].Name == strconv.Itoa(len(children)-1) {
		return false
	}
	const maxListed = 6
	var names []string
	missing := -1
	for i, child := range children {
		if missing < 0 && child.Name != strconv.Itoa(i) {
			missing = i
		}
		if i < maxListed {
			names = append(names, child.Name[:min(len(child.Name), 24)])
		} else if i == maxListed {
			names = append(names, "...")
		}
	}
	p.reject(n, s, fault.Shape("the indexes %s have a gap at %d; close it with record.CompactIndexes(), or use a map[int]",
		strings.Join(names, ", "), missing))
	return true
}
