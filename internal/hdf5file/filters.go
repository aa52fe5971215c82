package hdf5file

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress/lzf"
	"github.com/tensorio/tensorio/internal/engine/filter"
)

// The ids of the filters.
const (
	deflateID     = 1
	shuffleID     = 2
	fletcher32ID  = 3
	nbitID        = 5
	scaleOffsetID = 6
	bzip2ID       = 307
	lzfID         = 32000
	bloscID       = 32001
	lz4ID         = 32004
	bitshuffleID  = 32008
	zstdID        = 32015
)

// sharedFilters are the filters that Zarr has too, with their names for [codec.NamedFilter].
var sharedFilters = map[int]string{deflateID: "zlib", fletcher32ID: "fletcher32", bzip2ID: "bz2", bloscID: "blosc", zstdID: "zstd"}

// otherFilters names the common filters that are not read, since a file need not name them.
var otherFilters = map[int]string{4: "szip", 305: "lzo", 32013: "zfp", 32026: "blosc2"}

// pipeline is the filters of a dataset.
type pipeline struct {
	filters []codec.Filter // in the order of decoding: the last one first
	// unbounded says that a filter may compress more than deflate can.
	unbounded bool
}

func (o *Object) pipeline() (p pipeline, err error) {
	const maxFilters, firstUnreserved = 32, 256
	c := o.open(filterPipelineMessage, "a filter pipeline message")
	if c == nil {
		return p, nil
	}
	version, count := c.byte(), c.byte()
	switch {
	case count > maxFilters:
		return p, c.damaged("has %d filters", count)
	case version == 1:
		c.skip(6)
	case version != 2:
		return p, c.unknownVersion(version)
	}
	p.filters = make([]codec.Filter, count)
	compressed := false
	for i := count - 1; i >= 0; i-- {
		id, nameSize := c.uint16(), int64(0)
		if version == 1 || id >= firstUnreserved {
			nameSize = c.number(2)
		}
		c.skip(2) // whether it is optional
		parameterCount := c.number(2)
		name := string(untilNUL(c.take(nameSize)))
		var parameters []uint32
		for value := range slices.Chunk(c.take(4*parameterCount), 4) {
			parameters = append(parameters, binary.LittleEndian.Uint32(value))
		}
		if version == 1 {
			c.skip(int(parameterCount % 2 * 4))
		}
		if p.filters[i], err = newFilter(id, name, parameters); err != nil {
			p.filters[i] = refusedFilter{err}
		}
		compresses := id != shuffleID && id != fletcher32ID
		p.unbounded = p.unbounded || compresses && (compressed || id != deflateID && id != lzfID)
		compressed = compressed || compresses
	}
	return p, c.err
}

// refusedFilter is an error only for a chunk that went through it. An optional filter may be skipped by all.
type refusedFilter struct{ err error }

func (f refusedFilter) Decode(_, _ []byte) ([]byte, error) { return nil, f.err }

// checkFilters fails if a chunk went through a refused filter. Only if there is one does it read the index.
func (c *chunked) checkFilters() error {
	for i, f := range c.filters {
		refused, ok := f.(refusedFilter)
		if !ok {
			continue
		}
		if err := c.load(); err != nil {
			return err
		}
		if slices.ContainsFunc(c.chunks, func(stored chunk) bool { return stored.skipped>>(len(c.filters)-1-i)&1 == 0 }) {
			return refused.err
		}
	}
	return nil
}

func newFilter(id int, name string, parameters []uint32) (codec.Filter, error) {
	if shared, ok := sharedFilters[id]; ok {
		return codec.NamedFilter(shared)
	}
	switch id {
	case shuffleID:
		if len(parameters) == 0 {
			return nil, damaged("the shuffle filter has no element size")
		}
		return codec.ShuffleFilter(int(parameters[0])), nil
	case nbitID:
		return filter.NBit(parameters)
	case scaleOffsetID:
		return filter.ScaleOffset(parameters)
	case lzfID:
		return filter.Func(lzf.Decode), nil
	case lz4ID:
		return filter.Func(filter.BlockedLZ4), nil
	case bitshuffleID:
		return filter.Bitshuffle(parameters)
	}
	return nil, unsupported("it needs the HDF5 filter %d, %.200q, which is not supported; rewrite it with h5repack -f GZIP=1",
		id, cmp.Or(otherFilters[id], name, "unnamed"))
}
