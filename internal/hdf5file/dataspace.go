package hdf5file

// Dataspace is the shape of a dataset or an attribute.
type Dataspace struct {
	Shape []int // empty for a scalar
	Null  bool  // there is no value at all

	maxShape []int64 // undefined where an axis is unlimited
}

func parseDataspace(c *cursor) (s Dataspace, err error) {
	const hasMaxShape, null = 0x01, 2
	version, rank, flags := c.byte(), c.byte(), c.byte()
	switch version {
	case 1:
		c.skip(5)
	case 2:
		s.Null = c.byte() == null
	default:
		return s, c.unknownVersion(version)
	}
	if err := c.file.budget.CheckRank(rank); err != nil {
		return s, err
	}
	s.maxShape = c.numbers(rank, c.file.lengthSize)
	if s.Shape, err = toInts(s.maxShape...); err != nil {
		return s, err
	}
	for k := 0; k < rank && flags&hasMaxShape != 0; k++ {
		s.maxShape[k] = c.optional(c.file.lengthSize)
		if most := s.maxShape[k]; most != undefined && most < int64(s.Shape[k]) {
			return s, c.damaged("has the shape %v, which exceeds its own maximum", s.Shape)
		}
	}
	return s, c.err
}
