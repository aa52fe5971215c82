package kernel

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/simd"
)

// Axis is one dimension of a copy: Len elements that are Dst bytes apart in the
// destination and Src bytes apart in the source. None is negative.
type Axis = simd.Axis

// Copy copies the elements, of size bytes each, that the axes span; with no axes
// it copies one. Elements of src may overlap or repeat. The axes come in any order, and
// Copy may reorder them.
func Copy(dst, src []byte, axes []Axis, size int) {
	var buffer [64]Axis
	merged := buffer[:0]
	slices.SortFunc(axes, func(a, b Axis) int { return cmp.Compare(a.Dst, b.Dst) })
	for _, axis := range axes {
		last := len(merged) - 1
		switch {
		case axis.Len == 0:
			return
		case axis.Len == 1:
		case last < 0 && axis.Dst == size && axis.Src == size:
			size *= axis.Len // a run that is contiguous in both is one large element
		case last >= 0 && continues(axis, merged[last]):
			merged[last].Len *= axis.Len
		default:
			merged = append(merged, axis)
		}
	}
	for len(merged) < 2 {
		merged = append(merged, Axis{Len: 1})
	}
	// The innermost plane has the closest elements of dst, and the closest of src.
	for i := 2; i < len(merged); i++ {
		if merged[i].Src < merged[1].Src {
			closest := merged[i]
			copy(merged[2:], merged[1:i])
			merged[1] = closest
		}
	}
	copyPlanes(dst, src, merged, size)
}

// continues reports whether outer starts where inner ends, in both dst and src.
func continues(outer, inner Axis) bool {
	n := int64(inner.Len)
	return int64(outer.Dst) == n*int64(inner.Dst) && int64(outer.Src) == n*int64(inner.Src)
}

// copyPlanes takes two axes or more, the innermost first.
func copyPlanes(dst, src []byte, axes []Axis, size int) {
	if len(axes) == 2 {
		simd.CopyPlane(dst, src, axes[1], axes[0], size)
		return
	}
	outer := axes[len(axes)-1]
	for i := range outer.Len {
		copyPlanes(dst[i*outer.Dst:], src[i*outer.Src:], axes[:len(axes)-1], size)
	}
}
