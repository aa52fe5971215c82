// Package walk visits a graph of containers as if it were a tree, after checking
// that its expansion is within the limits. It also decides where extras are listed.
package walk

import (
	"iter"
	"reflect"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Children yields what is inside a container, and reports whether v is one.
type Children func(v any) (iter.Seq2[string, any], bool)

// ID is equal for two references to one container or string.
type ID struct {
	address uintptr
	length  int
}

// IDOf returns the ID of a pointer, a map, a slice or a string. It is valid only
// while v is kept alive.
func IDOf(v any) ID {
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Pointer, reflect.Map:
		return ID{value.Pointer(), -1}
	case reflect.Slice, reflect.String:
		return ID{value.Pointer(), value.Len()}
	}
	return ID{}
}

// Leaves is nested.Walk under the given scope, or with all nested.WalkAll.
func Leaves(tree any, all bool, sc *scope.Scope, visit func(path string, leaf any, extra bool) error) error {
	return Keys(tree, all, sc, Cost{}, func(keys []string, leaf any, extra bool) error { return visit(strings.Join(keys, "."), leaf, extra) })
}

// Keys is Leaves with each path as a slice of keys, which visit must not keep.
// It first reserves the cost of what visit does keep.
func Keys(tree any, all bool, sc *scope.Scope, cost Cost, visit func(keys []string, leaf any, extra bool) error) error {
	return KeysUntil(tree, func(any) bool { return false }, all, sc, cost, visit)
}

// KeysUntil is Keys, but visits as one leaf each container for which whole is true.
func KeysUntil(tree any, whole func(any) bool, all bool, sc *scope.Scope, cost Cost, visit func(keys []string, leaf any, extra bool) error) error {
	w := walker{view: NewView(tree), whole: whole, all: all, scope: sc, visit: visit}
	children := w.view.Children(w.enters)
	size, err := Measure(tree, func(v any) (iter.Seq2[string, any], bool) {
		inside, ok := children(v)
		return inside, ok && !whole(v)
	}, sc)
	if err == nil {
		err = size.checkWalk(sc)
	}
	if err == nil {
		err = size.Reserve(cost, sc)
	}
	if err != nil {
		return err
	}
	if size.Cyclic {
		w.ancestors = map[ID]bool{}
	}
	return w.walk(tree, Entry)
}

type walker struct {
	view      *View
	whole     func(container any) bool
	all       bool
	scope     *scope.Scope
	steps     int64
	visit     func(keys []string, leaf any, extra bool) error
	keys      []string
	ancestors map[ID]bool // nil if there is no cycle
}

func (w *walker) enters(m Member) bool { return w.all || Walked(m) }

func (w *walker) leaf(v any, kind Kind) error {
	extra := kind == Attribute || kind == Part && !isTensor(v)
	if extra && !w.all {
		return nil
	}
	return w.visit(w.keys, v, extra)
}

func (w *walker) walk(v any, kind Kind) error {
	w.steps++
	if err := w.scope.Poll(w.steps); err != nil {
		return err
	}
	members, ok := w.view.Members(v)
	if !ok || w.whole(v) {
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
	return w.walkMembers(v, members, kind)
}

// walkMembers visits v itself if it has only hidden members, which come last.
func (w *walker) walkMembers(v any, members iter.Seq[Member], kind Kind) error {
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
