package walk

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/limit"
)

// Kept counts the memory that a caller keeps for the paths of Tree, which
// shared references can make far more than the tree takes.
type Kept struct {
	Tree   any
	Limits *limit.Limits

	bytes    int64
	unshared int64 // what Tree would take if nothing were shared; 0 until that is needed
}

// Add counts more bytes, and fails if the sum is past the limits.
func (k *Kept) Add(bytes int64) error {
	k.bytes += bytes
	if k.unshared == 0 && k.Limits.CheckCopies(k.bytes, 0) != nil {
		count := func(any) { k.unshared += budget.KeptLeaf }
		Once(k.Tree, func(container any) { Tree.EachPart(container, count) })
	}
	if err := k.Limits.CheckCopies(k.bytes, k.unshared); err != nil {
		return err
	}
	return k.Limits.CheckMemory(2 * k.bytes) // the other half is for the file, or for a second tree
}
