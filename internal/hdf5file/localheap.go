package hdf5file

import "github.com/tensorio/tensorio/internal/core/fault"

// localHeap holds the names of an old-style group's links.
type localHeap struct {
	data []byte
	used int // no two names share a byte, so this cannot exceed the data
}

func (f *File) readLocalHeap(address int64) (*localHeap, error) {
	c, err := f.readSigned("a local heap", "HEAP\x00", address, int64(8+2*f.lengthSize+f.offsetSize))
	if err != nil {
		return nil, err
	}
	c.skip(3)
	size := c.length()
	c.skip(f.lengthSize) // the free list
	c, err = f.read("the data of a local heap", c.address(), size)
	if err != nil {
		return nil, err
	}
	return &localHeap{data: c.all}, nil
}

func (h *localHeap) text(offset int64) (string, error) {
	if offset >= int64(len(h.data)) {
		return "", fault.Damaged("a name at byte %d is outside its local heap of %d bytes", offset, len(h.data))
	}
	text := untilNUL(h.data[offset:])
	h.used += len(text)
	if h.used > len(h.data) {
		return "", fault.Damaged("the names in a local heap overlap")
	}
	return string(text), nil
}
