package hdf5file

import "cmp"

// localHeap holds the names of an old-style group's links.
type localHeap struct {
	data []byte
	used int // no two names share a byte, so this cannot exceed the data
}

func (f *File) readLocalHeap(address int64) (*localHeap, error) {
	c := f.read("a local heap", "HEAP\x00", address, int64(8+2*f.lengthSize+f.offsetSize))
	c.skip(3)
	size := c.length()
	c.skip(f.lengthSize) // the free list
	data := f.read("the data of a local heap", "", c.address(), size)
	return &localHeap{data: data.all}, cmp.Or(c.err, data.err)
}

func (h *localHeap) text(offset int64) (string, error) {
	if offset >= int64(len(h.data)) {
		return "", damaged("a name at byte %d is outside its local heap of %d bytes", offset, len(h.data))
	}
	text := untilNUL(h.data[offset:])
	h.used += len(text)
	if h.used > len(h.data) {
		return "", damaged("the names in a local heap overlap")
	}
	return string(text), nil
}
