package walk

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/limit"
)

// Kept limits the memory that a caller keeps while it walks Tree. With shared
// references, a small tree can have a huge number of paths.
type Kept struct {
	Tree   any
	Limits *limit.Limits

	bytes    int64
	unshared int64 // the cost of keeping each stored value once; computed on first need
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
	return k.Limits.CheckMemory(2 * k.bytes) // doubled, to leave as much again for the file or a second tree
}
