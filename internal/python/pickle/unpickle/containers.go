package unpickle

import (
	"math/big"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/nested"
)

// slabs hold the small values of a pickle, which come in millions.
type slabs struct {
	texts     mem.Texts
	dicts     mem.Slab[nested.Dict]
	lists     mem.Slab[nested.List]
	entries   mem.Slab[nested.Entry]
	items     mem.Slab[any]
	arguments mem.Slab[any]
}

// Slabs are used after longRun values, for containers of at most small items.
const longRun, small = 4 << 10, 64

// take returns the memory of a container. A live container in a slab keeps its
// neighbours' contents alive, so slabs are only for large pickles with no tensor.
func take[T any](m *machine, slab *mem.Slab[T], n int) []T {
	if m.counted < longRun || m.loader.unfinalized || n > small {
		return make([]T, n)
	}
	return slab.Take(n)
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
		items = take(m, &m.items, len(values))[:0]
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
		m.fillPlugged(target.value, values, "appended to", appendToPlugged)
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
		m.fillPlugged(target.value, pairs, "given items", setInPlugged)
		return
	case d.Len() == 0:
		entries := take(m, &m.entries, len(pairs)/2)
		for i := range entries {
			key := pairs[2*i].value
			if name, ok := key.(string); !ok || len(name) > shortKey {
				key = m.key(key)
			}
			entries[i] = nested.Entry{Key: key, Value: pairs[2*i+1].value}
		}
		refill(d, entries)
		return
	case len(pairs) > 2:
		d.Grow(len(pairs) / 2)
	}
	for i := 0; i < len(pairs); i += 2 {
		d.Set(m.key(pairs[i].value), pairs[i+1].value)
	}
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
		m.fillPlugged(target.value, values, "added to", addToPlugged)
		return
	}
	for i := 0; i < len(values) && m.in.err == nil; i++ {
		set.Add(m.key(values[i].value))
	}
}

// shortKey is the length up to which a key is too cheap to hash to be counted.
const shortKey = 128

func (m *machine) key(v any) any {
	if m.in.err != nil {
		return nil
	}
	key, err := m.loader.Key(v)
	m.in.fail(err)
	return key
}

// Key returns v ready for use in a dict or a set, and counts the work of hashing it.
// With an error it returns nil.
func (l *Loader) Key(v any) (any, error) { return l.key(v, 0) }

func (l *Loader) key(v any, depth int) (any, error) {
	const itemCost, bytesPerUnit = 16, 16 // hashing an item of a tuple is slow, and a byte fast
	if s, ok := v.(Placeholder); ok {
		var err error
		v, err = s.Finalize()
		if err != nil {
			return nil, err
		}
	}
	cost := int64(min(depth, 1) * itemCost)
	err := l.scope.Limits.CheckDepth(depth)
	switch k := v.(type) {
	case string:
		cost += int64(len(k) / bytesPerUnit * (1 + min(depth, 1)*itemCost))
	case []byte:
		cost += int64(len(k))
	case *big.Int:
		cost += int64(k.BitLen() / 8)
	case *nested.List, *nested.Dict:
		err = unhashable(v)
	case *nested.Object:
		// A later BUILD may still replace it, even by the key itself.
		if class := l.classOf(k); class != nil && class.Build != nil && k.Construction != nested.Named && k.State == nil {
			err = unhashable(v)
		}
	case nested.Tuple:
		items := make(nested.Tuple, 0, min(len(k), small)) // not in a slab
		for i := 0; i < len(k) && err == nil; i++ {
			v, err = l.key(k[i], depth+1)
			items = append(items, v)
		}
		v = items
	case *nested.Set:
		if !k.Frozen {
			err = unhashable(v)
		}
		for member := range k.All() {
			if err == nil {
				_, err = l.key(member, depth+1)
			}
		}
	}
	if err == nil {
		err = l.CountWork(cost)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func unhashable(v any) error { return fault.Damaged("%s cannot be a key", brief(v)) }
