package gguf

import (
	"math/bits"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const (
	magic         = "GGUF"
	latestVersion = 3
)

// tensorTypes has the dtypes by ggml's numbers for them.
var tensorTypes = [...]tensor.DType{
	0:  tensor.Float32,
	1:  tensor.Float16,
	2:  tensor.Q4_0,
	3:  tensor.Q4_1,
	6:  tensor.Q5_0,
	7:  tensor.Q5_1,
	8:  tensor.Q8_0,
	10: tensor.Q2K,
	11: tensor.Q3K,
	12: tensor.Q4K,
	13: tensor.Q5K,
	14: tensor.Q6K,
	16: tensor.IQ2XXS,
	17: tensor.IQ2XS,
	18: tensor.IQ3XXS,
	19: tensor.IQ1S,
	20: tensor.IQ4NL,
	21: tensor.IQ3S,
	22: tensor.IQ2S,
	23: tensor.IQ4XS,
	24: tensor.Int8,
	25: tensor.Int16,
	26: tensor.Int32,
	27: tensor.Int64,
	28: tensor.Float64,
	29: tensor.IQ1M,
	30: tensor.BF16,
	34: tensor.TQ1_0,
	35: tensor.TQ2_0,
	39: tensor.MXFP4,
	40: tensor.NVFP4,
	41: tensor.Q1_0,
	42: tensor.Q2_0,
}

// valueTypes has the types of metadata by their numbers. Two of them are no dtypes.
var valueTypes = [...]tensor.DType{
	tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16, tensor.Uint32, tensor.Int32, tensor.Float32, tensor.Bool,
	stringType, arrayType, tensor.Uint64, tensor.Int64, tensor.Float64,
}

const (
	stringType tensor.DType = "string"
	arrayType  tensor.DType = "array"
)

// typeNotes names the note on a dict of metadata that has the dtype of each key's numbers.
const typeNotes = "gguf types"

const (
	alignmentKey     = "general.alignment"
	defaultAlignment = 32
)

// alignmentOf returns the multiple of bytes at which each tensor starts. Its error is of the given kind.
func alignmentOf(metadata *nested.Dict, kind error) (int64, error) {
	v, ok := metadata.Get(alignmentKey)
	if !ok {
		return defaultAlignment, nil
	}
	n, ok := integer(v)
	if !ok || n >= 1<<32 || bits.OnesCount64(uint64(n)) != 1 || n < 0 {
		return 0, codec.AtKey(codec.Errorf(kind, "%.200s is not a power of two that fits a uint32", nested.Repr(v)), alignmentKey)
	}
	return n, nil
}

// integer takes a number of the tree, or a tensor with no axes.
func integer(v any) (int64, bool) {
	if t, ok := v.(*tensor.Tensor); ok && len(t.Shape()) == 0 {
		if values, err := tensor.Values[int64](t); err == nil {
			return values[0], true
		}
	}
	n, ok := v.(int64)
	return n, ok
}

// padded rounds size up to a multiple of alignment.
func padded(size, alignment int64) int64 { return (size + alignment - 1) &^ (alignment - 1) }

// sizeOf returns the bytes that t is stored in.
func sizeOf(t *tensor.Tensor) int64 {
	elements, bytes := t.DType().Block()
	return t.Len() / int64(elements) * int64(bytes)
}
