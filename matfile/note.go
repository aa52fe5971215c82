package matfile

import (
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// note records the objects that a value was decoded from, so that a save can write them again.
// A value carries its own note wherever it is moved. A string cannot, so a dict also has the notes of all that it holds.
type note struct {
	stored *nested.Object // the opaque value, if this is the note of an object that was decoded
	scalar any            // what that became, if it is a string
	parts  map[any]*note  // by key or index, if this is the note of a struct or a cell
}

func (n *note) add(key any, part *note) {
	if n.parts == nil {
		n.parts = map[any]*note{}
	}
	n.parts[key] = part
}

// marker returns an Origin that says what a dict or a list was in MATLAB.
func marker(class string) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: class}, Construction: nested.Named}
}

// holderOf returns the object that keeps the note of a container, or nil.
func holderOf(v any) *nested.Object {
	switch v := v.(type) {
	case *nested.Dict:
		return v.Origin
	case *nested.List:
		return v.Origin
	}
	o, _ := v.(*nested.Object)
	return o
}

// noteOf returns the note that v carries, or nil.
func noteOf(v any) *note {
	var carried any
	if t, ok := v.(*tensor.Tensor); ok && t != nil {
		carried = (*array.Array)(t).Origin()
	} else if o := holderOf(v); o != nil {
		carried = walk.Tree.Note(o).Value
	}
	n, _ := carried.(*note)
	return n
}

// annotate returns v with its note. That is n, unless another reference to v came first.
func annotate(v any, n *note) (any, *note) {
	if first := noteOf(v); first != nil {
		return v, first
	}
	if t, ok := v.(*tensor.Tensor); ok && t != nil {
		(*array.Array)(t).SetOrigin(n)
	} else if o := holderOf(v); o != nil {
		walk.Tree.Note(o).Value = n
	} else if _, ok := v.(string); ok {
		n.scalar = v
	}
	return v, n
}

// blockOf returns the subsystem data that an opaque value of version 5 refers to, or nil.
func blockOf(v any) *tensor.Tensor {
	if o, ok := v.(*nested.Object); ok && len(o.Args) == opaqueArgs {
		block, _ := o.Args[opaqueSubsystem].(*tensor.Tensor)
		return block
	}
	return nil
}

// needsBlock reports whether a value that stays inert, such as an anonymous function, has contents in the subsystem.
func needsBlock(o *nested.Object) (needs bool) {
	walk.Once(o, func(v any) { needs = needs || blockOf(v) != nil })
	return needs
}

// replaceChildren replaces, in place, the values in a struct, a cell or an old-style object. It stops at f's first error.
func replaceChildren(v any, f *walk.Failure, replace func(key, child any) any) {
	d, _ := v.(*nested.Dict)
	items, _ := nested.Items(v)
	if o, ok := v.(*nested.Object); ok {
		d, _ = o.State.(*nested.Dict)
		items = o.ListItems
	}
	for key, child := range d.All() {
		if d.Set(key, replace(key, child)); f.FailedAt(key) {
			return
		}
	}
	for i, item := range items {
		if items[i] = replace(int64(i), item); f.FailedAtIndex(i) {
			return
		}
	}
}
