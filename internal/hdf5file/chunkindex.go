package hdf5file

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// readIndex reads any of the six kinds of index into the list of chunks.
func (c *chunked) readIndex() error {
	c.place = make([]int64, len(c.grid))
	if err := cmp.Or(c.file.Reserve(c.Type.size), c.read(c.layout.address)); err != nil { // the first is for the fill value
		return err
	}
	slices.SortFunc(c.chunks, func(a, b chunk) int { return cmp.Compare(a.number, b.number) })
	for i := 1; i < len(c.chunks); i++ {
		if c.chunks[i].number == c.chunks[i-1].number {
			return damaged("the chunk index has two chunks for one place")
		}
	}
	return nil
}

func (c *chunked) read(address int64) error {
	if address == undefined {
		return nil
	}
	f := c.file
	switch c.layout.index {
	case btree1Index:
		return btree1{file: f, kind: chunkNodes, keySize: 16 + 8*len(c.grid), visit: c.addKey}.walk(address, anyLevel)
	case singleChunkIndex:
		if slices.ContainsFunc(c.grid, func(n int64) bool { return n > 1 }) {
			return damaged("a single chunk of the shape %v does not fill the shape %v", c.chunkShape, c.Shape)
		}
		return c.add(chunk{address: address, size: c.layout.size, skipped: c.layout.skipped})
	case implicitIndex:
		return c.readImplicit(address)
	case fixedArrayIndex:
		return f.walkFixedArray(address, c.addElement)
	case extensibleArrayIndex:
		return f.walkExtensibleArray(address, c.addElement)
	}
	if len(c.filters) > 0 {
		return f.walkBTree2(address, filteredChunkRecords, c.addRecord)
	}
	return f.walkBTree2(address, chunkRecords, c.addRecord)
}

// addKey adds a chunk of a version 1 B-tree.
func (c *chunked) addKey(key *cursor, address int64) error {
	found := chunk{address: address, size: key.uint32(), skipped: uint32(key.uint32())}
	for k, length := range c.chunkShape {
		start := key.number(8)
		if start%int64(length) != 0 {
			return key.damaged("has a chunk that starts at %d, which is no multiple of its length %d", start, length)
		}
		c.place[k] = start / int64(length)
	}
	return c.add(found)
}

// addRecord adds a chunk of a version 2 B-tree.
func (c *chunked) addRecord(record *cursor) error {
	found := c.parseChunk(record, 8*len(c.place))
	for k := range c.place {
		c.place[k] = record.number(8)
	}
	if record.err != nil {
		return record.err
	}
	return c.add(found)
}

// addElement adds the chunk that is element i of a fixed or an extensible array.
func (c *chunked) addElement(i int64, element *cursor) error {
	found := c.parseChunk(element, 0)
	if element.err != nil || found.address == undefined {
		return element.err
	}
	c.locate(i)
	return c.add(found)
}

// parseChunk parses an entry of the newer indexes, apart from its last after bytes. A filtered
// chunk's size takes what the other fields leave, which differs between layouts 4 and 5.
func (c *chunked) parseChunk(entry *cursor, after int) chunk {
	found := chunk{address: entry.address(), size: undefined}
	if len(c.filters) > 0 {
		found.size = entry.number(len(entry.rest) - 4 - after)
		found.skipped = uint32(entry.uint32())
	}
	return found
}

// readImplicit adds chunks that follow each other in the file, with no index.
func (c *chunked) readImplicit(address int64) error {
	const what = "the data of a dataset"
	count, used := int64(1), int64(1)
	for k, n := range c.grid {
		count = times(count, c.maxGrid(k))
		used *= n
	}
	if err := c.file.check(what, address, times(count, c.chunkSize)); err != nil {
		return err
	}
	// Claim the unused chunks too, or every dataset could loop over the whole file.
	if err := c.file.claim(what, address, (count-used)*c.chunkSize); err != nil {
		return err
	}
	for i := range count {
		c.locate(i)
		if err := cmp.Or(c.file.src.Context().Err(), c.add(chunk{address: address + i*c.chunkSize, size: undefined})); err != nil {
			return err
		}
	}
	return nil
}

// maxGrid returns the most chunks that the dataset can grow to along an axis.
func (c *chunked) maxGrid(axis int) int64 {
	if c.maxShape[axis] == undefined {
		return math.MaxInt64
	}
	return ceilDiv(c.maxShape[axis], int64(c.chunkShape[axis]))
}

// locate sets the place of the chunk that is number i in an array. Those are
// row-major in the grid of the maximum shape, with an unlimited axis outermost.
func (c *chunked) locate(i int64) {
	outermost := max(0, slices.Index(c.maxShape, undefined))
	for k := range slices.Backward(c.place) {
		if k != outermost {
			c.place[k] = i % c.maxGrid(k)
			i /= c.maxGrid(k)
		}
	}
	if len(c.place) > 0 {
		c.place[outermost] = i
	}
}

// add adds the chunk at c.place.
func (c *chunked) add(found chunk) error {
	for k, place := range c.place {
		if place >= c.grid[k] {
			if place >= c.maxGrid(k) {
				return damaged("a chunk lies outside the largest shape that its dataset can have")
			}
			return nil // the dataset has shrunk, or a writer has yet to record that it grew
		}
		found.number = found.number*c.grid[k] + place
		if c.layout.unfilteredEdges && (place+1)*int64(c.chunkShape[k]) > int64(c.Shape[k]) {
			found.skipped = math.MaxUint32
		}
	}
	if found.size == undefined {
		found.size = c.chunkSize
	}
	if found.size != c.chunkSize && len(c.filtersOf(found)) == 0 {
		return damaged("a chunk has %d bytes, not %d", found.size, c.chunkSize)
	}
	if err := cmp.Or(c.file.claim("a chunk", found.address, found.size), c.file.budget.Reserve(budget.HDF5Chunk)); err != nil {
		return err
	}
	c.chunks = append(c.chunks, found)
	c.stored += found.size
	return nil
}
