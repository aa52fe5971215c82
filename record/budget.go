package record

import (
	"cmp"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// The memory that a plan takes, about.
const (
	visitBytes   = 160 // a slot's place, the note of its use and its assignment
	problemBytes = 512 // in the plan and in the report, without its key
	columnBytes  = 512 // the view of a record's field
	numberBytes  = 16  // an item of a list that becomes a tensor
)

// maxListed is the most problems, and the most notes, that planning keeps.
const maxListed = 1 << 18

// reserve counts memory that the plan takes, and reports whether planning may go on.
func (p *planner) reserve(bytes int64) bool {
	p.steps++
	return p.proceed(cmp.Or(p.scope.Reserve(bytes), p.scope.Poll(p.steps)))
}

// reserveCopy is reserve for a copy of a value, to which the tree may refer again and again.
func (p *planner) reserveCopy(bytes int64) bool {
	p.copied = saturate.Add(p.copied, bytes)
	return p.proceed(p.scope.Limits.CheckCopies(p.copied, p.space.Bytes)) && p.reserve(bytes)
}

// proceed ends the planning at the first error.
func (p *planner) proceed(err error) bool {
	if err != nil && p.stop == nil {
		p.stop = err
		p.workLeft = -1
	}
	return p.stop == nil
}

// visit counts the planning of n, and opens its shard under the context of the call.
func (p *planner) visit(n *node) bool {
	p.workLeft--
	bytes := int64(visitBytes)
	if n.Leaf != nil && n.Leaf.IsTensor() {
		a, err := n.Leaf.Resolve(p.scope)
		if err != nil {
			return p.proceed(err)
		}
		bytes += a.Footprint()
	}
	return p.workLeft >= 0 && p.reserve(bytes)
}

// unpacked is n.Unpacked within the budget.
func (p *planner) unpacked(n *node) *node {
	items, _ := n.Packed()
	if len(items) == 0 {
		return n
	}
	p.unpackedItems += int64(len(items))
	tooMany := p.scope.Limits.CheckCopies(keyspace.NodeBytes*p.unpackedItems, keyspace.NodeBytes/numberBytes*p.space.Bytes)
	if !p.proceed(tooMany) || !p.reserve(keyspace.NodeBytes*int64(len(items))) {
		return n
	}
	return n.Unpacked()
}

// copyBytes returns what a field takes that gets a copy of a leaf's value. Strings are shared.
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
	return numberBytes * int64(len(items))
}

// addProblem adds to the problems or to the notes, unless they are too many to be of use.
func (p *planner) addProblem(list *[]problem, found problem) {
	if len(*list) >= maxListed {
		p.unlisted++
		return
	}
	*list = append(*list, found)
	p.reserve(problemBytes + int64(len(found.Key)+len(found.FileKey)+len(found.Field))) // a failure ends the next step
}
