package walk

import (
	"cmp"
	"iter"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/tensor"
)

// Amount counts the values and the bytes of a tree.
type Amount struct {
	Values int64
	Paths  int64 // bytes
	Text   int64 // bytes of strings and of big integers
	Data   int64 // bytes of []byte
}

// Bytes returns the sum of the paths, the text and the data.
func (a Amount) Bytes() int64 { return saturate.Add(a.Paths, saturate.Add(a.Text, a.Data)) }

func (a *Amount) add(b Amount) {
	a.Values = saturate.Add(a.Values, b.Values)
	a.Paths = saturate.Add(a.Paths, b.Paths)
	a.Text = saturate.Add(a.Text, b.Text)
	a.Data = saturate.Add(a.Data, b.Data)
}

// Cost is the memory that a caller keeps for each value, for each byte of a path, and for each byte of text.
type Cost struct{ Value, PathByte, TextByte int64 }

func (c Cost) of(a Amount) int64 {
	bytes := saturate.Add(saturate.Mul(c.PathByte, a.Paths), saturate.Mul(c.TextByte, a.Text))
	return saturate.Add(saturate.Mul(c.Value, a.Values), bytes)
}

// Size is the result of Measure.
type Size struct {
	Expanded Amount // a shared value counts once for each reference
	Stored   Amount // a shared value counts once
	Cyclic   bool
	depth    int32
	leaves   leafPaths
}

// leafPaths measures the paths that a walk builds, one for each leaf.
type leafPaths struct{ count, bytes, longest int64 }

// add counts the leaves below a key of the given size.
func (p *leafPaths) add(below leafPaths, keyBytes int64) {
	count := max(below.count, 1) // the child itself may be the leaf
	p.count = saturate.Add(p.count, count)
	p.bytes = saturate.Add(p.bytes, saturate.Add(below.bytes, saturate.Mul(count, keyBytes)))
	p.longest = max(p.longest, below.longest+keyBytes)
}

// Check fails if shared references make the cost far higher than it would be for each value once.
func (s Size) Check(cost Cost, sc *scope.Scope) error {
	return sc.Limits.CheckCopies(cost.of(s.Expanded), cost.of(s.Stored))
}

// CheckRepeats refuses to write out strings and bytes that shared references repeat too often.
// It allows more than Check: real records often share one long prompt, and writing it takes no memory.
func (s Size) CheckRepeats(sc *scope.Scope) error {
	written := saturate.Add(s.Expanded.Text, s.Expanded.Data)
	stored := s.Stored.Bytes() + budget.Value*s.Stored.Values
	if written/sc.Limits.ExpansionRatio <= stored {
		return nil
	}
	return sc.Limits.CheckCopies(written, stored)
}

// checkWalk refuses a deep tree in which shared references expand a few stored values to millions.
// It allows a shallow one, within Measure's limits, since real files have those: Python's
// [[[0] * n] * n] * n is one.
// It also refuses gigabytes of paths that repeat the same long keys, because callers keep the paths.
func (s Size) checkWalk(sc *scope.Scope) error {
	const usualDepth, usualPath = 7, 4 << 10
	limits := &sc.Limits
	if s.leaves.longest > usualPath {
		if err := limits.CheckCopies(s.leaves.bytes, s.Stored.Bytes()); err != nil {
			return err
		}
	}
	if s.depth > usualDepth && s.Expanded.Values > limits.SharedValues/budget.RevisitWork && s.Expanded.Values/budget.RevisitWork/limits.ExpansionRatio > s.Stored.Values {
		return fault.Limit("SharedValues", limits.SharedValues, "shared references or aliases expand %d values to %d, and visiting them, at a cost of %d,",
			s.Stored.Values, s.Expanded.Values, saturate.Mul(s.Expanded.Values, budget.RevisitWork))
	}
	return nil
}

// Reserve is Check, and also reserves the cost of the expanded tree.
func (s Size) Reserve(cost Cost, sc *scope.Scope) error {
	if err := s.Check(cost, sc); err != nil || cost == (Cost{}) {
		return err
	}
	return sc.Reserve(cost.of(s.Expanded))
}

