package stored

import (
	"strings"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Leaf is a value under its dotted name.
type Leaf struct {
	Path  string
	Value any
}

// FormOf returns the stored form of a value of a tree, or nil.
func FormOf(v any) *array.Form {
	if t, ok := v.(*tensor.Tensor); ok {
		return (*array.Array)(t).Resolve().Form()
	}
	return nil
}

// Unchanged reports whether the leaves hold decoded tensors, and can all be written as they
// were stored. One config describes them all, and it names them, so none may be changed, renamed
// or from another model. Keys may be dropped or added, but not both: that is how a join looks.
func Unchanged(leaves []Leaf) bool {
	var from *model
	for _, leaf := range leaves {
		if form := FormOf(leaf.Value); form != nil {
			if form.Key != leaf.Path || from != nil && form.Model != from {
				return false
			}
			from = form.Model.(*model)
		}
	}
	if from == nil {
		return false
	}
	kept, added := 0, false
	for _, leaf := range leaves {
		wasDecoded, known := from.isDecoded[leaf.Path]
		if wasDecoded && FormOf(leaf.Value) == nil {
			return false
		}
		if wasDecoded {
			kept++
		}
		_, isTensor := leaf.Value.(*tensor.Tensor)
		added = added || !known && isTensor
	}
	return kept == from.decoded || !added
}

// Extras returns the extras that go with the stored forms of unchanged leaves and are not among
// them, as when the leaves are a struct's fields. Those are the extras of the leaves' modules.
func Extras(leaves []Leaf) (extras []Leaf) {
	var from *model
	paths := map[string]bool{} // of the leaves and their modules
	for _, leaf := range leaves {
		if form := FormOf(leaf.Value); form != nil {
			from = form.Model.(*model)
		}
		for path := leaf.Path; !paths[path]; path = moduleOf(path) {
			paths[path] = true
		}
	}
	for key, value := range from.extras.All() {
		if path := key.(string); !paths[path] && paths[moduleOf(path)] {
			extras = append(extras, Leaf{path, value})
		}
	}
	return extras
}

func moduleOf(key string) string { return key[:max(strings.LastIndexByte(key, '.'), 0)] }

// NoteRestored records on the root of a save that it has the parts of form, and of its kin.
func NoteRestored(root *nested.Dict, form *array.Form) {
	note := new(nested.Dict)
	note.Set(restoredKey, form.Model.(*model).config)
	metadata.Set(root, noteName, note)
}

// NoteDecoded records on the root of a save that its weights are no longer codes.
func NoteDecoded(root *nested.Dict) { metadata.Set(root, noteName, new(nested.Dict)) }

// IsDecoded reports whether tree came from a convention, and has not been restored.
func IsDecoded(tree any) bool {
	note := metadata.Of(tree).Get(noteName)
	return note != nil && note.Len() == 0
}

// The metadata of a root that conventions made has a dict under noteName. It is
// empty while the tree is decoded. Once restored, it has the config of the stored forms.
const (
	noteName    = "convention"
	restoredKey = "restored"
)

// Restored returns the config that describes a prepared tree, if its decoded tensors are written as they were stored.
func Restored(prepared any) (config *nested.Dict, ok bool) {
	v, ok := metadata.Of(prepared).Get(noteName).Get(restoredKey)
	config, _ = v.(*nested.Dict)
	return config, ok
}
