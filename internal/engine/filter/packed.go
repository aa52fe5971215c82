package filter

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// codes are numbers of one width in bits, packed with no gaps and with the high bit first.
type codes struct {
	packed []byte
	width  int
}

func (c codes) holds(count int) bool { return uint64(count)*uint64(c.width) <= 8*uint64(len(c.packed)) }

func (c codes) at(i int) uint64 {
	bit := uint64(i) * uint64(c.width)
	window := c.packed[bit/8:]
	if len(window) < 9 { // a code can touch that many bytes
		var padded [9]byte
		copy(padded[:], window)
		window = padded[:]
	}
	aligned := binary.BigEndian.Uint64(window)<<(bit%8) | uint64(window[8])>>(8-bit%8)
	return aligned >> (64 - c.width)
}

// unpackBits decodes the packbits of numcodecs: a count of padding bits, then a bit for each bool.
func unpackBits(dst, src []byte) ([]byte, error) {
	if len(src) == 0 || src[0] > 7 || src[0] > 0 && len(src) == 1 {
		return nil, fault.Damaged("a chunk does not start as packbits data does")
	}
	dst, err := fit(dst, 8*uint64(len(src)-1)-uint64(src[0]))
	for i := range dst {
		dst[i] = src[1+i/8] >> (7 - i%8) & 1
	}
	return dst, err
}

// elements is what the parameters of HDF5's two packing filters say of a chunk.
type elements struct {
	number
	count int
}

func elementsOf(count, size, order uint32) (elements, bool) {
	const bigEndian = 1
	valid := slices.Contains([]uint32{1, 2, 4, 8}, size) && order <= bigEndian && count <= math.MaxInt32
	return elements{number{int(size), order == bigEndian}, int(count)}, valid
}

// unpack sets each element to what value makes of its code.
func (e elements) unpack(dst []byte, c codes, name string, value func(code uint64) uint64) ([]byte, error) {
	if !c.holds(e.count) {
		return nil, cutShort(name)
	}
	dst, err := fit(dst, uint64(e.count)*uint64(e.size))
	if err != nil {
		return nil, err
	}
	for i := range e.count {
		e.put(dst, i, value(c.at(i)))
	}
	return dst, nil
}

func unchanged(_, src []byte) ([]byte, error) { return src, nil }

// NBit returns HDF5's n-bit filter. It puts the significant bits back in their place, among zeros.
func NBit(parameters []uint32) (storage.Filter, error) {
	const plainNumber = 1
	var p [8]uint32
	copy(p[:], parameters)
	nothingPacked, class, precision, offset := p[1] != 0, p[3], uint64(p[6]), uint64(p[7])
	e, valid := elementsOf(p[2], p[4], p[5])
	switch {
	case nothingPacked:
		return Func(unchanged), nil
	case class > plainNumber:
		return nil, fault.Unsupported("the n-bit filter is supported only for plain numbers, and not for records or arrays")
	case !valid || precision == 0 || precision+offset > 8*uint64(e.size):
		return nil, badParameters("n-bit", parameters)
	}
	return Func(func(dst, src []byte) ([]byte, error) {
		return e.unpack(dst, codes{src, int(precision)}, "n-bit", func(code uint64) uint64 { return code << offset })
	}), nil
}

// scaleOffset is the HDF5 filter that stores each element's distance from the chunk's minimum.
type scaleOffset struct {
	elements
	scale   float64 // of a float's distance; 0 for integers
	hasFill bool    // a code of all ones stands for the fill value
	fill    uint64
}

// ScaleOffset returns HDF5's scale-offset filter.
func ScaleOffset(parameters []uint32) (storage.Filter, error) {
	const decimalScale, integerScale, floatClass, maxDigits = 0, 2, 1, 308
	var p [10]uint32
	copy(p[:], parameters)
	method, digits, class := p[0], int(int32(p[1])), p[3]
	e, valid := elementsOf(p[2], p[4], p[6])
	f := scaleOffset{elements: e, hasFill: p[7] != 0, fill: uint64(p[8]) | uint64(p[9])<<32}
	switch {
	case valid && class == floatClass && method == decimalScale && e.size >= 4 && max(digits, -digits) <= maxDigits:
		f.scale = math.Pow10(digits)
	case !valid || class == floatClass || method != integerScale:
		return nil, badParameters("scale-offset", parameters)
	case digits == 8*e.size: // for integers, this is the width that the user asked for
		return Func(unchanged), nil
	}
	return f, nil
}

func (f scaleOffset) Decode(dst, src []byte) ([]byte, error) {
	const name, minimumAt, headerSize = "scale-offset", 5, 21
	if len(src) < headerSize {
		return nil, cutShort(name)
	}
	width := binary.LittleEndian.Uint32(src)
	if width > uint32(8*f.size) {
		return nil, fault.Damaged("the scale-offset data of a chunk has %d bits for an element of %d bytes", width, f.size)
	}
	var minimum [8]byte
	copy(minimum[:], src[minimumAt:minimumAt+min(src[minimumAt-1], 8)])
	least, allOnes := binary.LittleEndian.Uint64(minimum[:]), uint64(1)<<width-1
	return f.unpack(dst, codes{src[headerSize:], int(width)}, name, func(code uint64) uint64 {
		switch {
		case int(width) == 8*f.size: // not codes, but little-endian elements
			return number{f.size, true}.ordered(code)
		case f.hasFill && code == allOnes:
			return f.fill
		case f.scale == 0:
			return code + least
		case f.size == 4:
			return uint64(math.Float32bits(float32(code)/float32(f.scale) + math.Float32frombits(uint32(least))))
		}
		return math.Float64bits(float64(code)/f.scale + math.Float64frombits(least))
	})
}
