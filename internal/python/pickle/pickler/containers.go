package pickler

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// batch is how many items Python adds to a container at a time.
const batch = 1000

// levelsPerDepth allows for the calls and states that one level of a tree is written as.
const levelsPerDepth = 4

func (p *Pickler) composite(v any) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > 32 {
		p.fail(p.scope.Limits.CheckDepth(p.depth / levelsPerDepth))
	}
	switch c := v.(type) {
	case nested.Tuple:
		p.tuple(c, !slight(c))
	case Unshared:
		p.object(c.Object, nil)
	case *nested.Dict:
		if !p.recall(v) {
			p.dict(c)
		}
	case *nested.Set:
		if !p.recall(v) {
			p.set(c)
		}
	case *nested.List, *nested.Object, *tensor.Tensor:
		if !p.recall(v) {
			p.reducible(v)
		}
	default:
		p.fail(unwritable(v))
	}
}

func (p *Pickler) reducible(v any) {
	replacement, err := p.reduce(v)
	if err != nil {
		p.fail(err)
		return
	}
	if replacement == nil {
		replacement = v
	}
	switch r := replacement.(type) {
	case *nested.Object:
		p.object(r, v)
	case *nested.List:
		p.list(r)
	case *tensor.Tensor:
		p.fail(unwritable(r))
	default:
		p.value(r)
	}
}

// items writes values, with their indexes in the path if first is not negative.
func (p *Pickler) items(values []any, first int) {
	for i, item := range values {
		if first < 0 {
			p.value(item)
		} else {
			p.child(first+i, item)
		}
	}
}

// slight reports whether t is as short as a reference to it, like most shapes.
func slight(t nested.Tuple) bool {
	return len(t) <= 4 && !slices.ContainsFunc(t, func(item any) bool {
		_, isInt := item.(int64)
		return !isInt
	})
}

// tuple writes t. One that is its own value has a place in the memo and in paths; a call's arguments do not.
func (p *Pickler) tuple(t nested.Tuple, own bool) {
	var key any
	first := -1
	if len(t) == 0 {
		p.op(opcode.EmptyTuple)
		return
	} else if own {
		if key, first = (run[any]{&t[0], len(t)}), 0; p.recall(key) {
			return
		}
	}
	if len(t) > 3 {
		p.op(opcode.Mark)
		p.items(t, first)
		p.op(opcode.Tuple)
	} else {
		p.items(t, first)
		p.op(opcode.Tuple1 - 1 + byte(len(t)))
	}
	p.finished(key)
}

// finished memoizes a value that was made from its parts. If a cycle through
// them has already made it, that one is used, and finished reports false.
func (p *Pickler) finished(key any) bool {
	if _, made := p.memo[key]; made {
		p.op(opcode.Pop)
		return !p.recall(key)
	}
	p.memoize(key)
	return true
}

// builtBy reports whether origin is a call of Python's, and not a format's note.
func builtBy(origin *nested.Object) bool { return origin != nil && origin.Construction != nested.Named }

func (p *Pickler) list(l *nested.List) {
	if builtBy(l.Origin) {
		o := *l.Origin
		o.ListItems = l.Items
		p.object(&o, l)
		return
	}
	p.op(opcode.EmptyList)
	p.memoize(l)
	p.appends(l.Items)
}

func (p *Pickler) appends(items []any) {
	for first := 0; first < len(items) && p.err == nil; first += batch {
		p.op(opcode.Mark)
		p.items(items[first:min(len(items), first+batch)], first)
		p.op(opcode.Appends)
	}
}

func (p *Pickler) dict(d *nested.Dict) {
	if builtBy(d.Origin) {
		o := *d.Origin
		o.DictItems = d
		p.object(&o, d)
		return
	}
	p.op(opcode.EmptyDict)
	p.memoize(d)
	p.entries(d)
}

func (p *Pickler) entries(d *nested.Dict) {
	n := 0
	for key, value := range d.All() {
		if n%batch == 0 {
			p.op(opcode.Mark)
		}
		p.key(key)
		p.child(key, value)
		if n++; n%batch == 0 || n == d.Len() {
			p.op(opcode.SetItems)
		}
	}
}

func (p *Pickler) key(key any) {
	p.checkKey(key)
	p.value(key)
}

func (p *Pickler) checkKey(key any) {
	switch k := key.(type) {
	case nested.Tuple:
		for _, item := range k {
			p.checkKey(item)
		}
		return
	case *nested.Set:
		if k.Frozen {
			return
		}
	case *nested.List, *nested.Dict:
	default:
		return
	}
	p.fail(fault.Type("Python cannot have %s as a key; use a tuple", nested.Describe(key)))
}

func (p *Pickler) set(s *nested.Set) {
	members := slices.Collect(s.All())
	p.checkKey(nested.Tuple(members))
	switch {
	case p.protocol < 4 && s.Frozen:
		p.object(Call("builtins", "frozenset", nested.NewList(members...)), s)
	case p.protocol < 4:
		p.object(Call("builtins", "set", nested.NewList(members...)), s)
	case s.Frozen:
		p.op(opcode.Mark)
		p.items(members, 0)
		p.op(opcode.FrozenSet)
		p.finished(s)
	default:
		p.op(opcode.EmptySet)
		p.memoize(s)
		p.op(opcode.Mark)
		p.items(members, 0)
		p.op(opcode.AddItems)
	}
}
