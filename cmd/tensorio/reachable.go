package main

import (
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// allTensors returns each tensor once. Last come any that have no path, such as a dict's keys.
// The others are counted as ls counts them.
func allTensors(in *codec.File, counted *totals) (tensors []leaf, err error) {
	seen := map[any]bool{}
	first := func(id any) bool {
		isNew := !seen[id]
		seen[id] = true
		return isNew
	}
	add := func(path string, t *tensor.Tensor) bool {
		isNew := first(t) && (t.Err() != nil || first(t.Identity()))
		if isNew {
			tensors = append(tensors, leaf{path: path, value: t})
		}
		return isNew
	}
	err = in.WalkAll(func(path string, value any, _ bool) error {
		t, ok := value.(*tensor.Tensor)
		if !ok {
			return nil
		}
		isNew := add(path, t)
		switch readable := t.Err() == nil; {
		case readable && (isNew || t.Len() == 0):
			counted.add(t)
		case readable:
			counted.tied++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	eachStored(in.Root(), func(value any) {
		if t, ok := value.(*tensor.Tensor); ok {
			add("", t)
		}
	})
	return tensors, nil
}

// eachStored visits the root and all that its containers refer to, entering each container once.
func eachStored(root any, visit func(any)) {
	seen := map[any]bool{}
	for pending := []any{root}; len(pending) > 0; {
		value := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		visit(value)
		switch value := value.(type) {
		case nested.Tuple:
			if len(value) > 0 && !seen[&value[0]] {
				seen[&value[0]] = true
				pending = append(pending, value...)
			}
		case *nested.Dict, *nested.List, *nested.Set, *nested.Object:
			if !seen[value] {
				seen[value] = true
				pending = append(pending, contents(value)...)
			}
		}
	}
}

// contents returns all that a container refers to, which is more than its children.
func contents(container any) (inside []any) {
	switch c := container.(type) {
	case *nested.Dict:
		for key, value := range c.All() {
			inside = append(inside, key, value)
		}
	case *nested.List:
		return c.Items
	case *nested.Set:
		return slices.Collect(c.All())
	case *nested.Object:
		if c != nil {
			return append([]any{c.Callee, c.Args, c.Keywords, c.State, c.DictItems}, c.ListItems...)
		}
	}
	return inside
}
