package datafile

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// ForSave returns a value and its attributes as they are to be written. Package codec documents it.
func ForSave(v any, attributes *nested.Dict) (any, *nested.Dict) {
	attributes = withoutNull(v, attributes)
	if form, ok := stored.Carried(v).(*storedForm); ok {
		if form.unpacked != nil && form.editsPacking(attributes) { // they describe the values, and not the codes
			return form.unpacked, attributes
		}
		return v, form.withEdits(attributes)
	}
	if columns, ok := v.(*nested.Dict); ok && isDataFrame(&Node{Attributes: attributes}) {
		return v, withColumnOrder(columns, attributes)
	}
	return maskText(v, attributes)
}

// storedForm is the note on a stored value. It has the attributes without which that would mean something else.
type storedForm struct {
	stored   *nested.Dict // with those of its children
	meant    *nested.Dict // as the load gave them
	unpacked any          // what the value means, if it is packed
}

// withEdits returns the stored attributes, with the caller's changes to those that the load gave.
// given may be those of another value, which had the same key, so they cannot change how this one is laid out.
func (f *storedForm) withEdits(given *nested.Dict) *nested.Dict {
	namesKind := func(key any) bool { return f.unpacked == nil && (key == encodingKey || key == versionKey) }
	edited := metadata.Copy(f.stored)
	for key := range f.meant.Keys() {
		if _, kept := given.Get(key); !kept && !namesKind(key) {
			edited.Delete(key)
		}
	}
	for key, v := range given.All() {
		switch _, isMeant := f.meant.Get(key); {
		case !isMeant && f.isLayout(given, key):
		case !isMeant && key != orderedKey:
			add(edited, key, v)
		case f.isEdited(given, key) && !namesKind(key):
			edited.Set(key, v)
		}
	}
	return edited
}

// isLayout reports whether one of the given attributes would say how the stored value is to be read.
func (f *storedForm) isLayout(given *nested.Dict, key any) bool {
	switch key {
	case pandasKey, "h5sparse_format", "h5sparse_shape":
		return true
	case "shape":
		return isSparse(groupWith(f.stored))
	}
	v, _ := given.Get(key)
	_, ofChild := v.(*nested.Dict)
	other := groupWith(given)
	return ofChild && (isPandas(other) || isSparse(other) || isCategorical(other))
}

func groupWith(attributes *nested.Dict) *Node {
	return &Node{Attributes: attributes, Children: new(nested.Dict)}
}

// add sets an attribute unless it is there. A dict is the attributes of a child, and is added by the same rule.
func add(attributes *nested.Dict, key, v any) {
	old, has := attributes.Get(key)
	child, hasChild := old.(*nested.Dict)
	added, isDict := v.(*nested.Dict)
	switch {
	case !has:
		attributes.Set(key, v)
	case hasChild && isDict:
		child = metadata.Copy(child)
		for key, v := range added.All() {
			add(child, key, v)
		}
		attributes.Set(key, child)
	}
}

func (f *storedForm) isEdited(given *nested.Dict, key any) bool {
	now, has := given.Get(key)
	was, had := f.meant.Get(key)
	return has != had || !reflect.DeepEqual(now, was)
}

func (f *storedForm) editsPacking(given *nested.Dict) bool {
	return slices.ContainsFunc(packingKeys, func(key string) bool { return f.isEdited(given, key) })
}

// forCaller returns a copy of a meant value, whose edits then leave v as it is. If now is set, nothing stays unread.
func forCaller(v any, now bool) (copied any, err error) {
	switch v := v.(type) {
	case *walk.Unread:
		read := func() (any, error) { return copyRead(walk.Read(v)) }
		if now {
			return read()
		}
		return walk.NewUnread(v.HasTensors, read), nil
	case *nested.List:
		return nested.NewList(slices.Clone(v.Items)...), nil
	case *nested.Dict:
		return copyDict(v, now)
	}
	return v, nil
}

// copyRead also copies a tensor, since one that was computed is no view of a stored one.
func copyRead(v any, err error) (any, error) {
	t, isTensor := v.(*tensor.Tensor)
	if err != nil || !isTensor {
		copied, copyErr := forCaller(v, true)
		return copied, cmp.Or(err, copyErr)
	}
	elements, err := tensor.Bytes(t)
	if err != nil {
		return nil, err
	}
	return tensor.FromBytes(t.DType(), elements, t.Shape()...)
}

func copyDict(d *nested.Dict, now bool) (copied *nested.Dict, err error) {
	copied = new(nested.Dict)
	children, _ := walk.Tree.ChildrenUnread(d)
	for name, child := range children {
		if child, err = forCaller(child, now); err != nil {
			return nil, err
		}
		copied.Set(name, child)
	}
	if d.Origin != nil {
		copied.Origin = new(*d.Origin)
	}
	if d.Origin != nil && d.Origin.Extras != nil {
		copied.Origin.Extras, err = copyDict(d.Origin.Extras, now)
	}
	return copied, err
}

// unedited returns a function that gives a meant value to a save. If that cannot rely on the stored form, the value equals no other.
func unedited(meant any, in *source.Source) func() (any, error) {
	isGone := in.Closed
	if in.Eager() {
		isGone = func() bool { return false }
	}
	return func() (any, error) {
		v, _ := walk.Read(meant) // the caller's copy has any error too
		if isGone() || sharesCells(v) {
			return struct{}{}, nil
		}
		return v, nil
	}
}

// sharesCells reports whether v has a list with an item that can be edited in place. The caller's copy has that item too, so the edit would not show.
func sharesCells(v any) bool {
	if d, ok := v.(*nested.Dict); ok {
		for _, column := range d.All() {
			if sharesCells(column) {
				return true
			}
		}
		return d.Origin != nil && d.Origin.Extras != nil && sharesCells(d.Origin.Extras)
	}
	items, _ := nested.Items(v)
	return slices.ContainsFunc(items, func(item any) bool {
		switch item.(type) {
		case nil, bool, int64, float64, string, *nested.Object:
			return false
		}
		return true
	})
}
