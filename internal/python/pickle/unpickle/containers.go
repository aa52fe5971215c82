package unpickle

import (
	"github.com/nlpodyssey/gopickle/types"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/nested"
)

// slabs allocate small values in bulk, since a pickle can have millions.
type slabs struct {
	texts     mem.Texts
	entries   mem.Slab[nested.Entry]
	items     mem.Slab[any]
	arguments mem.Slab[any]
}

// Slabs are used after longRun values, for containers of at most small items.
const longRun, small = 4 << 10, 64

// shortText is the longest string in a slab.
const shortText = 32

// take returns n elements for a container of the values. A live container in a
// slab keeps its neighbours' contents alive, so slabs hold only small scalars.
func take[T any](m *machine, slab *mem.Slab[T], n int, values []slot) []T {
	if m.counted < longRun || n > small || !smallScalars(values) {
		return make([]T, n)
	}
	return slab.Take(n)
}

func smallScalars(values []slot) bool {
	for i := range values {
		switch v := values[i].value.(type) {
		case nil, bool, int64, float64:
		case string:
			if len(v) > shortText {
				return false
			}
		default:
			return false
		}
	}
	return true
}

var emptyTuple any = nested.Tuple{}

// depthSlack is how far past the depth limit the arguments of a leaf, such as a tensor, may nest.
const depthSlack = 16

// containerDepth returns the depth of a container of the values, and checks the limit.
func (m *machine) containerDepth(values []slot) int {
	depth := 0
	for i := range values {
		depth = max(depth, values[i].depth)
	}
	if depth > depthSlack {
		m.in.fail(m.loader.scope.Limits.CheckDepth(depth - depthSlack))
	}
	return depth + 1
}

func (m *machine) tuple(values []slot) (any, int) {
	if len(values) == 0 {
		return emptyTuple, 1
	}
	if !m.loader.unfinalized || len(values) > small {
		return nested.Tuple(m.extended(nil, values)), m.containerDepth(values)
	}
	// Most of these are a tensor's arguments. Finalize copies the others out.
	return nested.Tuple(m.extended(m.arguments.Take(len(values))[:0], values)), m.containerDepth(values)
}

func (m *machine) extended(items []any, values []slot) []any {
	if items == nil {
		items = take(m, &m.items, len(values), values)[:0]
	} else if len(values) > cap(items)-len(items) {
		items = append(mem.Prefaulted[any](len(items) + max(len(values), len(items)))[:0], items...) // append would grow it too slowly
	}
	added := items[len(items):][:len(values)]
	for i := range added {
		added[i] = values[i].value
	}
	return items[:len(items)+len(values)]
}

// collect pushes a container of the marked values.
func (m *machine) collect(container any, fill func(values []slot, target *slot)) {
	m.heapBytes += budget.Container
	s := slot{container, 1}
	fill(m.marked(), &s)
	m.push(s.value, s.depth)
}

func (m *machine) appendTo(values []slot, target *slot) {
	target.depth = max(target.depth, m.containerDepth(values))
	if list, ok := target.value.(*nested.List); ok {
		list.Items = m.extended(list.Items, values)
	} else if o := instance(target.value); o != nil {
		o.ListItems = m.extended(o.ListItems, values)
	} else {
		fillPlugged(m, target.value, values, "appended to", 1, func(l types.ListAppender, v []any) { l.Append(v[0]) })
	}
}

// instance returns v if it is an inert object that a pickle may change.
func instance(v any) *nested.Object {
	if o, ok := v.(*nested.Object); ok && o.Construction != nested.Named {
		return o
	}
	return nil
}

func (m *machine) setItems(pairs []slot, target *slot) {
	target.depth = max(target.depth, m.containerDepth(pairs))
	d, _ := target.value.(*nested.Dict)
	if o := instance(target.value); o != nil {
		if o.DictItems == nil {
			o.DictItems = new(nested.Dict)
		}
		d = o.DictItems
	}
	switch {
	case len(pairs)%2 != 0:
		m.in.fail(fault.Damaged("a dict has a key with no value"))
		return
	case d == nil:
		fillPlugged(m, target.value, pairs, "given items", 2, func(d types.DictSetter, v []any) { d.Set(v[0], v[1]) })
		return
	case d.Len() == 0:
		entries := take(m, &m.entries, len(pairs)/2, pairs)
		indexed := false
		for i := range entries {
			key := pairs[2*i].value
			if name, ok := key.(string); !ok || len(name) > shortKey {
				key = m.key(key)
				indexed = true
			}
			entries[i] = nested.Entry{Key: key, Value: pairs[2*i+1].value}
		}
		if indexed {
			m.heapBytes += budget.DictIndex
		}
		refill(d, entries)
		return
	case len(pairs) > 2:
		d.Grow(len(pairs) / 2)
	}
	if d.Len() <= unindexed {
		m.heapBytes += budget.DictIndex
	}
	for i := 0; i < len(pairs); i += 2 {
		d.Set(m.key(pairs[i].value), pairs[i+1].value)
	}
}

// unindexed is the most entries that a dict or a set can have before it needs an index.
const unindexed = 8

// pushContainer pushes an empty dict, list or set.
func (m *machine) pushContainer(container any) {
	m.heapBytes += budget.Container
	m.push(container, 1)
}

// refill replaces d's entries, and keeps its Origin.
func refill(d *nested.Dict, entries []nested.Entry) {
	origin := d.Origin
	*d = *nested.NewDict(entries...)
	d.Origin = origin
}

func (m *machine) addItems(values []slot, target *slot) {
	target.depth = max(target.depth, m.containerDepth(values))
	set, ok := target.value.(*nested.Set)
	if !ok || set.Frozen {
		fillPlugged(m, target.value, values, "added to", 1, func(s types.SetAdder, v []any) { s.Add(v[0]) })
		return
	}
	if set.Len() <= unindexed {
		m.heapBytes += budget.DictIndex
	}
	for i := 0; i < len(values) && m.in.err == nil; i++ {
		set.Add(m.key(values[i].value))
	}
}
