package dequant

import (
	"encoding/binary"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

const (
	wordBits = 32
	wordSize = 4
)

// codes is the checked layout of a weight's codes. It says where rows are stored, and unpacks them.
type codes struct {
	Numbers
	array *array.Array
	size  int // of a stored element, in bytes

	// The stored elements along the weight's rows and columns. A stream shortens one of the two.
	height, width int
	crossesRows   bool // a stream has one field of each row
}

func newCodes(n Numbers, shape []int, count int64, flat bool) (*codes, error) {
	c := &codes{Numbers: n, crossesRows: n.Bits > 0 && n.Transposed != n.Down}
	c.array = (*array.Array)(n.Tensor).Resolve()
	if err := c.checkType(); err != nil {
		return nil, err
	}
	stored := slices.Clone(shape)
	last := len(stored) - 1
	if (c.Down || c.Transposed) && last != 1 {
		return nil, fault.Unsupported("%s is packed by columns, which is not known for a weight of the shape %v", c.Name, shape)
	}
	if c.crossesRows {
		stored[0] = int(c.elements(int64(stored[0])))
	} else {
		stored[last] = int(c.elements(int64(stored[last])))
	}
	c.height, c.width = stored[0], stored[last]
	var err error
	switch {
	case flat && c.array.Count() != c.elements(count):
		err = fault.Shape("%s has %d bytes, but %d codes take %d", c.Name, c.array.Size(), count, c.elements(count)*int64(c.size))
	case flat && shape[0] > 1 && int64(shape[1])*int64(c.Bits)%int64(8*c.size) != 0:
		err = fault.Unsupported("%s has groups of %d codes, which are not whole elements of %s", c.Name, shape[1], c.array.DType())
	case flat:
	case c.Bits == 0:
		c.array, err = n.plain(stored)
		c.Transposed = false
	default:
		err = n.checkShape(c.array, stored)
	}
	return c, err
}

func (c *codes) checkType() error {
	if err := c.array.Broken(); err != nil {
		return err
	}
	t := c.array.DType()
	c.size = t.Size()
	switch {
	case c.Bits < 0 || c.Bits > 8 || c.Bits != 4 && (c.Order == HighFirst || c.Order == Interleaved):
		return fault.Unsupported("%s has codes of %d bits, which are not known in its layout", c.Name, c.Bits)
	case !isReal(t) || c.size > wordSize:
		return fault.Type("%s is a tensor of %s, which cannot hold codes", c.Name, t)
	case c.Bits > 0 && c.size != wordSize && (c.Down || c.Transposed || c.Order == WholeWords || c.Order == Interleaved):
		return fault.Type("%s is a tensor of %s, but its layout needs words of 32 bits", c.Name, t)
	}
	return nil
}

func isReal(t dtype.Type) bool {
	return t.IsNumber() && t.Kind() >= dtype.Signed && t.Kind() <= dtype.Float
}

// plain checks a tensor whose elements are the numbers, and returns it in the given shape.
func (n Numbers) plain(shape []int) (*array.Array, error) {
	a := (*array.Array)(n.Tensor).Resolve()
	if err := a.Broken(); err != nil {
		return nil, err
	}
	if !isReal(a.DType()) {
		return nil, fault.Type("%s is a tensor of %s, and not of real numbers", n.Name, a.DType())
	}
	if err := n.checkShape(a, shape); err != nil || !n.Transposed {
		return a, err
	}
	a, err := a.Reshape([]int{shape[1], shape[0]})
	if err != nil {
		return nil, err
	}
	return a.Permute([]int{1, 0})
}

// checkShape checks that a has the shape, or its transpose if n says so.
func (n Numbers) checkShape(a *array.Array, shape []int) error {
	if n.Transposed {
		shape = slices.Clone(shape)
		slices.Reverse(shape)
	}
	if !slices.Equal(squeezed(a.Shape()), squeezed(shape)) {
		return fault.Shape("%s has the shape %v, but its weight needs %v", n.Name, a.Shape(), shape)
	}
	return nil
}

func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(length int) bool { return length == 1 })
}

// elements returns the stored elements that n codes take.
func (c *codes) elements(n int64) int64 {
	switch {
	case c.Bits == 0:
		return n
	case c.Order == WholeWords:
		return ceilDiv(n, int64(wordBits/c.Bits))
	}
	return ceilDiv(n*int64(c.Bits), int64(8*c.size))
}

