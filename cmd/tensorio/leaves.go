package main

import (
	"math"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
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

// walk is nested.WalkAll under the given limits.
func walk(tree any, limits codec.Limits, visit func(leaf) error) error {
	f, err := openTree(tree, limits)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.WalkAll(func(path string, value any, extra bool) error { return visit(leaf{path, value, extra}) })
}

// leavesAt returns the leaves of the value at path, which may be an extra that no walk of the tree visits.
func leavesAt(tree any, path string, in *input) (leaves []leaf, err error) {
	value, ok := nested.Lookup(tree, path)
	if !ok || path == "" {
		return nil, nil
	}
	kept := keptLeaves{in: in}
	err = walk(value, in.Limits(), func(l leaf) error {
		l.path = strings.TrimSuffix(join(path, l.path), ".")
		leaves = append(leaves, l)
		return kept.add(l.path)
	})
	return leaves, err
}

// openTree makes a file of a tree, since only a codec.File can walk with limits of its own.
func openTree(tree any, limits codec.Limits) (*codec.File, error) {
	return codec.OpenReaderAt(treeCodec{tree}, strings.NewReader(" "), 1, codec.WithLimits(limits))
}

// treeCodec is a codec that decodes any input as the given tree.
type treeCodec struct{ tree any }

func (treeCodec) Name() string                        { return "tree" }
func (treeCodec) Extensions() []string                { return nil }
func (d treeCodec) Decode(*codec.Source) (any, error) { return d.tree, nil }

// saturatingAdd stops at the largest int64, which tensors with a stride of 0 can reach.
func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// storedParts returns the tensors that hold t's data.
func storedParts(t *tensor.Tensor) []*tensor.Tensor {
	parts, sparse := t.Sparse()
	switch {
	case t.IsMeta():
		return nil
	case !sparse:
		return []*tensor.Tensor{t}
	case parts.Layout == tensor.COO:
		return []*tensor.Tensor{parts.Indices, parts.Values}
	}
	return []*tensor.Tensor{parts.Pointers, parts.Indices, parts.Values}
}

// sizeOf returns the bytes of t's elements, or of its parts if it is sparse.
func sizeOf(t *tensor.Tensor) (size int64) {
	for _, part := range storedParts(t) {
		elements, bytes := part.DType().Block()
		size = saturatingAdd(size, (part.Len()+int64(elements)-1)/int64(elements)*int64(bytes))
	}
	return size
}

// bytesToRead sums the sizes of the tensors whose paths pass the filter. Tied tensors count once.
func bytesToRead(in *input, s scope, takes func(path string) bool) (total int64, err error) {
	seen := map[tensor.Identity]bool{}
	err = s.walk(in, func(l leaf) error {
		if t, ok := l.value.(*tensor.Tensor); ok && takes(l.path) && t.Err() == nil && !seen[t.Identity()] {
			seen[t.Identity()] = true
			total = saturatingAdd(total, sizeOf(t))
		}
		return nil
	})
	return total, in.wrapErr("", err)
}
