package record

import (
	"cmp"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// meter counts the work and the memory of one load against its limits.
// It keeps its first error, and the next visit stops on it, so a caller need not check each one.
type meter struct {
	scope     *scope.Scope
	treeBytes int64
	// workLeft is how many more values may be matched. Without it, a recursive type
	// with two fields for one key would take exponential time.
	workLeft int64
	err      error // a limit, or the context, or a failed read
	hasRead  bool  // values were read whose keys the space lacks, so the matching must start again

	steps, copiedBytes, unpackedItems, jsonBytes int64
}

func newMeter(space *keyspace.Space, sc *scope.Scope) *meter {
	return &meter{scope: sc, treeBytes: space.Bytes, workLeft: sc.Limits.SharedValues/budget.KeyVisits + budget.KeyVisits*space.Size}
}

// fail records err if it is the first error, and returns the first.
func (m *meter) fail(err error) error {
	m.err = cmp.Or(m.err, err)
	return m.err
}

func (m *meter) reserve(bytes int64) error {
	m.steps++
	return m.fail(cmp.Or(m.scope.Reserve(bytes), m.scope.Poll(m.steps)))
}

// reserveCopy reserves memory for a copy of a value. It also limits the total, since the tree may refer to one value many times.
func (m *meter) reserveCopy(bytes int64) error {
	m.copiedBytes = saturate.Add(m.copiedBytes, bytes)
	if err := m.fail(m.scope.Limits.CheckCopies(m.copiedBytes, m.treeBytes)); err != nil {
		return err
	}
	return m.reserve(bytes)
}

// reserveJSON bounds all the JSON of a load, which shared strings could make of any size.
func (m *meter) reserveJSON(bytes int64) error {
	const most = 256 << 20
	if bytes > most-m.jsonBytes {
		return fault.Unsupported("UnmarshalJSON methods would get more than %d bytes; use UnmarshalTree", most)
	}
	m.jsonBytes += bytes
	return m.reserve(2 * bytes) // the text, and what the method makes of it
}

// visit counts the matching of n, and reports whether it may go on.
// It also opens n's shard, under the context of the call.
func (m *meter) visit(n *node) bool {
	m.workLeft--
	if m.workLeft < 0 || m.err != nil {
		return false
	}
	if !n.IsTensor() {
		return m.reserve(budget.Placement) == nil
	}
	a, err := n.Leaf.Resolve(m.scope)
	return m.fail(err) == nil && m.reserve(budget.Placement+a.Footprint()) == nil
}

// readAll reads the values at and below n that are still in the file.
func (m *meter) readAll(n *node) {
	if m.fail(m.scope.Canceled()) == nil {
		m.hasRead = m.fail(n.ReadAll()) == nil
	}
}

// unpacked gives a packed list a child for each item, if the limits allow. It returns any other node as it is.
func (m *meter) unpacked(n *node) *node {
	if n.Leaf != nil && n.Leaf.Unread() != nil {
		m.readAll(n)
	}
	items, _ := n.Packed()
	if len(items) == 0 {
		return n
	}
	m.unpackedItems += int64(len(items))
	tooMany := m.scope.Limits.CheckCopies(budget.KeyNode*m.unpackedItems, budget.KeyNode/budget.Item*m.treeBytes)
	if m.fail(tooMany) != nil || m.reserve(budget.KeyNode*int64(len(items))) != nil {
		return n
	}
	return n.Unpacked()
}

// copyBytes returns the size of a copy of a leaf's value. A string is shared, not copied.
func copyBytes(v any) int64 {
	switch v := v.(type) {
	case []byte:
		return int64(len(v))
	case *big.Int:
		if v != nil {
			return int64(v.BitLen() / 8)
		}
	}
	items, _ := nested.Items(v)
	return budget.Item * int64(len(items))
}
