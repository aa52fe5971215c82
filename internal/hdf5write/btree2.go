package hdf5write

// The kinds of version 2 B-tree.
const (
	hugeObjectRecords    = 1
	linkNameRecords      = 5
	linkOrderRecords     = 6
	attributeNameRecords = 8
)

const nodeSize = 1 << 10

// btree2 is a version 2 B-tree.
type btree2 struct {
	*writer
	kind     byte
	record   func(b []byte, i int) []byte
	capacity []int64 // by depth, the most records in a node and below it
}

// btree2 writes a tree of count records, which record appends in their order. It returns the header's address.
func (w *writer) btree2(kind byte, count int, record func(b []byte, i int) []byte) int64 {
	const room, splitPercent, mergePercent = nodeSize - 10, 100, 40
	recordSize := len(record(nil, 0))
	t := btree2{w, kind, record, []int64{int64(room / recordSize)}}
	depth := 0
	for ; t.capacity[depth] < int64(count); depth++ {
		pointerSize := len(t.pointer(nil, depth, 0, 0, 0))
		most := int64((room - pointerSize) / (recordSize + pointerSize))
		t.capacity = append(t.capacity, (most+1)*t.capacity[depth]+most)
	}
	root, own := t.node(depth, 0, count)
	b := put(put(t.signature("BTHD"), 4, nodeSize), 2, recordSize, depth)
	b = put(append(b, splitPercent, mergePercent), 8, root)
	return w.write(sealed(put(put(b, 2, own), 8, count)))
}

func (t *btree2) signature(name string) []byte { return append([]byte(name), 0, t.kind) }

// pointer appends a pointer to a node of the given depth.
func (t *btree2) pointer(b []byte, depth int, address int64, own, total int) []byte {
	b = put(put(b, 8, address), bytesFor(t.capacity[0]), own)
	if depth > 0 {
		b = put(b, bytesFor(t.capacity[depth]), total)
	}
	return b
}

// node writes the subtree of count records from first on. It returns its top node, and how many records that has.
func (t *btree2) node(depth, first, count int) (address int64, own int) {
	if depth == 0 {
		b := t.signature("BTLF")
		for i := range count {
			b = t.record(b, first+i)
		}
		return t.write(padded(sealed(b), nodeSize)), count
	}
	// The children share the records evenly, and one between each two stays here.
	own = max(1, int(int64(count)/(t.capacity[depth-1]+1)))
	b, below := t.signature("BTIN"), count-own
	var pointers []byte
	for i := range own + 1 {
		share := (below + i) / (own + 1)
		child, childOwn := t.node(depth-1, first, share)
		pointers = t.pointer(pointers, depth-1, child, childOwn, share)
		if i < own {
			b = t.record(b, first+share)
		}
		first += share + 1
	}
	return t.write(padded(sealed(append(b, pointers...)), nodeSize)), own
}
