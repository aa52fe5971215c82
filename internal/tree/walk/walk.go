// Package walk visits a graph of containers as if it were a tree, after checking
// that its expansion is within the limits. Callers pass nested.Children as the Children.
package walk

import (
	"iter"
	"reflect"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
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

// Leaves is nested.Walk under the given limits.
func Leaves(tree any, children Children, limits *limit.Limits, visit func(path string, leaf any) error) error {
	return Keys(tree, children, limits, func(keys []string, leaf any) error { return visit(strings.Join(keys, "."), leaf) })
}

// Keys is Leaves with each path as a slice of keys, which visit must not keep.
func Keys(tree any, children Children, limits *limit.Limits, visit func(keys []string, leaf any) error) error {
	cyclic, err := Measure(tree, children, limits)
	if err != nil {
		return err
	}
	w := walker{children: children, visit: visit}
	if cyclic {
		w.ancestors = map[ID]bool{}
	}
	return w.walk(tree)
}

type walker struct {
	children  Children
	visit     func(keys []string, leaf any) error
	keys      []string
	ancestors map[ID]bool // nil if there is no cycle
}

func (w *walker) walk(v any) error {
	children, ok := w.children(v)
	if !ok {
		return w.visit(w.keys, v)
	}
	if w.ancestors != nil {
		id := IDOf(v)
		if w.ancestors[id] {
			return nil
		}
		w.ancestors[id] = true
		defer delete(w.ancestors, id)
	}
	empty := true
	for key, child := range children {
		empty = false
		w.keys = append(w.keys, key)
		if err := w.walk(child); err != nil {
			return err
		}
		w.keys = w.keys[:len(w.keys)-1]
	}
	if empty {
		return w.visit(w.keys, v)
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
