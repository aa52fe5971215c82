// Package stored relates the tree that a file stores to the tree that it means.
//
// In a data file, a convention marks each value that it has [Replaced], and a [Restorer] takes a save
// back, value by value. A model's weights share one config, so they go back all together or not at all:
// a convention goes one way with a [Tree], and a save goes back if the values are [Unchanged].
package stored

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Tree is a stored tree that conventions are decoding. They read no element but what a shape needs.
type Tree struct {
	// Root is as the file stores it, and must not be changed. Its shards are open.
	Root *nested.Dict
	// Config is the folder's config.json, or nil. A convention that finds its settings
	// elsewhere replaces it with a copy that has them, which a save as stored then writes.
	Config *nested.Dict
	// Neighbour reads another JSON file of the folder. It returns nil, nil if there is none.
	Neighbour func(name string) (*nested.Dict, error)
	Scope     *scope.Scope

	model   *model
	decoded map[string]*array.Array // by the key of the first part
	taken   map[string]bool         // the keys of all parts
	extra   map[string]bool
}

// model is what the decoded tensors of one tree share.
type model struct {
	config    *nested.Dict
	isDecoded map[string]bool // has every key of the decoded tree
	decoded   int
	extras    *nested.Dict
}

// Decoded puts value under key, in place of the stored tensors that it is decoded from.
// It takes the position of the first of them. Several values may share a part, but not their first.
func (t *Tree) Decoded(key, method string, value *tensor.Tensor, parts ...string) error {
	if t.model == nil {
		t.model = &model{isDecoded: map[string]bool{}}
		t.decoded = map[string]*array.Array{}
		t.taken = map[string]bool{}
	}
	form := &array.Form{Method: method, Key: key, Model: t.model}
	for _, name := range parts {
		v, _ := t.Root.Get(name)
		part, ok := v.(*tensor.Tensor)
		if !ok {
			return fault.AtKey(fault.Damaged("expected a tensor, found %s", nested.Describe(v)), name)
		}
		form.Parts = append(form.Parts, array.Part{Key: name, Array: (*array.Array)(part).Resolve()})
		t.taken[name] = true
	}
	if other := t.decoded[parts[0]]; other != nil {
		return fault.AtKey(fault.Damaged("it holds both %s and %s", fault.Quote(other.Form().Key), fault.Quote(key)), parts[0])
	}
	t.decoded[parts[0]] = (*array.Array)(value).WithForm(form)
	return nil
}

// IsTaken reports whether a stored tensor is a part of a decoded one.
func (t *Tree) IsTaken(key string) bool { return t.taken[key] }

// Extra makes a stored value an extra: it is listed and can be loaded, but no field has to take it.
func (t *Tree) Extra(key string) {
	if t.extra == nil {
		t.extra = map[string]bool{}
	}
	t.extra[key] = true
}

// Result returns the tree that is meant. That is Root itself if no convention changed anything.
func (t *Tree) Result() (*nested.Dict, error) {
	note := new(nested.Dict)
	if t.model == nil {
		if t.extra == nil {
			return t.Root, nil
		}
		t.model = &model{isDecoded: map[string]bool{}}
		note = nil // no weight is decoded, so a save keeps the extras and their config
	}
	root, extras := &nested.Dict{Origin: t.Root.Origin}, new(nested.Dict)
	root.Grow(t.Root.Len())
	for key, value := range t.Root.All() {
		name, isName := key.(string)
		a := t.decoded[name]
		switch {
		case !isName:
			root.Set(key, value)
			continue
		case a != nil:
			name, value = a.Form().Key, (*tensor.Tensor)(a)
			t.model.decoded++
		case t.taken[name]:
			continue
		}
		if _, twice := t.model.isDecoded[name]; twice {
			return nil, fault.AtKey(fault.Damaged("it is stored twice, once as codes and scales"), name)
		}
		t.model.isDecoded[name] = a != nil
		if t.extra[name] {
			extras.Set(name, value)
		} else {
			root.Set(name, value)
		}
	}
	t.model.config = t.Config
	t.model.extras = metadata.Copy(extras)
	metadata.Set(root, noteName, note) // this also gives root an Origin of its own
	if extras.Len() > 0 {
		root.Origin.Extras = extras
	}
	return root, nil
}
