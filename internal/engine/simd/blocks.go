package simd

import "github.com/tensorio/tensorio/internal/core/dtype"

// A blockDecoder turns a positive number of ggml's blocks into float32 values.
type blockDecoder func(dst, src *byte, blocks int)

// DecodeBlocks decodes all of src into dst, if this processor has a loop for
// the block type t. The portable twins, and the layouts, are in package ggml.
func DecodeBlocks(t dtype.Type, dst, src []byte) (done bool) {
	loop := vector.blocks[t]
	if loop == nil {
		return false
	}
	elements, bytes := t.Block()
	vectorCount(dst, 4*elements, src, bytes)
	if n := len(src) / bytes; n > 0 {
		loop(&dst[0], &src[0], n)
	}
	return true
}
