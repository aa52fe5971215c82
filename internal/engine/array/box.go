package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

// axis is one axis of a box, with its stride in the storage (in bytes) and in
// the result (in elements).
type axis struct{ len, src, dst int64 }

// box is a part of an array, with its place in the storage and in the result.
type box struct {
	axes   []axis // none of length 1
	offset int64  // in the storage
	first  int64  // the index of its first element in the result
}

// box returns all of a, merging axes that are contiguous in both the storage and
// the result. dst is the result's strides; nil means row-major. room is an
// optional buffer for the axes.
func (a *Array) box(room []axis, dst []int64) box {
	axes := room[:0]
	rowMajor := a.count
	for i, dim := range a.shape {
		if dim == 1 || a.count == 0 {
			continue
		}
		rowMajor /= int64(dim)
		next := axis{int64(dim), a.strides[i], rowMajor}
		if dst != nil {
			next.dst = dst[i]
		}
		if last := len(axes) - 1; last >= 0 && axes[last].src == next.src*next.len && axes[last].dst == next.dst*next.len {
			next.len *= axes[last].len
			axes = axes[:last]
		}
		axes = append(axes, next)
	}
	return box{axes: axes, offset: a.offset}
}

// rowMajorBox returns a box with no merged axes, so that its cuts are slices of the shape.
func rowMajorBox(shape []int, strides []int64, offset int64) box {
	b := box{offset: offset}
	for i, dst := range packedStrides(shape, 1, false) {
		if shape[i] > 1 {
			b.axes = append(b.axes, axis{int64(shape[i]), strides[i], dst})
		}
	}
	return b
}

// viewOf returns the view of a's storage that b describes.
func (a *Array) viewOf(b box) *Array {
	shape, strides := make([]int, len(b.axes)), make([]int64, len(b.axes))
	for i, x := range b.axes {
		shape[i], strides[i] = int(x.len), x.src
	}
	return a.untracked().view(shape, strides, b.offset)
}

// contiguous reports whether elements of the given size follow each other,
// in the storage and in the result.
func (b box) contiguous(size int) bool {
	return len(b.axes) == 0 || len(b.axes) == 1 && b.axes[0].src == int64(size) && b.axes[0].dst == 1
}

// cut appends the boxes that make up the elements [from, to) of b. b's result must be row-major.
func (b box) cut(boxes []box, from, to int64) []box {
	if from >= to {
		return boxes
	}
	if len(b.axes) == 0 {
		return append(boxes, b)
	}
	outer := b.axes[0]
	row := func(i int64) box { return box{b.axes[1:], b.offset + i*outer.src, b.first + i*outer.dst} }
	head, tail := from/outer.dst, to/outer.dst
	if from%outer.dst != 0 || head == tail {
		boxes = row(head).cut(boxes, from%outer.dst, min(to-head*outer.dst, outer.dst))
		head++
		if head > tail {
			return boxes
		}
	}
	if rows := row(head); tail > head {
		if tail-head > 1 {
			rows.axes = append([]axis{{tail - head, outer.src, outer.dst}}, rows.axes...)
		}
		boxes = append(boxes, rows)
	}
	return row(tail).cut(boxes, 0, to%outer.dst)
}

// bySource returns the axes from the widest stride in the storage to the narrowest.
func bySource(axes []axis) []axis {
	if slices.IsSortedFunc(axes, widestFirst) {
		return axes
	}
	return slices.SortedStableFunc(slices.Values(axes), widestFirst)
}

func widestFirst(a, b axis) int { return cmp.Compare(b.src, a.src) }

// byResult returns the axes from the widest stride in the result to the narrowest.
func byResult(axes []axis) []axis {
	return slices.SortedFunc(slices.Values(axes), func(a, b axis) int { return cmp.Compare(b.dst, a.dst) })
}

// forward reports whether going through axes, in their order, visits no byte
// twice and never steps back.
func forward(axes []axis, size int) bool {
	span := int64(size)
	for _, x := range slices.Backward(axes) {
		if x.src < span {
			return false
		}
		span += (x.len - 1) * x.src
	}
	return true
}

// Covers reports whether a views every byte of its storage.
func (a *Array) Covers() bool {
	if a.whole && a.store != nil {
		return true
	}
	if from, to := a.Span(); a.store == nil || from != 0 || to != a.store.Size() {
		return false
	}
	var room [4]axis
	span := int64(a.stored.Size())
	for _, x := range slices.Backward(bySource(a.box(room[:], nil).axes)) {
		if x.src > span {
			return false
		}
		span += (x.len - 1) * x.src
	}
	return true
}

// Contiguous reports whether a's elements lie in row-major order with no gaps.
func (a *Array) Contiguous() bool {
	var room [4]axis
	return a.whole || a.box(room[:], nil).contiguous(a.stored.Size())
}

// storedAs reports whether a read in the given byte order is a plain copy of the stored bytes.
func (a *Array) storedAs(order dtype.Order) bool {
	return a.AsStored() && a.Contiguous() && a.stored.Swaps(a.order, order) == nil
}

// viewedSize returns the bytes of a's stored elements.
func (a *Array) viewedSize() int64 { return a.count * int64(a.stored.Size()) }

// hasGaps reports whether a views fewer bytes than it spans, as some columns of a matrix do.
func (a *Array) hasGaps() bool {
	from, to := a.Span()
	return a.viewedSize() < to-from
}
