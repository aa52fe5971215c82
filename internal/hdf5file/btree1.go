package hdf5file

// The kinds of version 1 B-tree.
const (
	groupNodes = 0
	chunkNodes = 1
)

// btree1 is a version 1 B-tree: of a group's symbol table nodes, or of a dataset's chunks.
type btree1 struct {
	file    *File
	kind    int
	keySize int
	visit   func(key *cursor, child int64) error // for each child of a leaf, in order
	wanted  func(before, last *cursor) bool      // if set, whether to enter the child between two keys
}

// anyLevel is the level that is expected of a root.
const anyLevel = -1

func (t btree1) walk(address int64, level int) error {
	f := t.file
	prefix := int64(8 + 2*f.offsetSize)
	c := f.peek("a version 1 B-tree node", "TREE", address, prefix)
	kind, own, count := c.byte(), c.byte(), c.uint16()
	if kind != t.kind || level != anyLevel && own != level {
		return c.damaged("of type %d and level %d does not fit its tree", kind, own)
	}
	c.skip(2 * f.offsetSize)                                                             // its siblings
	c = c.extend(prefix + int64(count)*int64(t.keySize+f.offsetSize) + int64(t.keySize)) // one key more than children
	key, err := *c, c.err
	for i := 0; i < count && err == nil; i++ {
		key.rest = c.take(int64(t.keySize))
		switch child := c.address(); {
		case t.wanted != nil && !t.wanted(new(key), new(*c)):
		case own > 0:
			err = t.walk(child, own-1)
		default:
			err = t.visit(&key, child)
		}
	}
	return err
}
