package hdf5file

import (
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress/lzf"
)

// otherFilters names the common filters that are not read, since a file need not name them.
var otherFilters = map[int]string{
	4: "szip", 5: "nbit", 6: "scaleoffset", 305: "lzo", 307: "bzip2",
	32001: "blosc", 32004: "lz4", 32008: "bitshuffle", 32013: "zfp", 32015: "zstd", 32026: "blosc2",
}

// filterFunc makes a codec.Filter of a function.
type filterFunc func(dst, src []byte) ([]byte, error)

func (f filterFunc) Decode(dst, src []byte) ([]byte, error) { return f(dst, src) }

// filters parses the filter pipeline. It returns the filters in the order of decoding: the last one first.
func (o *Object) filters() ([]codec.Filter, error) {
	const maxFilters, firstUnreserved = 32, 256
	const deflateID, shuffleID, fletcher32ID, lzfID = 1, 2, 3, 32000
	c := o.open(filterPipelineMessage, "a filter pipeline message")
	if c == nil {
		return nil, nil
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
	filters, compressors := make([]codec.Filter, count), 0
	for i := count - 1; i >= 0; i-- {
		id, nameSize := c.uint16(), int64(0)
		if version == 1 || id >= firstUnreserved {
			nameSize = c.number(2)
		}
		c.skip(2) // whether it is optional
		parameters := c.number(2)
		name := string(untilNUL(c.take(nameSize)))
		if version == 1 {
			parameters = roundUp(parameters, 2)
		}
		switch values := o.file.cursor("the parameters of a filter", c.take(4*parameters)); id {
		case deflateID:
			filters[i] = codec.ZlibFilter()
			compressors++
		case lzfID:
			filters[i] = filterFunc(lzf.Decode)
			compressors++
		case shuffleID:
			filters[i] = codec.ShuffleFilter(int(values.uint32()))
		case fletcher32ID:
			filters[i] = filterFunc(checkFletcher32)
		default:
			return nil, cmp.Or(c.err, unsupported("it needs the HDF5 filter %d, %.200q; only deflate, LZF, shuffle and Fletcher-32 are supported, "+
				"so rewrite it with h5repack -f GZIP=1", id, cmp.Or(otherFilters[id], name, "unnamed")))
		}
	}
	if compressors > 1 { // the size between the two has no bound
		return nil, cmp.Or(c.err, unsupported("its chunks are compressed twice"))
	}
	return filters, c.err
}

// checkFletcher32 returns the data before the checksum.
func checkFletcher32(_, src []byte) ([]byte, error) {
	end := len(src) - checksumSize
	if end < 0 {
		return nil, damaged("a chunk has no room for its Fletcher-32 checksum")
	}
	sum, stored := fletcher32(src[:end]), binary.LittleEndian.Uint32(src[end:])
	old := bits.RotateLeft32(bits.ReverseBytes32(sum), 16) // before 1.6.3, HDF5 summed in the machine's byte order
	if stored != sum && stored != old {
		return nil, damaged("a chunk has the Fletcher-32 checksum %08x, but %08x is stored", sum, stored)
	}
	return src[:end], nil
}
