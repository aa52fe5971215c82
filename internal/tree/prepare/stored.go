package prepare

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// chooseForms decides how a save writes the tensors that a convention decoded: all as
// they were stored, or all decoded. It notes which on root, for package stored to tell.
func (p *preparer) chooseForms(root *nested.Dict) (*nested.Dict, error) {
	if p.Text || p.Entry || !p.hasForms && !stored.IsDecoded(root) {
		return root, nil
	}
	leaves, err := Flatten(root, p.scope) // a tree that has no flat form is not the stored one
	if err != nil || !stored.Unchanged(leaves) {
		stored.NoteDecoded(root)
		return forPlainModel(root), p.scope.Canceled()
	}
	if !stored.IsDecoded(root) { // a struct need not have fields for the extras; in the file's own tree, the caller dropped any that it lacks
		for _, extra := range stored.Extras(leaves) {
			root.Set(extra.Path, p.value(extra.Value))
		}
	}
	return p.restore(root)
}

// restore returns root with its decoded tensors replaced by their parts.
func (p *preparer) restore(root *nested.Dict) (*nested.Dict, error) {
	restored := &nested.Dict{Origin: root.Origin}
	p.arrays = slices.DeleteFunc(p.arrays, func(a *array.Array) bool { return a.Form() != nil })
	isPart := map[any]bool{}
	var form *array.Form
	for key, value := range root.All() {
		leaves, err := Flatten(nested.NewDict(nested.Entry{Key: key, Value: value}), p.scope)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(leaves, func(l Leaf) bool { return stored.FormOf(l.Value) != nil }) {
			p.setOnce(restored, key, value)
			continue
		}
		for _, leaf := range leaves {
			own := stored.FormOf(leaf.Value)
			if own == nil {
				p.setOnce(restored, leaf.Path, leaf.Value)
				continue
			}
			form = own
			for _, part := range form.Parts {
				if !isPart[part.Key] {
					isPart[part.Key] = true
					p.setOnce(restored, part.Key, p.value((*tensor.Tensor)(part.Array)))
				}
			}
		}
	}
	if p.NoCast {
		return nil, fault.Unsupported("%s cannot hold weights as %s stores them; save their values with %w, or with codec.CastFloats",
			p.format.Name(), form.Method, fault.Cure("codec.Densify"))
	}
	stored.NoteRestored(restored, form)
	return restored, p.Err()
}

func (p *preparer) setOnce(d *nested.Dict, key, value any) {
	if _, taken := d.Get(key); taken {
		p.Fail(fault.New(fault.ErrAmbiguous, "%s is also the key of a stored part of a quantized weight; rename it, or use %w",
			nested.Repr(key), fault.Cure("codec.Densify")))
	}
	d.Set(key, value)
}

// forPlainModel leaves out what only the quantized model has a use for, unless nothing else is saved.
func forPlainModel(root *nested.Dict) *nested.Dict {
	plain := &nested.Dict{Origin: root.Origin}
	for key, value := range root.All() {
		if name, _ := key.(string); !stored.OnlyForCodes(name, value) {
			plain.Set(key, value)
		}
	}
	if plain.Len() == 0 {
		return root
	}
	return plain
}
