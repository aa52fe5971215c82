package nested

import (
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/tensor"
)

func init() {
	walk.Tree.Children = Children
	walk.Tree.ChildrenUnread = childrenUnread
	walk.Tree.Items = Items
	walk.Tree.Segment = segment
	walk.Tree.EachPart = eachPart
	walk.Tree.Extras = extras
	walk.Tree.Edit = edit
	walk.Tree.Edited = isEdited
	walk.Tree.SnapshotExtras = snapshotExtras
	walk.Tree.ExtrasEdited = extrasEdited
	walk.Tree.IsFrame = isFrame
	walk.Tree.Note = func(object any) *any { return &object.(*Object).note }
}

// Walk calls visit for each leaf of tree, in the order of the file, and stops
// at the first error. An empty container is a leaf. A shared container is
// visited under each of its paths, but a cycle is not followed.
//
// Walk visits all entries, and the tensors among the extras. For a torch.nn.Module
// it visits only what state_dict would list.
//
// Before the first visit, Walk refuses a tree that exceeds the default limits
// on depth and sharing. The Walk method of codec.File uses the file's limits.
func Walk(tree any, visit func(path string, leaf any) error) error {
	return walk.Leaves(tree, false, scope.Default, func(path string, leaf any, _ bool) error { return visit(path, leaf) })
}

// WalkAll is [Walk] with all the extras, such as a module's plain attributes.
// The argument extra is true for leaves that Walk would not visit. An extra that only
// refers to values with other paths is skipped, though [Lookup] finds it.
func WalkAll(tree any, visit func(path string, leaf any, extra bool) error) error {
	return walk.Leaves(tree, true, scope.Default, visit)
}

// Children yields the entries directly inside v, each with its key as written in a path,
// and reports whether v is a container. It also accepts []any, map[string]any and
// map[string]*tensor.Tensor. Maps are yielded in key order.
func Children(v any) (children iter.Seq2[string, any], ok bool) {
	if walk.IsNilPointer(v) {
		return nil, false
	}
	switch v := v.(type) {
	case *Dict:
		return func(yield func(string, any) bool) { v.children(yield) }, true
	case *Object:
		return v.children, true
	case *Set:
		return Children(slices.Collect(v.All()))
	case map[string]any:
		return sorted(v), true
	case map[string]*tensor.Tensor:
		return sorted(v), true
	}
	items, ok := Items(v)
	if !ok {
		return nil, false
	}
	return func(yield func(string, any) bool) { indexed(items, yield) }, true
}

// childrenUnread implements walk.Tree.ChildrenUnread.
func childrenUnread(v any) (iter.Seq2[string, any], bool) {
	d, _ := v.(*Dict)
	if d == nil {
		return Children(v)
	}
	return func(yield func(string, any) bool) {
		for _, e := range d.entries {
			if !yield(segment(e.Key), walk.IfRead(e.Value)) {
				return
			}
		}
	}, true
}

// Items returns the items of a *List, a Tuple or a []any, and reports whether v is one.
func Items(v any) ([]any, bool) {
	switch v := v.(type) {
	case *List:
		if v != nil {
			return v.Items, true
		}
	case Tuple:
		return v, true
	case []any:
		return v, true
	}
	return nil, false
}

func indexed(items []any, yield func(string, any) bool) bool {
	for i, item := range items {
		if !yield(strconv.Itoa(i), item) {
			return false
		}
	}
	return true
}

func sorted[V any](m map[string]V) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func eachPart(v any, visit func(any)) {
	items, _ := Items(v)
	for _, item := range items {
		visit(item)
	}
	switch v := v.(type) {
	case Tuple, []any:
	case *List:
		visit(v.Origin)
	case *Dict:
		for _, e := range v.entries {
			visit(e.Key)
			visit(read(e.Value))
		}
		visit(v.Origin)
	case *Object:
		for _, part := range [...]any{v.Callee, v.Args, v.Keywords, v.State, v.DictItems, v.Extras, v.ListItems} {
			visit(part)
		}
	case *tensor.Tensor:
		attributes, _ := extras(v)
		for _, m := range attributes {
			visit(m.Value)
		}
	default:
		if children, ok := Children(v); ok {
			for _, child := range children {
				visit(child)
			}
		}
	}
}
