package walk

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// Measure refuses a tree that is too deep, or whose shared references expand
// it past the limits. It reports whether the tree has a cycle.
func Measure(tree any, children Children, limits *limit.Limits) (cyclic bool, err error) {
	m := measurer{children: children, limits: limits, seen: map[ID]*node{}, seenStrings: map[ID]bool{}}
	total, err := m.measure(tree, 0, true)
	switch {
	case err != nil:
		return false, err
	case total.values > limits.SharedValues && total.values/limits.ExpansionRatio > m.values:
		return false, m.tooManyValues()
	}
	return total.cyclic, limits.CheckExpansion(total.bytes, m.bytes)
}

// extent is the size of a value with every shared reference expanded.
type extent struct {
	values int64
	bytes  int64 // of the paths and the strings
	depth  int
	cyclic bool
}

type node struct {
	extent
	open bool // it is an ancestor of the value being measured
}

type measurer struct {
	children      Children
	limits        *limit.Limits
	seen          map[ID]*node
	seenStrings   map[ID]bool
	values, bytes int64 // with nothing counted twice
	revisits      int64 // values measured again, below a cycle
}

// revisitCost is how many shared values one revisit counts as, since it is
// that much slower to measure.
const revisitCost = 8

func (m *measurer) tooManyValues() error {
	return fault.Limit("SharedValues", m.limits.SharedValues,
		"the expansion of %d values by shared references or aliases", m.values)
}

// measure returns the extent of v. On the first visit it also adds v to the unexpanded totals.
func (m *measurer) measure(v any, depth int, first bool) (extent, error) {
	if first {
		m.values++
	} else {
		m.revisits++
		if m.revisits > max(m.limits.SharedValues/revisitCost, m.values) {
			return extent{}, m.tooManyValues()
		}
	}
	children, ok := m.children(v)
	if !ok {
		return extent{values: 1, bytes: m.stringBytes(v, first)}, nil
	}
	id := IDOf(v)
	n, again := m.seen[id]
	switch {
	case !again:
		n = new(node)
		m.seen[id] = n
	case n.open:
		return extent{values: 1, cyclic: true}, nil
	case !n.cyclic:
		return n.extent, m.limits.CheckDepth(depth + n.depth)
	}
	// The extent of a container on a cycle depends on the path to it, so it
	// cannot be cached.
	if err := m.limits.CheckDepth(depth + 1); err != nil {
		return extent{}, err
	}
	n.open = true
	total := extent{values: 1, depth: 1}
	for key, child := range children {
		e, err := m.measure(child, depth+1, !again)
		if err != nil {
			return e, err
		}
		total.values = saturate.Add(total.values, e.values)
		total.bytes = saturate.Add(total.bytes, saturate.Add(e.bytes, saturate.Mul(e.values, m.keyBytes(key, !again))))
		total.depth = max(total.depth, e.depth+1)
		total.cyclic = total.cyclic || e.cyclic
	}
	n.extent = total
	n.open = false
	return total, nil
}

// longString is the length from which a string is checked for being shared.
const longString = 256

func (m *measurer) keyBytes(key string, first bool) int64 {
	if len(key) >= longString {
		return m.stringBytes(key, first)
	}
	if first {
		m.bytes += int64(len(key)) + 1
	}
	return int64(len(key)) + 1
}

func (m *measurer) stringBytes(v any, first bool) int64 {
	id := IDOf(v)
	if id.length >= longString {
		first = !m.seenStrings[id]
		m.seenStrings[id] = true
	}
	size := int64(max(id.length, 0))
	if first {
		m.bytes += size
	}
	return size
}
