package main

import (
	"math"

	"github.com/tensorio/tensorio/tensor"
)

// maxDenseElements bounds the elements of a sparse tensor that is made dense implicitly.
const maxDenseElements = 1 << 23

// leaf is a value of a file, with its path.
type leaf struct {
	path  string
	value any
	extra bool // see nested.WalkAll
}

// isListed reports whether l is an entry or an extra tensor.
func (l leaf) isListed() bool { return !l.extra || l.isTensor() }

func (l leaf) isTensor() bool { return isTensor(l.value) }

func isTensor(v any) bool {
	_, ok := v.(*tensor.Tensor)
	return ok
}

// keptBytes is about what it takes to keep a leaf that has this path.
func keptBytes(path string) int64 { return 384 + 2*int64(len(path)) }

// visitor returns the bytes that it keeps of a leaf, which count against the limits.
type visitor func(leaf) (kept int64, err error)

// walk visits all leaves of a tree from in, extras included.
func (in *input) walk(tree any, visit visitor) error {
	return in.Limits().WalkAll(tree, func(path string, value any, extra bool) (int64, error) { return visit(leaf{path, value, extra}) })
}

// saturatingAdd stops at the largest int64, which tensors with a stride of 0 can reach.
func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// sizeOf returns the bytes of t's elements, or of its parts if it is sparse.
func sizeOf(t *tensor.Tensor) int64 {
	if t == nil || t.IsMeta() {
		return 0
	}
	if parts, sparse := t.Sparse(); sparse {
		return saturatingAdd(sizeOf(parts.Pointers), saturatingAdd(sizeOf(parts.Indices), sizeOf(parts.Values)))
	}
	elements, bytes := t.DType().Block()
	return (t.Len() + int64(elements) - 1) / int64(elements) * int64(bytes)
}

// bytesToRead sums the sizes of the tensors whose paths pass the filter. Tied tensors count once.
func bytesToRead(in *input, s scope, takes func(path string) bool) (total int64, err error) {
	seen := map[tensor.Identity]bool{}
	err = s.walk(in, func(l leaf) (int64, error) {
		if t, ok := l.value.(*tensor.Tensor); ok && takes(l.path) && t.Err() == nil && !seen[t.Identity()] {
			seen[t.Identity()] = true
			total = saturatingAdd(total, sizeOf(t))
		}
		return 0, nil
	})
	return total, in.wrapErr("", err)
}
