package lora

import (
	"cmp"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// model finds and replaces the tensors of a base by an adapter's names for them.
type model struct {
	root    *nested.Dict
	tensors map[string]*tensor.Tensor // by path
	modules map[string]bool           // each path's prefixes, with their final dots

	// A base may be stored with one level more or less than the adapter knows, such as "model.".
	extra, missing string
}

func newModel(tree any, sc *scope.Scope) (*model, error) {
	root, ok := tree.(*nested.Dict)
	if !ok {
		return nil, fault.Type("it fits no weight, since the base is %s, and not a dict of tensors", nested.Describe(tree))
	}
	if stored.FindCodes(root) != "" {
		stored.NoteCodes(sc)
		return nil, sc.Origin.Codes()
	}
	m := &model{root: root, tensors: map[string]*tensor.Tensor{}, modules: map[string]bool{}}
	return m, walk.Leaves(tree, false, sc, func(path string, leaf any, _ bool) error {
		t, ok := leaf.(*tensor.Tensor)
		if !ok {
			return nil
		}
		if m.tensors[path] != nil {
			return fault.New(fault.ErrAmbiguous, "the base has two tensors at %s", fault.Quote(path))
		}
		levels := strings.Count(path, ".")
		if err := cmp.Or(sc.Limits.CheckDepth(levels), sc.CountValues(int64(levels))); err != nil {
			return fault.AtKey(err, path)
		}
		m.tensors[path] = t
		for i := range len(path) {
			if path[i] == '.' {
				m.modules[path[:i+1]] = true
			}
		}
		return nil
	})
}

// align finds the level by which the base's names differ from the adapter's. Any one weight
// that fits shows it; the first may be that of a head which the base lacks.
func (m *model) align(modules []*module) error {
	names := map[string]bool{}
	for _, mod := range modules {
		name := mod.name + ".weight"
		if m.tensors[name] != nil {
			return nil
		}
		if first, rest, _ := strings.Cut(name, "."); m.tensors[rest] != nil && !m.modules[first+"."] {
			m.missing = first + "."
			return nil
		}
		names[name] = true
	}
	for path := range m.tensors {
		first, rest, _ := strings.Cut(path, ".")
		if !names[rest] {
			continue
		}
		if m.extra != "" && m.extra != first+"." {
			return fault.New(fault.ErrAmbiguous, "it fits several parts of the base; open one of them alone")
		}
		m.extra = first + "."
	}
	return nil
}

// pathOf returns the base's path for an adapter's name.
func (m *model) pathOf(name string) string { return m.extra + strings.TrimPrefix(name, m.missing) }

// find returns a tensor that a sum can be added to.
func (m *model) find(path string) (*tensor.Tensor, error) {
	t := m.tensors[path]
	switch {
	case t == nil:
		return nil, fault.New(fault.ErrNotFound, "it fits no weight: the base has no such tensor")
	case t.Err() != nil:
		return nil, t.Err()
	case t.DType().Kind() == tensor.KindBlock:
		return t.Convert(tensor.Float32)
	case t.DType().Kind() == tensor.KindQuantized:
		return t.Dequantize()
	}
	return t, checkFloats(t)
}

// isNewModule reports whether path is in a module, such as a head, that the base
// lacks altogether. A further numbered layer is none, since it is of a deeper model.
func (m *model) isNewModule(path string) bool {
	end := 0
	for name := range strings.SplitAfterSeq(path, ".") {
		end += len(name)
		if !m.modules[path[:end]] {
			return end < len(path) && strings.Trim(name, "0123456789.") != ""
		}
	}
	return false
}

// set replaces a tensor where it is in the tree, or adds one to the root.
func (m *model) set(path string, t *tensor.Tensor) error {
	if old := m.tensors[path]; old == nil {
		m.root.Set(path, t)
	} else if !replaceIn(m.root, path, old, t) {
		return fault.Unsupported("the base does not have it in a dict, so it cannot be replaced; save the model's state dict")
	}
	m.tensors[path] = t
	return nil
}

// replaceIn follows a path through dicts whose keys may have dots.
func replaceIn(d *nested.Dict, path string, old, t *tensor.Tensor) bool {
	if value, _ := d.Get(path); value == old {
		d.Set(path, t)
		return true
	}
	for i := range len(path) {
		if path[i] != '.' {
			continue
		}
		value, _ := d.Get(path[:i])
		if inner, ok := value.(*nested.Dict); ok && replaceIn(inner, path[i+1:], old, t) {
			return true
		}
	}
	return false
}
