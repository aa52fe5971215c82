// Package dequant is the one decoder of quantized weights. A method describes
// its codes, scales and zeros in a Weight, and gets a lazy float32 tensor.
package dequant

import "github.com/tensorio/tensorio/tensor"

// Weight describes a quantized weight. Each of its elements is
//
//	((code - zero) * (scale / divisor) + bias) * factor + addend
//
// Every operation rounds to float32, and one whose operand is absent is left out.
type Weight struct {
	Shape []int   // [..., rows, columns]
	Codes Numbers // one for each element

	// These have a number for each group: their shape is [..., groups down, groups across].
	// Only Scales must be given.
	Scales, Zeros, Biases Numbers

	// A group has this many rows and columns, or all of them if that is 0. Groups at the edges may be short.
	GroupRows, GroupColumns int

	// Flat says that the codes are one run of bytes, in a tensor of any shape and dtype, and
	// that a group is GroupColumns consecutive elements of the flattened weight.
	Flat bool

	// GroupIndex gives the group of each column. Its values are checked when the weight is read.
	GroupIndex Numbers
	// MayBeUnindexed says that a GroupIndex which holds a -1 counts as absent.
	MayBeUnindexed bool

	Divisor        Numbers // a single number
	Factor, Addend *float32
}

// Numbers is a matrix of numbers, and the way in which a tensor stores it.
// Axes of length 1 are ignored when its shape is checked.
type Numbers struct {
	Name   string         // of the tensor, for errors
	Tensor *tensor.Tensor // nil if the numbers are absent

	// Transposed says that the tensor stores the matrix as [columns, rows].
	Transposed bool

	// Bits is 0 if the tensor's elements are the numbers. Otherwise each row of the
	// tensor is a stream of unsigned fields of 1 to 8 bits, padded to a whole element.
	// The other fields apply only to streams.
	Bits int
	// Down says that each column of the tensor is a stream. Down and Transposed need elements of 32 bits.
	Down  bool
	Order Order

	// A field stands for Table[field], or without a table for field + Offset.
	Table  *tensor.Tensor
	Offset int
}

// Order is the order of the fields in a stream.
type Order uint8

// The orders.
const (
	LowFirst    Order = iota // one run of bits, lowest first; fields may straddle words
	WholeWords               // likewise, but the top bits of a 32-bit word are unused if no field fits there
	HighFirst                // 4 bits: each byte's high nibble comes first
	Interleaved              // 4 bits: from the lowest, a 32-bit word has the fields 0, 2, 4, 6, 1, 3, 5, 7
)
