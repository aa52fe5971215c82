package hdf5file

import "cmp"

// readSymbolTable reads the links of an old-style group.
func (o *Object) readSymbolTable(c *cursor) error {
	f := o.file
	tree := c.address()
	heap, err := f.readLocalHeap(c.address())
	if err != nil {
		return err
	}
	visit := func(_ *cursor, node int64) error { return o.readSymbolNode(node, heap) }
	return btree1{file: f, kind: groupNodes, keySize: f.lengthSize, visit: visit}.walk(tree, anyLevel)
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
