package netcdf

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
)

// The variables that have the record dimension are interleaved: each record has one row of each.

// rowStrides returns the strides of a variable that has no gaps, and the size of one index of its first axis.
func (v *variable) rowStrides() (strides []int64, row int64) {
	const tooLarge = math.MaxInt64 >> 24 // no file has room for it, and a sum of them does not overflow
	strides, size := make([]int64, len(v.Shape)), int64(v.dtype.Size())
	for k, n := range slices.Backward(v.Shape) {
		strides[k], row = size, size
		size = min(size, tooLarge/int64(max(n, 1))) * int64(n)
	}
	return strides, row
}

// measureRecords sets the size of a record and, if the writer did not know it, their count.
func (h *header) measureRecords(fileSize int64) {
	var first *variable
	for _, v := range h.variables {
		if !v.hasRecords {
			continue
		}
		if _, row := v.rowStrides(); first == nil {
			first, h.recordSize = v, row // a lone variable is not padded
		} else {
			h.recordSize = padded(h.recordSize) + padded(row)
		}
	}
	if h.records < 0 && first != nil {
		h.records = int(min(max(0, fileSize-first.offset)/max(h.recordSize, 1), math.MaxInt))
	}
}

func padded(size int64) int64 { return (size + 3) &^ 3 }

func (h *header) layoutOf(v *variable) codec.Layout {
	l := codec.Layout{DType: v.dtype, Shape: v.Shape, Offset: v.offset, BigEndian: true, Name: v.Path}
	if v.hasRecords {
		l.Shape[0] = h.records
		l.Strides, _ = v.rowStrides()
		l.Strides[0] = h.recordSize
	}
	if slices.Contains(l.Shape, 0) { // its offset may be past the end
		l.Offset = 0
	}
	return l
}