// bitOf returns where a stream's field starts.
func (c *codes) bitOf(field int) int64 {
	switch c.Order {
	case WholeWords:
		each := wordBits / c.Bits
		return int64(field/each)*wordBits + int64(field%each*c.Bits)
	case HighFirst:
		field ^= 1
	case Interleaved:
		field = field&^7 | field&7>>1 | field&1<<2
	case LowFirst:
	}
	return int64(field) * int64(c.Bits)
}

// window is the stored codes of some rows, in memory.
type window struct {
	bytes        []byte
	first        int // the index, along the rows, of its first stored element
	down, across int // the bytes from one stored element to the next, along the weight's rows and columns
	runs         array.Runs
	size         int64 // the bytes that it needs
}

// locate returns the window for the rows [from, to), with no bytes yet.
func (c *codes) locate(from, to int) window {
	if c.crossesRows {
		from, to = int(c.bitOf(from)/wordBits), int(c.elements(int64(to)))
	}
	n := to - from
	w := window{first: from, down: c.width * c.size, across: wordSize}
	if c.Transposed {
		// With an odd number of cache lines between them, the runs do not share a few sets of the cache.
		const cacheLine = 64
		w.down, w.across = wordSize, n*wordSize
		if w.across > cacheLine {
			w.across = (ceilDiv(w.across, cacheLine) | 1) * cacheLine
		}
		w.runs = array.Runs{First: int64(from), Stride: int64(c.height), Count: c.width, Length: n, Pitch: w.across}
		w.size = int64(c.width) * int64(w.across)
		return w
	}
	first, count := int64(from)*int64(c.width), int64(n)*int64(c.width)
	w.runs = array.Runs{First: first, Count: 1, Length: int(min(count, c.array.Count()-first))} // a flat weight's last row may be short
	w.size = count*int64(c.size) + wordSize                                                     // a row of bytes is read in words
	return w
}

// order returns the byte order in which a window holds the elements.
func (c *codes) order() dtype.Order {
	if c.Bits == 0 {
		return dtype.Native
	}
	return dtype.LittleEndian
}

// unpacker returns the function that writes the values of a row's codes. table has the value of each field.
func (c *codes) unpacker(table *[256]float32) func(dst []float32, w *window, row int) {
	rowOf := func(w *window, row int) []byte { return w.bytes[(row-w.first)*w.down:] }
	switch contiguous := !c.Transposed && !c.Down; {
	case c.Bits == 0:
		convert := kernel.Converter(c.array.DType(), dtype.Float32) // it cannot fail for a real number of up to 32 bits
		return func(dst []float32, w *window, row int) { convert(mem.Bytes(dst), rowOf(w, row)[:w.down]) }
	case contiguous && c.Bits == 4:
		var shifts [8]uint32
		for i := range shifts {
			shifts[i] = uint32(c.bitOf(i))
		}
		return func(dst []float32, w *window, row int) {
			simd.Nibbles(dst, rowOf(w, row), (*[16]float32)(table[:]), &shifts)
		}
	case contiguous && c.Bits == 8:
		return func(dst []float32, w *window, row int) {
			for i, code := range rowOf(w, row)[:len(dst)] {
				dst[i] = table[code]
			}
		}
	case c.crossesRows:
		return func(dst []float32, w *window, row int) {
			bit := c.bitOf(row)
			words := rowOf(w, int(bit/wordBits))
			for i := range dst {
				dst[i] = table[field(words[i*w.across:], w.down, int(bit%wordBits), c.Bits)]
			}
		}
	}
	return func(dst []float32, w *window, row int) {
		words := rowOf(w, row)
		for i := range dst {
			bit := uint64(c.bitOf(i))
			dst[i] = table[field(words[int(bit/wordBits)*w.across:], w.across, int(bit%wordBits), c.Bits)]
		}
	}
}

// field returns the bits that start at shift in the first word. The stream's next word is stride bytes on.
func field(words []byte, stride, shift, bits int) uint8 {
	code := binary.LittleEndian.Uint32(words) >> shift
	if shift+bits > wordBits {
		code |= uint32(words[stride]) << (wordBits - shift)
	}
	return uint8(code & (1<<bits - 1))
}
