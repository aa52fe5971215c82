package walk

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// Measure refuses a tree that is too deep, or that sharing makes out of
// proportion to its file, and reports whether it has a cycle.
func Measure(tree any, children Children, limits *limit.Limits) (cyclic bool, err error) {
	m := measurer{children: children, limits: limits, seen: map[ID]*node{}, texts: map[ID]bool{}}
	total, err := m.measure(tree, 0, true)
	switch {
	case err != nil:
		return false, err
	case total.values > limits.SharedValues && total.values/limits.ExpansionRatio > m.values:
		return false, m.exploded()
	}
	return total.cyclic, limits.CheckExpansion(total.bytes, m.bytes)
}

// extent is the size of a value once all sharing is spelled out.
type extent struct {
	values int64
	bytes  int64 // of the paths and the strings
	depth  int
	cyclic bool
}

type node struct {
	extent
	open bool
}

type measurer struct {
	children      Children
	limits        *limit.Limits
	seen          map[ID]*node
	texts         map[ID]bool
	values, bytes int64 // with nothing counted twice
	retraced      int64
}

// retraceCost is how many shared values one retraced value counts as. It is
// that much slower to measure.
const retraceCost = 8

func (m *measurer) exploded() error {
	return fault.Limit("SharedValues", m.limits.SharedValues,
		"the number of values that shared references or aliases make of %d", m.values)
}

// measure counts v as stored if it is met for the first time.
func (m *measurer) measure(v any, depth int, first bool) (extent, error) {
	if first {
		m.values++
	} else if m.retraced++; m.retraced > max(m.limits.SharedValues/retraceCost, m.values) {
		return extent{}, m.exploded()
	}
	children, ok := m.children(v)
	if !ok {
		return extent{values: 1, bytes: m.text(v, first)}, nil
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
	// What lies below a container on a cycle depends on the way to it, so that
	// one is measured each time.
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
		total.bytes = saturate.Add(total.bytes, saturate.Add(e.bytes, saturate.Mul(e.values, m.key(key, !again))))
		total.depth, total.cyclic = max(total.depth, e.depth+1), total.cyclic || e.cyclic
	}
	n.extent, n.open = total, false
	return total, nil
}

// longText is the length from which a string is worth recognising when it comes again.
const longText = 256

func (m *measurer) key(key string, first bool) int64 {
	if len(key) >= longText {
		return m.text(key, first)
	}
	if first {
		m.bytes += int64(len(key)) + 1
	}
	return int64(len(key)) + 1
}

func (m *measurer) text(v any, first bool) int64 {
	id := IDOf(v)
	if id.length >= longText {
		first, m.texts[id] = !m.texts[id], true
	}
	size := int64(max(id.length, 0))
	if first {
		m.bytes += size
	}
	return size
}
