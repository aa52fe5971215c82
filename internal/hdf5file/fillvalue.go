package hdf5file

// fillValue returns the value of the elements that were never written. Nil means zeros.
func (d *Dataset) fillValue() ([]byte, error) {
	const never, definedFlag = 1, 0x20
	c := d.object.open(fillValueMessage, "a fill value message")
	if c == nil {
		if c = d.object.open(oldFillValueMessage, "an old fill value message"); c == nil {
			return nil, nil
		}
		value := c.take(c.uint32())
		return value, c.err
	}
	var when int
	var defined bool
	switch version := c.byte(); version {
	case 1, 2:
		c.skip(1) // when space is allocated
		when = c.byte()
		defined = c.byte() != 0
	case 3:
		flags := c.byte()
		when = flags >> 2 & 3
		defined = flags&definedFlag != 0
	default:
		return nil, c.unknownVersion(version)
	}
	if !defined || when == never {
		return nil, c.err
	}
	value := c.take(max(0, c.optional(4)))
	return value, c.err
}
