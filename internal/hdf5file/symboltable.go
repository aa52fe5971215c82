package hdf5file

import "cmp"

// readSymbolTable reads the links of an old-style group, whose names are in a local heap. If stem is not empty, it skips most that LinksNear would drop.
func (o *Object) readSymbolTable(table *cursor, stem string) error {
	f := o.file
	tree := table.address()
	header := f.read("a local heap", "HEAP\x00", table.address(), int64(8+2*f.lengthSize+f.offsetSize))
	header.skip(3)
	size := header.length()
	header.skip(f.lengthSize) // the free list
	names := f.read("the data of a local heap", "", header.address(), size)
	if err := cmp.Or(table.err, header.err, names.err); err != nil {
		return err
	}
	heap := &localHeap{data: names.all}
	visit := func(_ *cursor, node int64) error { return o.readSymbolNode(node, heap) }
	t := btree1{file: f, kind: groupNodes, keySize: f.lengthSize, visit: visit}
	if stem != "" {
		t.wanted = func(before, last *cursor) bool { // a slash follows the dot
			return heap.start(before.length(), len(stem)+1) < stem+"/" && heap.start(last.length(), len(stem)+1) >= stem
		}
	}
	return t.walk(tree, anyLevel)
}

func (o *Object) readSymbolNode(address int64, heap *localHeap) error {
	const prefix, cachesSoftLink = 8, 2
	f := o.file
	c := f.peek("a symbol table node", "SNOD\x01", address, prefix)
	c.skip(1)
	count := c.uint16()
	c = c.extend(int64(prefix + count*(f.lengthSize+f.offsetSize+24)))
	err := c.err
	for i := 0; i < count && err == nil; i++ {
		var link Link
		link.Name, err = heap.text(c.length())
		link.address = c.address()
		cached := c.uint32()
		c.skip(4)
		target := c.uint32()
		c.skip(12)
		if cached == cachesSoftLink && err == nil {
			link.kind = softLink
			link.Target, err = heap.text(target)
		}
		err = cmp.Or(err, o.addLink(link))
	}
	return err
}

// localHeap holds the names of an old-style group's links.
type localHeap struct {
	data []byte
	used int // no two names share a byte, so this cannot exceed the data
}

// start returns up to n bytes of a name.
func (h *localHeap) start(offset int64, n int) string {
	rest := h.data[min(max(offset, 0), int64(len(h.data))):]
	return string(untilNUL(rest[:min(n, len(rest))]))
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
