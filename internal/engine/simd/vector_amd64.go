//go:build !purego

package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/tensorio/tensorio/internal/core/dtype"
)

func init() {
	// HasAVX2 also says that the system saves the registers that F16C uses.
	const f16c = 1 << 29
	if !cpu.X86.HasAVX2 || featureBits()&f16c == 0 {
		return
	}
	vector = kernels{
		swap2:             swap2AVX2,
		swap4:             swap4AVX2,
		swap8:             swap8AVX2,
		float16ToFloat32:  float16ToFloat32AVX2,
		bfloat16ToFloat32: bfloat16ToFloat32AVX2,
		float32ToFloat64:  float32ToFloat64AVX2,
		float8ToFloat32:   float8ToFloat32AVX2,
		float32ToFloat16:  float32ToFloat16AVX2,
		float32ToBFloat16: float32ToBFloat16AVX2,
		float64ToFloat32:  float64ToFloat32AVX2,
		transpose:         [...]transposer{1: transpose1AVX2, 2: transpose2AVX2, 4: transpose4AVX2, 8: transpose8AVX2},
		prefetch:          prefetchAVX2,
		stream:            streamAVX2,
		scaleGroups:       scaleGroupsAVX2,
		nibbles:           nibblesAVX2,
		addProduct:        addProductAVX2,
		band:              [...]bandDecoder{WordPerRow: bandOfRowsAVX2, WordPerColumn: bandOfColumnsAVX2},
		blocks: map[dtype.Type]blockDecoder{
			dtype.Q8_0: decodeQ8_0AVX2,
			dtype.Q4_0: decodeQ4_0AVX2,
			dtype.Q5_0: decodeQ5_0AVX2,
			dtype.Q4K:  decodeQ4KAVX2,
			dtype.Q5K:  decodeQ5KAVX2,
			dtype.Q6K:  decodeQ6KAVX2,
		},
	}
}
