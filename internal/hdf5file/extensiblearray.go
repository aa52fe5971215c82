package hdf5file

// extensibleArray has a few elements in its index block, and the rest in data
// blocks. Those come in groups, each twice as large as the one before. The index
// block points to the data blocks of the first groups, and to a secondary block for each later one.
type extensibleArray struct {
	elements
	offsetSize int // of the field that gives a block's place in the array
}

// walkExtensibleArray visits the elements that have been written.
func (f *File) walkExtensibleArray(address int64, visit func(i int64, element *cursor) error) error {
	c := f.readChecked("an extensible array header", "EAHD\x00", address, int64(12+6*f.lengthSize+f.offsetSize))
	c.skip(1) // whether the chunks are filtered
	a := extensibleArray{elements: elements{file: f, size: c.number(1), visit: visit}}
	indexBits, inline, minElements, minPointers, pageBits := c.byte(), c.number(1), c.number(1), c.number(1), c.byte()
	c.skip(6 * f.lengthSize) // statistics
	index := c.address()
	groups, directGroups := 1+indexBits-log2(minElements), 2*log2(minPointers)
	if a.size == 0 || pageBits > maxPageBits || indexBits > log2(maxNumber) || groups < directGroups ||
		!isPowerOfTwo(minElements) || !isPowerOfTwo(minPointers) {
		return c.damaged("has impossible sizes")
	}
	if index == undefined {
		return nil
	}
	a.perPage = 1 << pageBits
	a.offsetSize = (indexBits + 7) / 8
	pointers := 2*(minPointers-1) + int64(groups-directGroups)
	c = a.readBlock("an extensible array index block", "EAIB\x00", index, inline*a.size+pointers*int64(f.offsetSize))
	err := a.visitAll(c, 0, inline)
	g := blockGroup{first: inline}
	for i := 0; i < groups && err == nil; i++ {
		g = blockGroup{first: g.first + g.blocks*g.each, blocks: 1 << (i / 2), each: minElements << ((i + 1) / 2)}
		if i < directGroups {
			err = a.readDataBlocks(c, g, nil)
		} else {
			err = a.readSecondaryBlock(c.address(), g)
		}
	}
	return err
}

// blockGroup is some data blocks of one size.
type blockGroup struct {
	first        int64 // the index of its first element
	blocks, each int64
}

func (a extensibleArray) readSecondaryBlock(address int64, g blockGroup) error {
	if address == undefined {
		return nil
	}
	bitmapSize := g.blocks * ceilDiv(a.pages(g.each), 8)
	size := int64(a.offsetSize) + bitmapSize + g.blocks*int64(a.file.offsetSize)
	c := a.readBlock("an extensible array secondary block", "EASB\x00", address, size)
	c.skip(a.offsetSize)
	return a.readDataBlocks(c, g, c.take(bitmapSize))
}

// readDataBlocks takes the addresses of g's blocks from pointers. The bitmap says which pages have been written.
func (a extensibleArray) readDataBlocks(pointers *cursor, g blockGroup, bitmap []byte) error {
	pages := a.pages(g.each)
	size := int64(a.offsetSize)
	if pages == 0 {
		size += times(g.each, a.size)
	}
	err := pointers.err
	for block := int64(0); block < g.blocks && err == nil; block++ {
		address, first := pointers.address(), g.first+block*g.each
		if address == undefined {
			continue
		}
		c := a.readBlock("an extensible array data block", "EADB\x00", address, size)
		c.skip(a.offsetSize)
		if pages == 0 {
			err = a.visitAll(c, first, g.each)
		} else {
			written := func(page int64) bool { return bitmap == nil || bitSet(bitmap, block*pages+page) }
			err = a.readPages(c, first, g.each, written)
		}
	}
	return err
}
