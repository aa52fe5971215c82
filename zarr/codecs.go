package zarr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
)

const shardingCodec = "sharding_indexed"

// setCodecs reads a chain of version 3: codecs of arrays, one from an array to bytes, and codecs of bytes.
func (a *array) setCodecs(codecs []part) (err error) {
	var rest []part
	for i, c := range codecs {
		switch c.name {
		case "transpose", shardingCodec:
			if _, err := filtersOf(rest); err != nil {
				return err
			}
			if len(rest) > 0 {
				return unsupported("the codec %.100q is not read before %s", rest[0].name, c.name)
			}
			if c.name == shardingCodec {
				return a.setSharding(c.config, codecs[i+1:])
			}
			if err := a.transpose(c.config); err != nil {
				return err
			}
		case "bytes", "endian", "vlen-utf8", "vlen-bytes":
			if err := a.setSerializer(c); err != nil {
				return err
			}
			if len(rest) > 0 && a.bigEndian {
				return unsupported("the codec %.100q is not read before big-endian bytes", rest[0].name)
			}
			a.filters, err = filtersOf(append(rest, codecs[i+1:]...))
			return err
		case "bitround", "numcodecs.bitround": // it has nothing to undo
		default:
			rest = append(rest, c)
		}
	}
	_, err = filtersOf(rest)
	return cmp.Or(err, damaged("no codec turns the array into bytes"))
}

func (a *array) transpose(config *nested.Dict) error {
	axes, err := lengths(config, "order", 0)
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(axes)), slices.Sorted(slices.Values(a.order))) {
		return badField(config, "order")
	}
	for i, k := range axes {
		axes[i] = a.order[k]
	}
	a.order = axes
	return nil
}

// setSerializer reads the codec from an array to bytes.
func (a *array) setSerializer(c part) error {
	switch isPlain := c.name == "bytes" || c.name == "endian"; {
	case a.isText && (c.name == "vlen-utf8" || c.name == "vlen-bytes"):
		a.isBinary = c.name == "vlen-bytes"
		return nil
	case a.isText || !isPlain:
		return unsupported("the codec %.100q is not read for elements of this type", c.name)
	}
	endian, err := field(c.config, "endian", "little")
	if a.bigEndian = endian == "big"; !a.bigEndian && endian != "little" {
		return badField(c.config, "endian")
	}
	return err
}

// filtersOf returns what undoes codecs, which are in the order of encoding.
func filtersOf(codecs []part) (filters []codec.Filter, err error) {
	for _, c := range slices.Backward(codecs) {
		filter, err := filterOf(strings.TrimPrefix(c.name, "numcodecs."), c.config)
		if err != nil {
			return nil, err
		}
		if filter != nil {
			filters = append(filters, filter)
		}
	}
	return filters, nil
}

// filterOf returns nil for a codec that has nothing to undo.
func filterOf(name string, config *nested.Dict) (codec.Filter, error) {
	switch name {
	case "bitround":
		return nil, nil
	case "shuffle":
		size, err := field(config, "elementsize", int64(4))
		return codec.ShuffleFilter(int(min(max(size, 1), 1<<30))), err
	case "delta":
		decoded, err := elementV2(get(config, "dtype"))
		stored, storedErr := elementV2(cmp.Or(get(config, "astype"), get(config, "dtype")))
		if err := cmp.Or(err, storedErr); err != nil {
			return nil, err
		}
		return codec.DeltaFilter(decoded.dtype, stored.dtype, decoded.bigEndian, stored.bigEndian)
	case "crc32", "adler32", "crc32c":
		if at := get(config, "location"); at != nil && (at == "end") != (name == "crc32c") {
			return nil, unsupported("the codec %s is not read with the location %.100s", name, nested.Repr(at))
		}
	}
	return codec.NamedFilter(name)
}
