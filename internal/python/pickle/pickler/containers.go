package pickler

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/pickle/opcode"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// batchSize is how many items Python adds to a container at a time.
const batchSize = 1000

// levelsPerDepth allows for the calls and states that one level of a tree is written as.
const levelsPerDepth = 4

func (p *Pickler) composite(v any) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > 32 {
		p.Fail(p.scope.Limits.CheckDepth(p.depth / levelsPerDepth))
	}
	switch c := v.(type) {
	case nested.Tuple:
		p.tuple(c, !isSmallTuple(c), 0)
	case Unshared:
		p.object(c.Object, nil)
	case *nested.Dict:
		if !p.writeRef(v) {
			p.dict(c)
		}
	case *nested.Set:
		if !p.writeRef(v) {
			p.set(c)
		}
	case *nested.List, *nested.Object, *tensor.Tensor:
		if !p.writeRef(v) {
			p.reducible(v)
		}
	default:
		p.refuse(v)
	}
}

func (p *Pickler) refuse(v any) { p.Fail(fault.Type("a pickle cannot hold %s", nested.Describe(v))) }

func (p *Pickler) reducible(v any) {
	replacement, err := p.reduce(v)
	if p.Fail(err) {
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
		p.refuse(r)
	default:
		p.value(r)
	}
}

// items writes values whose indexes start at first, or which have no path if it is noPath.
func (p *Pickler) items(values []any, first int) {
	for i := 0; i < len(values) && !p.Failed(); i++ {
		p.value(values[i])
		if first != noPath {
			p.FailedAtIndex(first + i)
		}
	}
}

// noPath is for items whose indexes are not part of a path, such as the arguments of a call.
const noPath = -1

// isSmallTuple reports whether t is a few integers, like most shapes, and so not worth memoizing.
func isSmallTuple(t nested.Tuple) bool {
	return len(t) <= 4 && !slices.ContainsFunc(t, func(item any) bool {
		_, isInt := item.(int64)
		return !isInt
	})
}

// tuple writes t, and memoizes it if it may be shared. For first, see items.
func (p *Pickler) tuple(t nested.Tuple, shared bool, first int) {
	if len(t) == 0 {
		p.op(opcode.EmptyTuple)
		return
	}
	var key any
	if shared {
		key = sliceID[any]{&t[0], len(t)}
		if p.writeRef(key) {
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
	p.memoizeBuilt(key)
}

// memoizeBuilt memoizes a value that was just built from its parts. If a cycle through
// them has built it already, it refers to that one instead and reports false.
func (p *Pickler) memoizeBuilt(key any) bool {
	if _, made := p.memo[key]; made {
		p.op(opcode.Pop)
		return !p.writeRef(key)
	}
	p.memoize(key)
	return true
}

// isPythonCall reports whether origin is a Python call, and not a marker that a format left.
func isPythonCall(origin *nested.Object) bool {
	return origin != nil && origin.Construction != nested.Named
}

func (p *Pickler) list(l *nested.List) {
	if isPythonCall(l.Origin) {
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
	for first := 0; first < len(items) && !p.Failed(); first += batchSize {
		p.op(opcode.Mark)
		p.items(items[first:min(len(items), first+batchSize)], first)
		p.op(opcode.Appends)
	}
}

func (p *Pickler) dict(d *nested.Dict) {
	if isPythonCall(d.Origin) {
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
		if n%batchSize == 0 {
			p.op(opcode.Mark)
		}
		p.checkKey(key)
		p.value(key)
		if p.Failed() {
			return
		}
		p.value(value)
		p.FailedAt(key)
		n++
		if n%batchSize == 0 || n == d.Len() {
			p.op(opcode.SetItems)
		}
	}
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
	p.Fail(fault.Type("Python cannot have %s as a key; use a tuple", nested.Describe(key)))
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
		p.memoizeBuilt(s)
	default:
		p.op(opcode.EmptySet)
		p.memoize(s)
		p.op(opcode.Mark)
		p.items(members, 0)
		p.op(opcode.AddItems)
	}
}
