package hdf5file

import "github.com/tensorio/tensorio/internal/core/saturate"

// elements reads those of a fixed or an extensible array. A data block with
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
	c, err := f.readChecked("a fixed array header", "FAHD\x00", address, int64(8+f.lengthSize+f.offsetSize))
	if err != nil {
		return err
	}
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
	size := saturate.Mul(count, e.size)
	if e.pages(count) > 0 {
		size = ceilDiv(e.pages(count), 8)
	}
	c, err = e.readBlock("a fixed array data block", "FADB\x00", block, size)
	if err != nil {
		return err
	}
	if e.pages(count) == 0 {
		return e.visitAll(c, 0, count)
	}
	return e.readPages(block+int64(len(c.all)), 0, count, func(page int64) bool { return bitSet(c.rest, page) })
}

// pages returns the number of pages of a data block, which is 0 if it holds its elements itself.
func (e elements) pages(count int64) int64 {
	if count <= e.perPage {
		return 0
	}
	return ceilDiv(count, e.perPage)
}

// readBlock returns the size bytes that follow what all blocks of both kinds of array start with.
func (e elements) readBlock(what, signature string, address, size int64) (*cursor, error) {
	prefix := 1 + e.file.offsetSize // the kind of element, and the header's address
	c, err := e.file.readChecked(what, signature, address, saturate.Add(int64(len(signature)+prefix), size))
	if err != nil {
		return nil, err
	}
	c.skip(prefix)
	return c, nil
}

func (e elements) visitAll(c *cursor, first, count int64) error {
	element := *c
	for i := range count {
		element.rest = c.take(e.size)
		if err := e.visit(first+i, &element); err != nil {
			return err
		}
	}
	return nil
}

func (e elements) readPages(address, first, count int64, written func(page int64) bool) error {
	const what = "a page of a chunk index"
	if err := e.file.check(what, address, saturate.Mul(count, e.size)); err != nil {
		return err
	}
	for page := range e.pages(count) {
		if !written(page) {
			continue
		}
		n := min(e.perPage, count-page*e.perPage)
		c, err := e.file.readChecked(what, "", address+page*(e.perPage*e.size+checksumSize), n*e.size)
		if err != nil {
			return err
		}
		if err := e.visitAll(c, first+page*e.perPage, n); err != nil {
			return err
		}
	}
	return nil
}

func bitSet(bitmap []byte, i int64) bool { return bitmap[i/8]&(0x80>>(i%8)) != 0 }
