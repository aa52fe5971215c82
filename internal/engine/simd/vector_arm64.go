//go:build !purego

package simd

import "github.com/tensorio/tensorio/internal/core/dtype"

// Every arm64 processor has NEON.
func init() {
	vector = kernels{
		swap2:             swap2NEON,
		swap4:             swap4NEON,
		swap8:             swap8NEON,
		float16ToFloat32:  float16ToFloat32NEON,
		bfloat16ToFloat32: bfloat16ToFloat32NEON,
		float32ToFloat64:  float32ToFloat64NEON,
		float8ToFloat32:   float8ToFloat32NEON,
		float32ToFloat16:  float32ToFloat16NEON,
		float32ToBFloat16: float32ToBFloat16NEON,
		float64ToFloat32:  float64ToFloat32NEON,
		transpose:         [...]transposer{1: transpose1NEON, 2: transpose2NEON, 4: transpose4NEON, 8: transpose8NEON},
		scaleGroups:       scaleGroupsNEON,
		nibbles:           nibblesNEON,
		band:              [...]bandDecoder{WordPerRow: bandOfRowsNEON, WordPerColumn: bandOfColumnsNEON},
		blocks: map[dtype.Type]blockDecoder{
			dtype.Q8_0: decodeQ8_0NEON,
			dtype.Q4_0: decodeQ4_0NEON,
			dtype.Q5_0: decodeQ5_0NEON,
			dtype.Q4K:  decodeQ4KNEON,
			dtype.Q5K:  decodeQ5KNEON,
			dtype.Q6K:  decodeQ6KNEON,
		},
	}
}

func swap2NEON(dst, src *byte, n int)
func swap4NEON(dst, src *byte, n int)
func swap8NEON(dst, src *byte, n int)

func float16ToFloat32NEON(dst, src *byte, n int)
func bfloat16ToFloat32NEON(dst, src *byte, n int)
func float32ToFloat64NEON(dst, src *byte, n int)
func float8ToFloat32NEON(dst, src *byte, n int, form *halfForm)

func float32ToFloat16NEON(dst, src *byte, n int) (overflow bool)
func float32ToBFloat16NEON(dst, src *byte, n int) (overflow bool)
func float64ToFloat32NEON(dst, src *byte, n int) (overflow bool)

func transpose1NEON(dst, src *byte, dstStride, srcStride, rows, width int)
func transpose2NEON(dst, src *byte, dstStride, srcStride, rows, width int)
func transpose4NEON(dst, src *byte, dstStride, srcStride, rows, width int)
func transpose8NEON(dst, src *byte, dstStride, srcStride, rows, width int)

func decodeQ8_0NEON(dst, src *byte, blocks int)
func decodeQ4_0NEON(dst, src *byte, blocks int)
func decodeQ5_0NEON(dst, src *byte, blocks int)
func decodeQ4KNEON(dst, src *byte, blocks int)
func decodeQ5KNEON(dst, src *byte, blocks int)
func decodeQ6KNEON(dst, src *byte, blocks int)

func scaleGroupsNEON(values, scales, zeros, biases *float32, groups, size int)
func nibblesNEON(dst *float32, src *byte, n int, table *[16]float32, shifts *[8]uint32)
func bandOfRowsNEON(dst *float32, n int, codes *byte, stride int, factors *[16]float32, groups *int32)
func bandOfColumnsNEON(dst *float32, n int, codes *byte, stride int, factors *[16]float32, groups *int32)
