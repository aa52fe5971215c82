package hdf5file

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
	const what, signature, prefix, cachesSoftLink = "a symbol table node", "SNOD\x01", 8, 2
	f := o.file
	c, err := f.peek(what, address, prefix)
	if err != nil {
		return err
	}
	if err := c.expect(signature); err != nil {
		return err
	}
	c.skip(1)
	count := c.uint16()
	c, err = f.read(what, address, int64(prefix+count*(f.lengthSize+f.offsetSize+24)))
	if err != nil {
		return err
	}
	c.skip(prefix)
	for range count {
		var link Link
		link.Name, err = heap.text(c.length())
		if err != nil {
			return err
		}
		link.address = c.address()
		cached := c.uint32()
		c.skip(4)
		target := c.uint32()
		c.skip(12)
		if cached == cachesSoftLink {
			link.kind = softLink
			link.Target, err = heap.text(target)
			if err != nil {
				return err
			}
		}
		if err := o.addLink(link); err != nil {
			return err
		}
	}
	return nil
}
