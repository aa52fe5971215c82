package hdf5file

import "cmp"

// The kinds of version 2 B-tree that are read.
const (
	hugeObjectRecords    = 1
	linkNameRecords      = 5
	attributeNameRecords = 8
	chunkRecords         = 10
	filteredChunkRecords = 11
)

// btree2 is a version 2 B-tree.
type btree2 struct {
	file       *File
	kind       byte
	recordSize int64
	countSize  int   // of the field that counts a child's own records
	totalSizes []int // by the child's depth, of the field that counts all records below it
	visit      func(record *cursor) error
}

// walkBTree2 visits the records of the tree whose header is at address, in order.
func (f *File) walkBTree2(address int64, kind byte, visit func(record *cursor) error) error {
	const nodeOverhead, maxDepth = 10, 64
	t := btree2{file: f, kind: kind, visit: visit, totalSizes: []int{0}}
	c := f.readChecked("a version 2 B-tree header", t.signature("BTHD"), address, int64(18+f.offsetSize+f.lengthSize))
	room := c.uint32() - nodeOverhead
	t.recordSize = c.number(2)
	depth := c.uint16()
	c.skip(2) // when to split and to merge
	root, count := c.address(), c.number(2)
	if t.recordSize == 0 || room < t.recordSize || depth > maxDepth {
		return c.damaged("has impossible sizes")
	}
	// The fields of a pointer are just wide enough for the most records that can be below it.
	total := room / t.recordSize
	t.countSize = bytesFor(total)
	for below := range depth {
		pointer := t.pointerSize(below)
		most := max(0, room-pointer) / (t.recordSize + pointer)
		total = plus(times(most+1, total), most)
		t.totalSizes = append(t.totalSizes, bytesFor(total))
	}
	if root == undefined {
		return nil
	}
	return t.walk(root, depth, count)
}

// signature adds the version and the kind, which follow it in every part of the tree.
func (t *btree2) signature(name string) string { return name + string([]byte{0, t.kind}) }

func (t *btree2) pointerSize(depth int) int64 {
	return int64(t.file.offsetSize + t.countSize + t.totalSizes[depth])
}

func (t *btree2) walk(address int64, depth int, count int64) error {
	signature := t.signature("BTLF")
	size := int64(len(signature)) + count*t.recordSize
	if depth > 0 {
		signature = t.signature("BTIN")
		size += (count + 1) * t.pointerSize(depth-1)
	}
	c := t.file.readChecked("a version 2 B-tree node", signature, address, size)
	if c.err != nil {
		return c.err
	}
	pointers, record := *c, *c
	pointers.take(count * t.recordSize)
	for i := int64(0); ; i++ {
		if depth > 0 {
			if err := t.walk(pointers.address(), depth-1, pointers.number(t.countSize)); err != nil {
				return err
			}
			pointers.skip(t.totalSizes[depth-1])
		}
		if i == count {
			return nil
		}
		record.rest = c.take(t.recordSize)
		if err := t.visit(&record); err != nil || record.err != nil {
			return cmp.Or(err, record.err)
		}
	}
}
