package simd

import "encoding/binary"

// The loops of package dequant. They work on 8 elements at once.
const lanes = 8

// ScaleGroups replaces each value by (value - zero) * scale + bias, rounding each step.
// A group is size values that share those three numbers; the last may be short.
func ScaleGroups(values, scales, zeros, biases []float32, size int) {
	for g := 0; len(values) > 0; {
		size = min(size, len(values))
		groups, done := 1, 0
		if vector.scaleGroups != nil && size >= lanes {
			if size%lanes == 0 {
				groups = len(values) / size
			}
			_, _, _ = scales[g+groups-1], zeros[g+groups-1], biases[g+groups-1]
			vector.scaleGroups(&values[0], &scales[g], &zeros[g], &biases[g], groups, size&^(lanes-1))
			done = size &^ (lanes - 1)
		}
		scale, zero, bias := scales[g], zeros[g], biases[g]
		rest := values[done:size]
		for i, value := range rest {
			rest[i] = float32((value-zero)*scale) + bias // the conversion forbids a fused multiply-add
		}
		values = values[groups*size:]
		g += groups
	}
}

// Nibbles fills dst with the table's values for the 4-bit fields in src, which must be whole
// little-endian words of 32 bits. shifts says at which bit of a word each of its fields starts.
func Nibbles(dst []float32, src []byte, table *[16]float32, shifts *[lanes]uint32) {
	if n := len(dst) &^ (lanes - 1); n > 0 && vector.nibbles != nil {
		_ = src[n/2-1]
		vector.nibbles(&dst[0], &src[0], n, table, shifts)
		dst, src = dst[n:], src[n/2:]
	}
	for ; len(dst) > 0; src = src[4:] {
		word := binary.LittleEndian.Uint32(src)
		eight := dst[:min(len(dst), lanes)]
		for i := range eight {
			eight[i] = table[word>>(shifts[i]&31)&15]
		}
		dst = dst[len(eight):]
	}
}

// BandRows is the height of a Band.
const BandRows = lanes

// Band is 8 rows of a matrix of 4-bit codes that is stored transposed, in little-endian words of 32 bits.
type Band struct {
	Packing Packing
	Codes   []byte
	Stride  int // in bytes

	Factors [][2 * BandRows]float32 // for each group of columns, the rows' zeros and then their scales
	Groups  Indexes                 // of the columns, whose number is a multiple of 8
}

// Packing says which codes of a Band share a word.
type Packing uint8

// The packings.
const (
	// WordPerRow is GPTQ's. Every Stride bytes, each row has a word of 8 columns, lowest first.
	WordPerRow Packing = iota
	// WordPerColumn is AWQ's. Every Stride bytes, a column has a word of the rows 0, 2, 4, 6, 1, 3, 5, 7.
	WordPerColumn
)

// Indexes is a list whose largest element is known, so that one check bounds every use of it.
type Indexes struct {
	list    []int32
	largest uint32
}

// NewIndexes keeps list, which must not change.
func NewIndexes(list []int32) Indexes {
	x := Indexes{list: list}
	for _, index := range list {
		x.largest = max(x.largest, uint32(index))
	}
	return x
}

type bandDecoder func(dst *float32, n int, codes *byte, stride int, factors *[2 * BandRows]float32, groups *int32)

// Decode writes (code - zero) * scale for the band's rows, one row after another.
func (b *Band) Decode(dst []float32) {
	n := len(b.Groups.list)
	if loop := vector.band[b.Packing]; loop != nil && n > 0 && n%lanes == 0 {
		last := (n-1)*b.Stride + 3
		if b.Packing == WordPerRow {
			last = (n/lanes-1)*b.Stride + 4*BandRows - 1
		}
		_, _, _ = dst[BandRows*n-1], b.Codes[last], b.Factors[b.Groups.largest]
		loop(&dst[0], n, &b.Codes[0], b.Stride, &b.Factors[0], &b.Groups.list[0])
		return
	}
	for first := 0; first < n; first += lanes {
		var words [lanes]uint32
		var factors [lanes]*[2 * BandRows]float32
		for i := range lanes {
			at := (first + i) * b.Stride
			if b.Packing == WordPerRow {
				at = first/lanes*b.Stride + 4*i
			}
			words[i] = binary.LittleEndian.Uint32(b.Codes[at:])
			factors[i] = &b.Factors[b.Groups.list[first+i]]
		}
		for row := range BandRows {
			out := (*[lanes]float32)(dst[row*n+first:])
			if b.Packing == WordPerRow {
				for i, f := range &factors {
					out[i] = (nibbleValues[words[row]>>(4*i)&15] - f[row]) * f[BandRows+row]
				}
				continue
			}
			shift := row/2*4 + row%2*16
			for i, f := range &factors {
				out[i] = (nibbleValues[words[i]>>(shift&31)&15] - f[row]) * f[BandRows+row]
			}
		}
	}
}

var nibbleValues = [16]float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
