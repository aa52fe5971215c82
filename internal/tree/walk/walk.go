// Package walk visits the value tree. Containers may be shared and may contain themselves,
// so it first measures the expanded tree against the limits. It also decides under which
// path each extra is listed.
package walk

import (
	"cmp"
	"iter"
	"reflect"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Children yields what is inside a container, and reports whether v is one.
type Children func(v any) (iter.Seq2[string, any], bool)

// ID is equal for two references to one container or string. It keeps that value
// alive, so that no later value can get its address, and with it the same ID.
type ID struct {
	address *byte // only compared
	length  int
}

// IDOf returns the ID of a pointer, a map, a slice or a string.
func IDOf(v any) ID {
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Pointer, reflect.Map:
		return ID{(*byte)(value.UnsafePointer()), -1}
	case reflect.Slice, reflect.String:
		return ID{(*byte)(value.UnsafePointer()), value.Len()}
	}
	return ID{}
}

// Leaves is nested.Walk under the limits of sc or, if all is set, nested.WalkAll.
func Leaves(tree any, all bool, sc *scope.Scope, visit func(path string, leaf any, extra bool) error) error {
	w := Walker{Scope: sc, All: all}
	w.Visit = func(keys []string, leaf any, extra bool) error { return visit(strings.Join(keys, "."), leaf, extra) }
	return w.Walk(tree)
}

// Walker visits the leaves of a tree in order. Its functions must not keep the slice of keys.
type Walker struct {
	Scope *scope.Scope
	Visit func(keys []string, leaf any, extra bool) error
	Leave func(keys []string, container any) error // if set, called after a container's members
	All   bool                                     // visit all the extras too
	Cost  Cost                                     // the memory that Visit keeps; reserved before the first visit
	Whole func(container any) bool                 // if set, picks containers to visit as leaves
	Cycle error                                    // if set, returned for a tree that contains itself

	Stored Amount // the size of the tree, which Walk sets before the first visit

	view      *View
	steps     int64
	keys      []string
	ancestors map[ID]bool // nil if the tree has no cycle
}

// Walk checks tree against the limits, and then visits its leaves.
func (w *Walker) Walk(tree any) error {
	w.view = NewView(tree)
	children := w.view.Children(w.enters)
	size, err := Measure(tree, func(v any) (iter.Seq2[string, any], bool) {
		inside, ok := children(v)
		return inside, ok && !w.isWhole(v)
	}, w.Scope)
	if size.Cyclic {
		w.ancestors = map[ID]bool{}
		err = cmp.Or(err, w.Cycle)
	}
	if err := cmp.Or(err, size.checkWalk(w.Scope), size.Reserve(w.Cost, w.Scope)); err != nil {
		return err
	}
	w.Stored = size.Stored
	return w.walk(tree, Entry)
}

func (w *Walker) isWhole(v any) bool { return w.Whole != nil && w.Whole(v) }

func (w *Walker) enters(m Member) bool { return w.All || Walked(m) }

func (w *Walker) leaf(v any, kind Kind) error {
	extra := kind == Attribute || kind == Part && !isTensor(v)
	if extra && !w.All {
		return nil
	}
	return w.Visit(w.keys, v, extra)
}

func (w *Walker) walk(v any, kind Kind) error {
	w.steps++
	if err := w.Scope.Poll(w.steps); err != nil {
		return err
	}
	members, ok := w.view.Members(v)
	if !ok || w.isWhole(v) {
		return w.leaf(v, kind)
	}
	if w.ancestors != nil {
		id := IDOf(v)
		if w.ancestors[id] {
			return nil
		}
		w.ancestors[id] = true
		defer delete(w.ancestors, id)
	}
	if err := w.walkMembers(v, members, kind); err != nil || w.Leave == nil {
		return err
	}
	return w.Leave(w.keys, v)
}

// walkMembers treats v as a leaf too if it has no members or only hidden ones. Hidden members come last.
func (w *Walker) walkMembers(v any, members iter.Seq[Member], kind Kind) error {
	empty := true
	for m := range members {
		if empty && m.Kind.Hidden() {
			if err := w.leaf(v, kind); err != nil {
				return err
			}
		}
		empty = false
		if m.Alias || !w.enters(m) {
			continue
		}
		w.keys = append(w.keys, m.Key)
		if err := w.walk(m.Value, max(kind, m.Kind)); err != nil {
			return err
		}
		w.keys = w.keys[:len(w.keys)-1]
	}
	if empty {
		return w.leaf(v, kind)
	}
	return nil
}

// Ambiguous reports that two different lists of keys join to one path.
func Ambiguous(first, second []string) error {
	err := fault.New(fault.ErrAmbiguous, "two values have this path: %s and %s", Subscripts(first), Subscripts(second))
	return fault.AtKey(err, strings.Join(first, "."))
}

// Subscripts formats keys so that their boundaries show: ["a"]["b.c"].
func Subscripts(keys []string) string {
	var b strings.Builder
	for _, key := range keys {
		b.WriteString("[" + fault.Quote(key) + "]")
	}
	return b.String()
}

// IsNilPointer reports whether v is a typed nil, which a tree treats as None.
func IsNilPointer(v any) bool {
	value := reflect.ValueOf(v)
	return value.Kind() == reflect.Pointer && value.IsNil()
}
