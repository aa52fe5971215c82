package hdf5file

// collection is one part of the global heap: variable-length items, by index.
type collection map[int64][]byte

// globalObject returns the first size bytes of the object whose ID is next in c.
func (f *File) globalObject(c *cursor, size int64) ([]byte, error) {
	address, index := c.address(), c.uint32()
	if c.err != nil || size == 0 {
		return nil, c.err
	}
	object, err := f.heapObject(address, index)
	if err != nil {
		return nil, err
	}
	if int64(len(object)) < size {
		return nil, damaged("an item has %d bytes, but object %d of the global heap at address %d has %d", size, index, address, len(object))
	}
	return object[:size], f.Reserve(size)
}

// heapObject returns an object of the collection at address, or nil if it has none with that index.
func (f *File) heapObject(address, index int64) ([]byte, error) {
	if f.collections[address] == nil {
		objects, err := f.readCollection(address)
		if err != nil {
			return nil, err
		}
		f.collections[address] = objects
	}
	return f.collections[address][index], nil
}

func (f *File) readCollection(address int64) (collection, error) {
	const headerSize = 16 // of the collection and of each object, with padding
	c := f.peek("a global heap collection", "GCOL\x01", address, headerSize)
	c.skip(3)
	size := c.length()
	if err := f.countBuilt(min(size, f.size)); err != nil { // each large dataset may read it again
		return nil, err
	}
	c = c.extend(size)
	c.skip(8 - f.lengthSize)
	objects := collection{}
	for len(c.rest) >= headerSize {
		index := c.number(2)
		if index == 0 { // the free space, which comes last
			break
		}
		c.skip(6)
		size := c.length()
		c.skip(8 - f.lengthSize)
		objects[index] = c.take(size)
		c.skip(min(int(-size&7), len(c.rest)))
	}
	return objects, c.err
}
