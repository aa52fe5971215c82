package hdf5file

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// chunk is one that has been written.
type chunk struct {
	number        int64 // in the dataset's grid, row-major
	address, size int64
	skipped       uint32 // a bit for each filter that was not applied
}

// chunkIndex is what each of the six kinds of index is read into.
type chunkIndex struct {
	*chunked
	chunks []chunk // by number
	stored int64
	place  []int64 // in the grid, of the chunk that is being added
}

func (c *chunked) readIndex() (*chunkIndex, error) {
	x := &chunkIndex{chunked: c, place: make([]int64, len(c.grid))}
	if err := x.read(c.layout.address); err != nil {
		return nil, err
	}
	slices.SortFunc(x.chunks, func(a, b chunk) int { return cmp.Compare(a.number, b.number) })
	for i := 1; i < len(x.chunks); i++ {
		if x.chunks[i].number == x.chunks[i-1].number {
			return nil, fault.Damaged("the chunk index has two chunks for one place")
		}
	}
	return x, nil
}

func (x *chunkIndex) read(address int64) error {
	if address == undefined {
		return nil
	}
	f := x.file
	switch x.layout.index {
	case btree1Index:
		return btree1{file: f, kind: chunkNodes, keySize: 16 + 8*len(x.grid), visit: x.addKey}.walk(address, anyLevel)
	case singleChunkIndex:
		if slices.ContainsFunc(x.grid, func(n int64) bool { return n > 1 }) {
			return fault.Damaged("a single chunk of the shape %v does not fill the shape %v", x.chunkShape, x.Shape)
		}
		return x.add(chunk{address: address, size: x.layout.size, skipped: x.layout.skipped})
	case implicitIndex:
		return x.readImplicit(address)
	case fixedArrayIndex:
		return f.walkFixedArray(address, x.addElement)
	case extensibleArrayIndex:
		return f.walkExtensibleArray(address, x.addElement)
	}
	if len(x.filters) > 0 {
		return f.walkBTree2(address, filteredChunkRecords, x.addRecord)
	}
	return f.walkBTree2(address, chunkRecords, x.addRecord)
}

// addKey adds a chunk of a version 1 B-tree.
func (x *chunkIndex) addKey(key *cursor, address int64) error {
	c := chunk{address: address, size: key.uint32(), skipped: uint32(key.uint32())}
	for k, length := range x.chunkShape {
		start := key.number(8)
		if start%int64(length) != 0 {
			return key.damaged("has a chunk that starts at %d, which is no multiple of its length %d", start, length)
		}
		x.place[k] = start / int64(length)
	}
	return x.add(c)
}

// addRecord adds a chunk of a version 2 B-tree.
func (x *chunkIndex) addRecord(record *cursor) error {
	c := x.parseChunk(record, 8*len(x.place))
	for k := range x.place {
		x.place[k] = record.number(8)
	}
	if record.short {
		return record.err()
	}
	return x.add(c)
}

// addElement adds the chunk that is element i of a fixed or an extensible array.
func (x *chunkIndex) addElement(i int64, element *cursor) error {
	c := x.parseChunk(element, 0)
	if element.short || c.address == undefined {
		return element.err()
	}
	x.locate(i)
	return x.add(c)
}

// parseChunk parses an entry of the newer indexes, less its last bytes. A filtered
// chunk's size takes what the other fields leave, which differs between layouts 4 and 5.
func (x *chunkIndex) parseChunk(entry *cursor, after int) chunk {
	c := chunk{address: entry.address(), size: undefined}
	if len(x.filters) > 0 {
		c.size = entry.number(len(entry.rest) - 4 - after)
		c.skipped = uint32(entry.uint32())
	}
	return c
}

// readImplicit adds chunks that follow each other in the file, with no index.
func (x *chunkIndex) readImplicit(address int64) error {
	const what = "the data of a dataset"
	count, used := int64(1), int64(1)
	for k, n := range x.grid {
		count = saturate.Mul(count, x.maxGrid(k))
		used *= n
	}
	if err := x.file.check(what, address, saturate.Mul(count, x.chunkSize)); err != nil {
		return err
	}
	// The room to grow into is the dataset's too. Otherwise every dataset could loop over the whole file.
	if err := x.file.claim(what, address, (count-used)*x.chunkSize); err != nil {
		return err
	}
	for i := range count {
		x.locate(i)
		if err := cmp.Or(x.file.scope.Canceled(), x.add(chunk{address: address + i*x.chunkSize, size: undefined})); err != nil {
			return err
		}
	}
	return nil
}

// maxGrid returns the most chunks that the dataset can grow to along an axis.
func (x *chunkIndex) maxGrid(axis int) int64 {
	if x.maxShape[axis] == undefined {
		return math.MaxInt64
	}
	return ceilDiv(x.maxShape[axis], int64(x.chunkShape[axis]))
}

// locate sets the place of the chunk that is number i in an array. Those are
// row-major in the grid of the maximum shape, with an unlimited axis outermost.
func (x *chunkIndex) locate(i int64) {
	outermost := max(0, slices.Index(x.maxShape, undefined))
	for k := range slices.Backward(x.place) {
		if k != outermost {
			x.place[k] = i % x.maxGrid(k)
			i /= x.maxGrid(k)
		}
	}
	if len(x.place) > 0 {
		x.place[outermost] = i
	}
}

// add adds the chunk at x.place.
func (x *chunkIndex) add(c chunk) error {
	for k, place := range x.place {
		if place >= x.grid[k] {
			if place >= x.maxGrid(k) {
				return fault.Damaged("a chunk lies outside the largest shape that its dataset can have")
			}
			return nil // the dataset has shrunk, or a writer has yet to record that it grew
		}
		c.number += place * x.strides[k]
		if x.layout.unfilteredEdges && (place+1)*int64(x.chunkShape[k]) > int64(x.Shape[k]) {
			c.skipped = math.MaxUint32
		}
	}
	if c.size == undefined {
		c.size = x.chunkSize
	}
	if c.size != x.chunkSize && !x.isFiltered(&c) {
		return fault.Damaged("a chunk has %d bytes, not %d", c.size, x.chunkSize)
	}
	const entryBytes = 32
	if err := cmp.Or(x.file.claim("a chunk", c.address, c.size), x.file.scope.Reserve(entryBytes)); err != nil {
		return err
	}
	x.chunks = append(x.chunks, c)
	x.stored += c.size
	return nil
}
