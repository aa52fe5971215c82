package record

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// draft is a value to be saved, before it is made into flat or nested dicts.
type draft struct {
	kind    draftKind
	value   any           // of a leaf
	number  reflect.Value // the Go value that a leaf was made of, if it was a scalar
	keys    []any
	items   []*draft
	size    int64 // number of values, counting a shared one each time
	tensors bool  // it holds a tensor
	others  bool  // it holds something other than tensors and None
}

type draftKind uint8

const (
	valueDraft draftKind = iota
	structDraft
	mapDraft
	listDraft
)

func leafDraft(v any) *draft {
	_, isTensor := v.(*tensor.Tensor)
	return &draft{value: v, size: 1, tensors: isTensor, others: !isTensor && v != nil}
}

func treeDraft(tree any) *draft { return &draft{value: tree, size: 1, others: true} }

func (d *draft) add(key any, item *draft) {
	d.keys = append(d.keys, key)
	d.items = append(d.items, item)
	d.size = saturate.Add(d.size, saturate.Add(item.size, 1))
	d.tensors = d.tensors || item.tensors
	d.others = d.others || item.others
}

// isEmpty reports whether d is a list or a map that holds nothing but empty ones.
func (d *draft) isEmpty() bool {
	isContainer := d.kind == listDraft || d.kind == mapDraft
	return isContainer && !slices.ContainsFunc(d.items, func(item *draft) bool { return !item.isEmpty() })
}

// promoteNumbers turns scalar fields into tensors if PyTorch would have them as parameters or buffers.
// Those are num_batches_tracked, and a float32 or a half in a struct that has tensors.
// A float64 stays a number, since that is Python's plain float.
func (d *draft) promoteNumbers() {
	d.others = false
	for i, item := range d.items {
		if item.number.IsValid() {
			t, _, _ := prepare.DTypeOf(item.number.Type())
			key := d.keys[i].(string)
			if key[strings.LastIndexByte(key, '.')+1:] == batchCount || d.tensors && t.Kind() == dtype.Float && t != dtype.Float64 {
				if a, ok, err := prepare.ArrayOf(item.number); ok && err == nil {
					markPlain(a, item.number.Type())
					d.items[i] = leafDraft((*tensor.Tensor)(a))
					d.tensors = true
				}
			}
		}
		d.others = d.others || d.items[i].others
	}
}

func keySegment(key any) string {
	if name, ok := key.(string); ok {
		return name
	}
	return nested.Repr(key)
}

// isStateDict reports whether d is saved with flat keys. Below the root, a list or a map
// with integer keys stays nested, as PyTorch needs for an optimizer's state.
func (d *draft) isStateDict(root bool) bool {
	if !d.tensors || d.others {
		return false
	}
	_, named := d.keys[0].(string)
	return named || root && d.items[0].kind != valueDraft
}

// tree returns d as dicts and lists: all nested, or with state dicts flat.
func (d *draft) tree(nests, root bool) (any, error) {
	if d.kind == valueDraft {
		return d.value, nil
	}
	dict := new(nested.Dict)
	if !nests && d.isStateDict(root) {
		return dict, d.flatten(dict, nil)
	}
	items := make([]any, len(d.items))
	for i, item := range d.items {
		var err error
		items[i], err = item.tree(nests, false)
		if err != nil {
			return nil, err
		}
	}
	if d.kind == listDraft {
		return nested.NewList(items...), nil
	}
	groups := map[*nested.Dict]bool{}
	for i, key := range d.keys {
		into := dict
		if name, ok := key.(string); ok && nests && d.kind == structDraft {
			into, key = nestDotted(dict, name, groups)
		}
		if err := addEntry(into, key, items[i]); err != nil {
			return nil, err
		}
	}
	return dict, nil
}

// nestDotted makes nested dicts for a name such as "a.b.c", and returns the innermost with the rest of
// the name. It stops early at a key that holds another field's value. Made has the dicts made so far.
func nestDotted(dict *nested.Dict, name string, made map[*nested.Dict]bool) (*nested.Dict, string) {
	for {
		first, rest, dotted := strings.Cut(name, ".")
		v, taken := dict.Get(first)
		inner, _ := v.(*nested.Dict)
		if !dotted || taken && !made[inner] {
			return dict, name
		}
		if !taken {
			inner = new(nested.Dict)
			made[inner] = true
			dict.Set(first, inner)
		}
		dict = inner
		name = rest
	}
}

// flatten adds d's values under dotted keys. All levels append to one prefix, to avoid a string for each level.
func (d *draft) flatten(into *nested.Dict, prefix []byte) error {
	for i, item := range d.items {
		var err error
		switch key := append(prefix, keySegment(d.keys[i])...); {
		case item.kind == valueDraft:
			err = addEntry(into, string(key), item.value)
		case len(item.items) > 0 || item.kind == structDraft:
			err = item.flatten(into, append(key, '.'))
		default: // without a key, an empty list or map would not load again
			empty, _ := item.tree(false, false)
			err = addEntry(into, string(key), empty)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addEntry(d *nested.Dict, key, value any) error {
	if _, taken := d.Get(key); taken {
		return fault.AtKey(fault.New(fault.ErrAmbiguous, "two fields would be saved under this key"), keySegment(key))
	}
	d.Set(key, value)
	return nil
}
