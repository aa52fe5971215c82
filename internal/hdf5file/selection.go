package hdf5file

import (
	"cmp"
	"slices"
)

// span selects indexes along one axis: count blocks, which start stride apart.
type span struct{ start, stride, count, block int64 }

func interval(start, length int64) span { return span{start, length, 1, length} }

func (s span) len() int64 { return times(s.count, s.block) }

// end returns the index after the last.
func (s span) end() int64 { return plus(plus(s.start, times(s.count-1, s.stride)), s.block) }

// at returns the index that is selected after i others.
func (s span) at(i int64) int64 { return s.start + i/s.block*s.stride + i%s.block }

// before returns how many indexes below index are selected.
func (s span) before(index int64) int64 {
	past := max(index-s.start, 0)
	return min(past/s.stride*s.block+min(past%s.stride, s.block), s.len())
}

// hyperslab is a regular selection: a span for each axis. Nil selects everything.
type hyperslab []span

// in returns h as a selection from a shape, or false if it is not inside that.
func (h hyperslab) in(shape []int) (hyperslab, bool) {
	if h == nil {
		for _, n := range shape {
			h = append(h, interval(0, int64(n)))
		}
		return h, true
	}
	return h, slices.EqualFunc(h, shape, func(s span, n int) bool { return s.end() <= int64(n) })
}

func (h hyperslab) len() int64 {
	n := int64(1)
	for _, s := range h {
		n = times(n, s.len())
	}
	return n
}

// parseSelection parses a selection, and reports whether it has any elements.
func parseSelection(c *cursor) (h hyperslab, some bool, err error) {
	const none, points, slabs, all = 0, 1, 2, 3
	switch kind, version := c.uint32(), int(c.uint32()); {
	case kind == points:
		return nil, false, unsupported("it is a virtual dataset of single points; only regular hyperslabs are read")
	case kind == slabs:
		h, err = parseHyperslab(c, version)
		return h, h != nil && h.len() > 0, err
	case kind != none && kind != all:
		return nil, false, c.damaged("has a selection of the unknown type %d", kind)
	case version != 1:
		return nil, false, c.unknownVersion(version)
	default:
		c.skip(8)
		return nil, kind == all, c.err
	}
}

// parseHyperslab returns nil for a list of no blocks.
func parseHyperslab(c *cursor, version int) (hyperslab, error) {
	const regularFlag = 0x01
	var flags, width int
	switch version {
	case 1:
		width = 4
		c.skip(8)
	case 2:
		flags, width = c.byte(), 8
		c.skip(4)
	case 3:
		flags, width = c.byte(), c.byte()
	default:
		return nil, c.unknownVersion(version)
	}
	const maxRank = 32 // HDF5's own
	rank := c.uint32()
	if rank == 0 || rank > maxRank || width != 2 && width != 4 && width != 8 {
		return nil, c.damaged("has a hyperslab of %d axes and %d-byte numbers", rank, width)
	}
	if flags&regularFlag == 0 {
		return parseBlocks(c, int(rank), width)
	}
	h := make(hyperslab, rank)
	for k := range h {
		h[k] = span{c.number(width), c.number(width), c.optional(width), c.optional(width)}
		if h[k].count == undefined || h[k].block == undefined {
			return nil, unsupported("it is a virtual dataset with an unlimited selection, which grows with its sources; only fixed hyperslabs are read")
		}
	}
	return h, h.simplify(c)
}

// simplify joins the blocks that touch.
func (h hyperslab) simplify(c *cursor) error {
	for k, s := range h {
		switch {
		case s.count <= 1 || s.stride == s.block:
			h[k] = interval(s.start, s.len())
		case s.stride < s.block:
			return c.damaged("has a hyperslab whose blocks overlap")
		}
	}
	return c.err
}

// parseBlocks finds the regular hyperslab in a row-major list of blocks, each given by its first and last corner.
// That is how the older versions of the format store even regular ones.
func parseBlocks(c *cursor, rank, width int) (hyperslab, error) {
	blocks := c.number(width)
	list := c.file.cursor(c.what, c.take(times(blocks, int64(2*rank*width))))
	if c.err != nil || blocks == 0 {
		return nil, c.err
	}
	corners := func(block int64, k int) (first, last int64) {
		list.rest = list.all[(int(block)*2*rank+k)*width:]
		first = list.number(width)
		list.skip((rank - 1) * width)
		return first, list.number(width)
	}
	h := make(hyperslab, rank)
	inner := int64(1) // the blocks that share one index along axis k
	for k := rank - 1; k >= 0; k-- {
		first, last := corners(0, k)
		if last < first {
			return nil, c.damaged("has a block that ends before it starts")
		}
		h[k] = interval(first, last-first+1)
		second, _ := corners(min(inner, blocks-1), k)
		if final, _ := corners(blocks-1, k); first < second && second <= final {
			h[k].stride = second - first
			h[k].count = (final-first)/h[k].stride + 1
		}
		inner = times(inner, h[k].count)
	}
	regular := inner == blocks
	for block := int64(0); block < blocks && regular; block++ {
		rest := block
		for k, s := range slices.Backward(h) {
			first, last := corners(block, k)
			regular = regular && first == s.start+rest%s.count*s.stride && last == first+s.block-1
			rest /= s.count
		}
	}
	if !regular {
		return nil, unsupported("it is a virtual dataset with an irregular selection of %d blocks; only regular hyperslabs are read", blocks)
	}
	return h, cmp.Or(list.err, h.simplify(c))
}
