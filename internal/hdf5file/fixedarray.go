package hdf5file

import "cmp"

// elements reads the elements of a fixed or an extensible array. A data block with
// many of them is followed by pages, each with its own checksum.
type elements struct {
	file    *File
	size    int64 // of one
	perPage int64
	visit   func(i int64, element *cursor) error
}

// maxPageBits keeps the size of a page from overflowing.
const maxPageBits = 32

// walkFixedArray visits the elements that have been written.
func (f *File) walkFixedArray(address int64, visit func(i int64, element *cursor) error) error {
	c := f.readChecked("a fixed array header", "FAHD\x00", address, int64(8+f.lengthSize+f.offsetSize))
	c.skip(1) // whether the chunks are filtered
	e := elements{file: f, size: c.number(1), visit: visit}
	pageBits, count, block := c.byte(), c.length(), c.address()
	if e.size == 0 || pageBits > maxPageBits {
		return c.damaged("has impossible sizes")
	}
	if block == undefined {
		return nil
	}
	e.perPage = 1 << pageBits
	size := times(count, e.size)
	if e.pages(count) > 0 {
		size = ceilDiv(e.pages(count), 8)
	}
	c = e.readBlock("a fixed array data block", "FADB\x00", block, size)
	if e.pages(count) == 0 {
		return e.visitAll(c, 0, count)
	}
	return e.readPages(c, 0, count, func(page int64) bool { return bitSet(c.rest, page) })
}

// pages returns the number of pages of a data block, which is 0 if it holds its elements itself.
func (e elements) pages(count int64) int64 {
	if count <= e.perPage {
		return 0
	}
	return ceilDiv(count, e.perPage)
}

// readBlock returns the size bytes after the prefix that all blocks of both kinds of array have.
func (e elements) readBlock(what, signature string, address, size int64) *cursor {
	prefix := 1 + e.file.offsetSize // the kind of element, and the header's address
	c := e.file.readChecked(what, signature, address, plus(int64(len(signature)+prefix), size))
	c.skip(prefix)
	return c
}

func (e elements) visitAll(c *cursor, first, count int64) error {
	element, err := *c, c.err
	for i := int64(0); i < count && err == nil; i++ {
		element.rest = c.take(e.size)
		err = e.visit(first+i, &element)
	}
	return err
}

// readPages visits the pages that follow a data block.
func (e elements) readPages(block *cursor, first, count int64, written func(page int64) bool) error {
	const what = "a page of a chunk index"
	address := block.offset - e.file.base + int64(len(block.all))
	err := cmp.Or(block.err, e.file.check(what, address, times(count, e.size)))
	for page := int64(0); page < e.pages(count) && err == nil; page++ {
		if written(page) {
			n := min(e.perPage, count-page*e.perPage)
			c := e.file.readChecked(what, "", address+page*(e.perPage*e.size+checksumSize), n*e.size)
			err = e.visitAll(c, first+page*e.perPage, n)
		}
	}
	return err
}

func bitSet(bitmap []byte, i int64) bool { return bitmap[i/8]&(0x80>>(i%8)) != 0 }
