package unpickle

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

func (m *machine) namedByLines() (any, error) {
	module := string(m.in.line())
	return m.named(strings.TrimSuffix(module, "\r"), strings.TrimSuffix(string(m.in.line()), "\r"))
}

func (m *machine) named(module, name string) (any, error) {
	if m.in.err != nil {
		return nil, m.in.err
	}
	g := nested.Global{Module: module, Name: name}
	if m.protocol < 3 {
		g = renamed(g)
	}
	return m.loader.global(g)
}

// pushResult pushes the result of a call whose arguments have the given depth.
func (m *machine) pushResult(v any, depth int, err error) {
	m.in.fail(err)
	m.push(v, depthOf(v, depth))
	m.countResult(v)
}

// countResult charges for the result of a call, because three bytes of pickle can repeat the call.
func (m *machine) countResult(v any) {
	if t, ok := v.(*tensor.Tensor); ok {
		m.heapBytes += (*array.Array)(t).Resolve().Footprint()
	} else {
		m.heapBytes += budget.Object
	}
}

// depthOf returns depth for a container, and 0 for a leaf such as a tensor.
func depthOf(v any, depth int) int {
	switch v.(type) {
	case *nested.Object, *nested.Dict, *nested.List, nested.Tuple, *nested.Set:
		return depth
	}
	return 0
}

func (m *machine) construct(callee any, how nested.Construction, args slot, keywords *nested.Dict) {
	call := nested.Object{Construction: how, Args: expect[nested.Tuple](m, args, "a tuple of arguments")}
	if keywords.Len() > 0 {
		call.Keywords = keywords
	}
	if m.in.err == nil {
		v, err := m.loader.construct(callee, call)
		m.pushResult(v, args.depth, err)
	}
}

// instantiate makes one of Python 2's classic instances, whose __init__ runs only if it has arguments.
func (m *machine) instantiate(class any, args []slot) {
	how := nested.Called
	if len(args) == 0 {
		how = nested.Allocated
	}
	tuple, depth := m.tuple(args)
	m.construct(class, how, slot{tuple, depth}, nil)
}

func (m *machine) build(state slot, target *slot) {
	if m.in.err == nil {
		v, err := m.loader.Build(target.value, state.value)
		m.in.fail(err)
		m.countResult(v)
		*target = slot{v, depthOf(v, max(target.depth, state.depth))}
	}
}

func (m *machine) loadPersistent(id slot) {
	switch {
	case m.in.err != nil:
	case m.persistent == nil:
		m.pushResult(&nested.Object{Construction: nested.Persistent, Args: nested.Tuple{id.value}}, id.depth+1, nil)
	default:
		m.loader.unfinalized = true
		m.result(m.persistent(id.value))
	}
}
