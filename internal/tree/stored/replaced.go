package stored

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Replaced is a group or an array that a convention replaced by its meaning, or a group that has such children.
type Replaced struct {
	Meant         any // the caller has a [Copy]
	MeantMetadata *nested.Dict

	Value    any          // as it is stored
	Metadata *nested.Dict // nil if it cannot be written back
	Loss     string       // what is lost if it is not; may be empty
	Dotted   bool         // its group has an attribute of its name, so there its metadata has keys such as name.units

	children map[string]*Replaced
}

// IsLazyMetadata tells walk.Reachable that this is not a caller's own type.
func (*Replaced) IsLazyMetadata() {}

// With adds a child to r, which may be nil.
func (r *Replaced) With(name string, child *Replaced) *Replaced {
	r = cmp.Or(r, &Replaced{children: map[string]*Replaced{}})
	r.children[name] = child
	return r
}

func replacedKey(format string) string { return format + " as stored" }

// NoteReplaced has a save of root in the given format undo r. Call it before that format's metadata is set.
func NoteReplaced(root *nested.Dict, format string, r *Replaced) {
	metadata.Set(root, replacedKey(format), r)
}

// AsStored returns tree with the stored form of each value that a load of that format replaced, and that has not been changed.
func AsStored(tree any, format string, sc *scope.Scope) any {
	table := metadata.Of(tree)
	r, _ := table.Note(replacedKey(format)).(*Replaced)
	if r == nil {
		return tree
	}
	restored, entries := r.restore(tree, table.Get(format), sc)
	root := metadata.Copy(restored.(*nested.Dict))
	metadata.Set(root, format, entries)
	return root
}

func (r *Replaced) restore(v any, entries *nested.Dict, sc *scope.Scope) (any, *nested.Dict) {
	if r.children == nil {
		keepsNotes := r.Metadata != nil && (!r.Dotted || r.Metadata.Origin == nil) // such as the types of attributes
		if keepsNotes && !sc.TensorsOnly && same(v, r.Meant) && !isConverted(v, sc) {
			return r.Value, r.withEdits(entries)
		}
		if r.Loss != "" {
			sc.Origin.PassOver(r.Loss)
		}
		return v, entries
	}
	group, ok := v.(*nested.Dict)
	if !ok {
		return v, entries
	}
	group, entries = metadata.Copy(group), metadata.Copy(entries)
	for key, child := range group.All() {
		name, _ := key.(string)
		inner := r.children[name]
		given, _ := entries.Get(name)
		own, isDict := given.(*nested.Dict)
		switch {
		case inner == nil:
			continue
		case inner.Dotted:
			child, own = inner.restore(child, takeDotted(entries, name), sc)
			for key, v := range own.All() {
				entries.Set(name+"."+key.(string), v)
			}
		case isDict || given == nil:
			if child, own = inner.restore(child, own, sc); own.Len() > 0 {
				entries.Set(name, own)
			}
		}
		group.Set(name, child)
	}
	return group, entries
}

// isConverted reports whether the save's options change v. A sparse tensor is cast by casting its stored values.
func isConverted(v any, sc *scope.Scope) bool {
	switch v := v.(type) {
	case *tensor.Tensor:
		if _, isSparse := v.Sparse(); isSparse {
			return sc.Densify
		}
		return sc.CastFloats != "" && v.DType().Kind() == tensor.KindFloat
	case *nested.Dict:
		return slices.ContainsFunc(members(v), func(e nested.Entry) bool { return isConverted(e.Value, sc) })
	}
	return false
}

// takeDotted moves the entries whose keys start with a name and a dot to a dict of their own.
func takeDotted(entries *nested.Dict, name string) *nested.Dict {
	own := new(nested.Dict)
	for _, key := range slices.Collect(entries.Keys()) {
		dotted, _ := key.(string)
		if rest, ok := strings.CutPrefix(dotted, name+"."); ok {
			v, _ := entries.Get(key)
			own.Set(rest, v)
			entries.Delete(key)
		}
	}
	return own
}

// withEdits returns the stored metadata, with the caller's changes to what the load gave.
func (r *Replaced) withEdits(entries *nested.Dict) *nested.Dict {
	edited := metadata.Copy(r.Metadata)
	for key := range r.MeantMetadata.Keys() {
		if _, kept := entries.Get(key); !kept {
			edited.Delete(key)
		}
	}
	for key, v := range entries.All() {
		if given, ok := r.MeantMetadata.Get(key); !ok || !sameScalar(v, given) {
			edited.Set(key, v)
		}
	}
	return edited
}

// Copy returns a meant value for the caller, whose edits then leave v as it is. If now is set, nothing stays unread.
func Copy(v any, now bool) (copied any, err error) {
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
		copied, copyErr := Copy(v, true)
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
		if child, err = Copy(child, now); err != nil {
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

// same reports whether v is certainly an unchanged copy of meant.
func same(v, meant any) bool {
	meant, _ = walk.Read(meant)
	switch meant := meant.(type) {
	case *tensor.Tensor:
		t, ok := v.(*tensor.Tensor)
		return ok && sameTensor(t, meant)
	case *nested.List:
		list, ok := v.(*nested.List)
		return ok && slices.EqualFunc(list.Items, meant.Items, sameScalar)
	case *nested.Dict:
		d, ok := v.(*nested.Dict)
		return ok && slices.EqualFunc(members(d), members(meant), func(a, b nested.Entry) bool { return a.Key == b.Key && same(a.Value, b.Value) })
	}
	return sameScalar(v, meant)
}

func members(d *nested.Dict) (all []nested.Entry) {
	children, _ := nested.Children(d)
	for name, v := range children {
		all = append(all, nested.Entry{Key: name, Value: v})
	}
	for name, v := range nested.Extras(d) {
		all = append(all, nested.Entry{Key: name, Value: v})
	}
	return all
}

func sameTensor(a, b *tensor.Tensor) bool {
	if a.Identity() == b.Identity() {
		return true
	}
	store := (*array.Array)(b).Resolve().Storage()
	if store == nil || !store.IsMemory() || a.DType() != b.DType() || !slices.Equal(a.Shape(), b.Shape()) {
		return false
	}
	aBytes, aErr := tensor.Bytes(a)
	bBytes, bErr := tensor.Bytes(b)
	return aErr == nil && bErr == nil && bytes.Equal(aBytes, bBytes)
}

// sameScalar is false for a container or a tensor: a copy shares it, so an edit would not show.
func sameScalar(a, b any) bool {
	switch a := a.(type) {
	case nil, bool, int64, string, *nested.Object:
		return a == b
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	}
	return false
}
