// Package ggml decodes and makes the blocks of ggml's quantized types, bit for
// bit as ggml does. Only which NaN comes out is left to the processor.
//
// Blocks are little-endian on every machine. Where a product is added to
// something, an explicit float32 conversion keeps the compiler from fusing the
// two, which would round once where ggml rounds twice.
package ggml

import (
	"encoding/binary"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
)

// decoders each take one block.
var decoders = map[dtype.Type]func(dst []float32, block []byte){
	dtype.Q1_0: decodeQ1_0, dtype.Q2_0: decodeQ2_0, dtype.Q4_0: decodeQ4_0, dtype.Q4_1: decodeQ4_1,
	dtype.Q5_0: decodeQ5_0, dtype.Q5_1: decodeQ5_1, dtype.Q8_0: decodeQ8_0,

	dtype.Q2K: decodeQ2K, dtype.Q3K: decodeQ3K, dtype.Q4K: decodeQ4K, dtype.Q5K: decodeQ5K, dtype.Q6K: decodeQ6K,
	dtype.TQ1_0: decodeTQ1_0, dtype.TQ2_0: decodeTQ2_0,

	dtype.IQ4NL: decodeIQ4NL, dtype.IQ4XS: decodeIQ4XS, dtype.MXFP4: decodeMXFP4, dtype.NVFP4: decodeNVFP4,

	dtype.IQ1S: decodeIQ1S, dtype.IQ1M: decodeIQ1M,
	dtype.IQ2XXS: decodeIQ2XXS, dtype.IQ2XS: decodeIQ2XS, dtype.IQ2S: decodeIQ2S,
	dtype.IQ3XXS: decodeIQ3XXS, dtype.IQ3S: decodeIQ3S,
}

// Decode turns the blocks of src into the native float32 values of dst, at any alignment.
func Decode(t dtype.Type, dst, src []byte) {
	switch {
	case simd.DecodeBlocks(t, dst, src):
	case mem.Aligned[float32](dst):
		decodePortably(t, mem.As[float32](dst), src)
	default:
		aligned := mem.Alloc(len(dst))
		Decode(t, aligned, src)
		copy(dst, aligned)
	}
}

func decodePortably(t dtype.Type, dst []float32, src []byte) {
	elements, bytes := t.Block()
	decode := decoders[t]
	for i := range len(src) / bytes {
		decode(dst[i*elements:][:elements], src[i*bytes:][:bytes])
	}
}

var little = binary.LittleEndian

// half reads the float16 that b starts with.
func half(b []byte) float32 { return float16.Frombits(little.Uint16(b)).Float32() }

// bitsAt returns field number i of b, whose bytes hold fields of the given width from the low bits up.
func bitsAt(b []byte, width, i int) int { return int(b[i*width/8]>>(i*width%8)) & (1<<width - 1) }