// Measure refuses a tree that is too deep, or whose shared references expand it past the limits.
func Measure(tree any, children Children, sc *scope.Scope) (Size, error) {
	m := measurer{children: children, scope: sc, seen: map[ID]*node{}, seenStrings: map[ID]bool{}}
	total, err := m.measure(tree, 0, true)
	limits := &sc.Limits
	switch {
	case err != nil:
		return Size{}, err
	case total.Values > limits.SharedValues && total.Values/limits.ExpansionRatio > m.stored.Values:
		return Size{}, m.tooManyValues()
	}
	return Size{total.Amount, m.stored, total.cyclic, total.depth, total.leaves}, limits.CheckExpansion(total.Bytes(), m.stored.Bytes())
}

// extent is the size of a value with every shared reference expanded.
type extent struct {
	Amount
	leaves leafPaths
	depth  int32
	cyclic bool
}

type node struct {
	extent
	open bool // it is an ancestor of the value being measured
}

type measurer struct {
	children    Children
	scope       *scope.Scope
	seen        map[ID]*node
	seenStrings map[ID]bool
	stored      Amount
	revisits    int64 // how many values were measured again because of a cycle
}

func (m *measurer) tooManyValues() error {
	return fault.Limit("SharedValues", m.scope.Limits.SharedValues,
		"the expansion of %d values by shared references or aliases", m.stored.Values)
}

// count records a visit to a value.
func (m *measurer) count(first bool) error {
	if first {
		m.stored.Values++
	} else {
		m.revisits++
	}
	if m.revisits > max(m.scope.Limits.SharedValues/budget.RevisitWork, m.stored.Values) {
		return m.tooManyValues()
	}
	return m.scope.Poll(m.stored.Values + m.revisits)
}

// measure returns the extent of v. On the first visit it also adds v to what is stored.
func (m *measurer) measure(v any, depth int, first bool) (extent, error) {
	if err := m.count(first); err != nil {
		return extent{}, err
	}
	children, ok := m.children(v)
	if !ok {
		return extent{Amount: m.leaf(v, first)}, nil
	}
	return m.container(IDOf(v), children, depth)
}

// container is apart from measure because its loop allocates, which a leaf should not pay for.
func (m *measurer) container(id ID, children iter.Seq2[string, any], depth int) (extent, error) {
	n, again := m.seen[id]
	switch {
	case !again:
		n = new(node)
		m.seen[id] = n
	case n.open:
		return extent{Amount: Amount{Values: 1}, cyclic: true}, nil
	case !n.cyclic:
		return n.extent, m.scope.Limits.CheckDepth(depth + int(n.depth))
	}
	// The extent of a container on a cycle depends on the path to it, so it
	// cannot be cached.
	if err := cmp.Or(m.scope.Limits.CheckDepth(depth+1), m.scope.CheckAlloc(budget.WalkedContainer*int64(len(m.seen)))); err != nil {
		return extent{}, err
	}
	n.open = true
	total := extent{Amount: Amount{Values: 1}, depth: 1}
	for key, child := range children {
		e, err := m.measure(child, depth+1, !again)
		if err != nil {
			return e, err
		}
		keyBytes := m.keyBytes(key, !again)
		e.Paths = saturate.Add(e.Paths, saturate.Mul(e.Values, keyBytes))
		total.leaves.add(e.leaves, keyBytes)
		total.add(e.Amount)
		total.depth = max(total.depth, e.depth+1)
		total.cyclic = total.cyclic || e.cyclic
	}
	n.extent = total
	n.open = false
	return total, nil
}

// longString is the length from which a shared string is counted as stored only once.
const longString = 256

func (m *measurer) keyBytes(key string, first bool) int64 {
	if len(key) >= longString {
		first = m.isNew(key)
	}
	if first {
		m.stored.Paths += int64(len(key)) + 1
	}
	return int64(len(key)) + 1
}

func (m *measurer) leaf(v any, first bool) Amount {
	var a Amount
	switch leaf := v.(type) {
	case nil, bool, int64, float64, *tensor.Tensor:
	case string:
		a.Text = int64(len(leaf))
	case *big.Int:
		if leaf != nil {
			a.Text = int64(leaf.BitLen() / 8)
		}
	default:
		a.Data = int64(max(IDOf(v).length, 0))
	}
	if a.Text+a.Data >= longString {
		first = m.isNew(v)
	}
	if first {
		m.stored.add(a)
	}
	a.Values = 1
	return a
}

func (m *measurer) isNew(v any) bool {
	id := IDOf(v)
	seen := m.seenStrings[id]
	m.seenStrings[id] = true
	return !seen
}
