package hdf5file

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// The filters that are read.
const (
	deflateFilter    = 1
	shuffleFilter    = 2
	fletcher32Filter = 3
	lzfFilter        = 32000
)

// otherFilters names the common ones, since a file need not.
var otherFilters = map[int]string{
	4: "szip", 5: "nbit", 6: "scaleoffset", 305: "lzo", 307: "bzip2",
	32001: "blosc", 32004: "lz4", 32008: "bitshuffle", 32013: "zfp", 32015: "zstd", 32026: "blosc2",
}

type filter struct {
	id    int
	first int64 // of its parameters; for shuffle, the size of an element
}

func (f filter) compresses() bool { return f.id == deflateFilter || f.id == lzfFilter }

// filters returns what was applied to each chunk, in that order.
func (o *Object) filters() ([]filter, error) {
	const maxFilters, firstUnreserved = 32, 256
	c, err := o.open(filterPipelineMessage, "a filter pipeline message")
	if c == nil || err != nil {
		return nil, err
	}
	version, count := c.byte(), c.byte()
	switch {
	case count > maxFilters:
		return nil, c.damaged("has %d filters", count)
	case version == 1:
		c.skip(6)
	case version != 2:
		return nil, c.unknownVersion(version)
	}
	var filters []filter
	for range count {
		f := filter{id: c.uint16()}
		nameSize := int64(0)
		if version == 1 || f.id >= firstUnreserved {
			nameSize = c.number(2)
		}
		c.skip(2) // whether it is optional
		parameters := c.number(2)
		name := beforeNUL(c.take(nameSize))
		if version == 1 {
			parameters = roundUp(parameters, 2)
		}
		f.first = o.file.cursor("", c.take(4*parameters)).uint32()
		switch {
		case c.short:
			return nil, c.err()
		case f.compresses() && slices.ContainsFunc(filters, filter.compresses):
			return nil, fault.Unsupported("its chunks are compressed twice")
		case !f.compresses() && f.id != shuffleFilter && f.id != fletcher32Filter:
			return nil, fault.Unsupported("it needs the HDF5 filter %d, %s; only deflate, LZF, shuffle and Fletcher-32 are supported, "+
				"so rewrite it with h5repack -f GZIP=1", f.id, fault.Quote(cmp.Or(otherFilters[f.id], name, "unnamed")))
		}
		filters = append(filters, f)
	}
	return filters, c.err()
}
