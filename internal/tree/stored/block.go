package stored

import (
	"sync"

	"github.com/tensorio/tensorio/internal/tree/metadata"
)

// Block stands for stored data that has the contents of several values, as MATLAB's objects share one.
// A save that writes one of them writes the contents of all, so it must know which a filter has dropped.
type Block struct {
	dropped sync.Map // its keys are *Replaced
}

// HasBlock reports whether tree holds values that are in a Block.
func HasBlock(tree any) bool {
	r, ok := Carried(tree).(*Replaced)
	return ok && r.Block != nil
}

// NoteDropped records that record.Keep or record.Drop has left out the leaf of such a tree that the keys lead to.
func NoteDropped(tree any, keys []string) {
	r := Carried(tree).(*Replaced)
	for ; r != nil && r.parts != nil && len(keys) > 0; keys = keys[1:] {
		r = r.parts[keys[0]]
	}
	if r != nil && r.parts == nil {
		r.Block.dropped.Store(r, true)
	}
}

// lacksDropped reports whether a value that was dropped is not among those that a save has found.
func (b *Block) lacksDropped(found map[*Replaced]bool) bool {
	for r := range b.dropped.Range {
		if !found[r.(*Replaced)] {
			return true
		}
	}
	return false
}

// leftOutName is the name of a note in the metadata of a save's root.
const leftOutName = "left out"

// LeftOut reports whether the tree of a save has values of a Block, but not all of one that a filter dropped.
func LeftOut(prepared any) bool { return metadata.Of(prepared).Note(leftOutName) != nil }
