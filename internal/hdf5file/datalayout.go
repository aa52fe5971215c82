package hdf5file

import "cmp"

// The classes of layout.
const (
	compactLayout = iota
	contiguousLayout
	chunkedLayout
	virtualLayout
)

// The kinds of chunk index.
const (
	btree1Index = iota
	singleChunkIndex
	implicitIndex
	fixedArrayIndex
	extensibleArrayIndex
	btree2Index
)

// dataLayout says where the elements of a dataset are.
type dataLayout struct {
	class   int
	address int64  // of the data, or of the chunk index
	size    int64  // of compact or contiguous data, or of a single, filtered chunk; may be undefined
	data    []byte // if compact

	heapIndex int64 // of a virtual dataset's mappings, in the global heap at address

	chunkShape      []int64 // with the size of an element at its end
	index           int
	unfilteredEdges bool   // chunks that reach past the shape skip the filters
	skipped         uint32 // the filter mask of a single chunk
}

func parseDataLayout(c *cursor) (dataLayout, error) {
	l := dataLayout{size: undefined}
	switch version := c.byte(); version {
	case 1, 2:
		l.parseOld(c)
	case 3, 4, 5:
		l.parse(c, version)
	default:
		return l, c.unknownVersion(version)
	}
	if l.class > virtualLayout {
		return l, c.damaged("has the unknown class %d", l.class)
	}
	return l, c.err
}

func (l *dataLayout) parseOld(c *cursor) {
	rank := c.byte()
	l.class = c.byte()
	c.skip(5)
	if l.class != compactLayout {
		l.address = c.address()
	}
	l.chunkShape = c.numbers(rank, 4)
	if l.class == compactLayout {
		l.size = c.uint32()
		l.data = c.take(l.size)
	}
}

func (l *dataLayout) parse(c *cursor, version int) {
	l.class = c.byte()
	switch {
	case l.class == compactLayout:
		l.size = c.number(2)
		l.data = c.take(l.size)
	case l.class == contiguousLayout:
		l.address = c.address()
		l.size = c.length()
	case l.class == chunkedLayout && version == 3:
		rank := c.byte()
		l.address = c.address()
		l.chunkShape = c.numbers(rank, 4)
	case l.class == chunkedLayout:
		l.parseIndexed(c)
	case l.class == virtualLayout:
		l.address = c.address()
		l.heapIndex = c.uint32()
	}
}

func (l *dataLayout) parseIndexed(c *cursor) {
	const unfilteredEdges, filteredSingleChunk = 0x01, 0x02
	flags, rank, size := c.byte(), c.byte(), c.byte()
	l.unfilteredEdges = flags&unfilteredEdges != 0
	l.chunkShape = c.numbers(rank, size)
	l.index = c.byte()
	// The header of each index repeats the parameters that are skipped here.
	switch l.index {
	case singleChunkIndex:
		if flags&filteredSingleChunk != 0 {
			l.size = c.length()
			l.skipped = uint32(c.uint32())
		}
	case implicitIndex:
	case fixedArrayIndex:
		c.skip(1)
	case extensibleArrayIndex:
		c.skip(5)
	case btree2Index:
		c.skip(6)
	default:
		c.err = cmp.Or(c.err, unsupported("the chunk index has the unknown type %d", l.index))
	}
	l.address = c.address()
}
