package unpickle

import (
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Placeholder is a value that is usually an argument of something else, such as a
// storage. If it ends up in the tree, the result of Finalize replaces it.
type Placeholder interface {
	// Finalize returns the same value each time, which holds no placeholder.
	Finalize() (any, error)
}

// Hold marks values outside the tree, so that they are finalized too.
func (l *Loader) Hold(values nested.Tuple) {
	l.held = append(l.held, values)
	l.unfinalized = true
}

// HoldExtras is Hold for o's Extras, and lets a save see later edits to them.
// inside has the dicts, lists and tensors that the reader made for them.
func (l *Loader) HoldExtras(o *nested.Object, inside ...any) {
	l.Hold(nested.Tuple{o.Extras})
	for _, members := range walk.Tree.SnapshotExtras(o, inside...) {
		l.Hold(members)
	}
}

// Tensor returns an array that was read beside the pickles, for a tree that will be finalized.
func (l *Loader) Tensor(a *array.Array) *tensor.Tensor {
	l.unfinalized = true
	return (*tensor.Tensor)(a)
}

// Finalize finishes what Run returned. It replaces the placeholders, and the
// instances that were referred to before they had their state, and hands the
// tensors that remain to the source.
func (l *Loader) Finalize(root any) (any, error) {
	if !l.unfinalized {
		return root, nil
	}
	s := finalizer{loader: l, seen: map[walk.ID]any{}}
	roots := []any{root}
	for _, values := range append(l.held, roots) {
		s.items(values)
	}
	// A queue, since references can chain containers deeper than any stack.
	for i := 0; i < len(s.queue) && s.err == nil; i++ {
		s.enter(s.queue[i])
	}
	return roots[0], s.err
}

type finalizer struct {
	loader *Loader
	seen   map[walk.ID]any
	queue  []any
	err    error
}

// visit returns the final value for v, and whether that differs from v.
func (s *finalizer) visit(v any) (final any, changed bool) {
	if o, ok := v.(*nested.Object); ok {
		final, changed = s.loader.replaced[o]
		if changed {
			v = final
		}
	}
	if p, ok := v.(*plugged); ok {
		return p.value, true
	}
	if placeholder, ok := v.(Placeholder); ok && s.err == nil {
		v, s.err = placeholder.Finalize()
		changed = true
	}
	switch t := v.(type) {
	case *tensor.Tensor:
		s.loader.source.TrackTensor((*array.Array)(t).Resolve())
	case nested.Tuple:
		if len(t) > 0 {
			return s.enqueue(v), true
		}
	case *nested.Dict, *nested.List, *nested.Set, *nested.Object:
		s.enqueue(v)
	}
	return v, changed
}

// enqueue returns the container, or the one copy of a tuple: that may be part
// of a slab, and would keep every tensor in it alive.
func (s *finalizer) enqueue(container any) any {
	id := walk.IDOf(container)
	if known, ok := s.seen[id]; ok {
		return known
	}
	if tuple, ok := container.(nested.Tuple); ok {
		container = slices.Clone(tuple)
		s.seen[walk.IDOf(container)] = container
	}
	s.seen[id] = container
	s.queue = append(s.queue, container)
	return container
}

func (s *finalizer) items(items []any) {
	for i, item := range items {
		if final, changed := s.visit(item); changed {
			items[i] = final
		}
	}
}

func (s *finalizer) enter(container any) {
	switch c := container.(type) {
	case nested.Tuple:
		s.items(c)
	case *nested.Set:
		s.items(slices.Collect(c.All())) // members were finalized as keys
	case *nested.List:
		s.items(c.Items)
		s.object(c.Origin)
	case *nested.Dict:
		s.dict(c)
		s.object(c.Origin)
	case *nested.Object:
		s.object(c)
	}
}

func (s *finalizer) dict(d *nested.Dict) {
	var entries []nested.Entry // nil until one changes
	i := 0
	for key, value := range d.All() {
		s.visit(key)
		if final, changed := s.visit(value); changed {
			if entries == nil {
				entries = entriesOf(d)
			}
			entries[i].Value = final
		}
		i++
	}
	if entries != nil { // Set could not find a key that is NaN
		refill(d, entries)
	}
}

func entriesOf(d *nested.Dict) []nested.Entry {
	entries := make([]nested.Entry, 0, d.Len())
	for key, value := range d.All() {
		entries = append(entries, nested.Entry{Key: key, Value: value})
	}
	return entries
}

func (s *finalizer) object(o *nested.Object) {
	if o == nil {
		return
	}
	if len(o.Args) > 0 {
		o.Args = s.enqueue(o.Args).(nested.Tuple)
	}
	s.items(o.ListItems)
	o.State, _ = s.visit(o.State)
	if o.Callee != nil {
		s.enqueue(o.Callee)
	}
	for _, d := range [...]*nested.Dict{o.Keywords, o.DictItems} {
		if d != nil {
			s.enqueue(d)
		}
	}
}
