//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

#define ARGUMENTS \
	MOVD dst+0(FP), R0 \
	MOVD src+8(FP), R1 \
	MOVD n+16(FP), R2

#define SWAP(reverse, elements) \
	ARGUMENTS                       \
loop:                               \
	VLD1.P  32(R1), [V0.B16, V1.B16] \
	reverse V0.B16, V0.B16          \
	reverse V1.B16, V1.B16          \
	VST1.P  [V0.B16, V1.B16], 32(R0) \
	REPEAT(elements)                \
	RET

TEXT ·swap2NEON(SB), NOSPLIT, $0-24
	SWAP(VREV16, 16)

TEXT ·swap4NEON(SB), NOSPLIT, $0-24
	SWAP(VREV32, 8)

TEXT ·swap8NEON(SB), NOSPLIT, $0-24
	SWAP(VREV64, 4)

TEXT ·float16ToFloat32NEON(SB), NOSPLIT, $0-24
	ARGUMENTS

loop:
	VLD1.P 32(R1), [V0.H8, V1.H8]
	FCVTL_4S(0, 2)
	FCVTL2_4S(0, 3)
	FCVTL_4S(1, 4)
	FCVTL2_4S(1, 5)
	VST1.P [V2.S4, V3.S4, V4.S4, V5.S4], 64(R0)
	REPEAT(16)
	RET

TEXT ·bfloat16ToFloat32NEON(SB), NOSPLIT, $0-24
	ARGUMENTS
	VEOR V16.B16, V16.B16, V16.B16

loop:
	VLD1.P 32(R1), [V0.H8, V1.H8]
	VZIP1  V0.H8, V16.H8, V2.H8
	VZIP2  V0.H8, V16.H8, V3.H8
	VZIP1  V1.H8, V16.H8, V4.H8
	VZIP2  V1.H8, V16.H8, V5.H8
	VST1.P [V2.S4, V3.S4, V4.S4, V5.S4], 64(R0)
	REPEAT(16)
	RET

TEXT ·float32ToFloat64NEON(SB), NOSPLIT, $0-24
	ARGUMENTS

loop:
	VLD1.P 16(R1), [V0.S4]
	FCVTL_2D(0, 2)
	FCVTL2_2D(0, 3)
	VST1.P [V2.D2, V3.D2], 32(R0)
	REPEAT(4)
	RET

// This goes by way of float16, as halfForm describes.
TEXT ·float8ToFloat32NEON(SB), NOSPLIT, $0-32
	ARGUMENTS
	MOVD    form+24(FP), R4
	VLD4R.P 8(R4), [V16.H8, V17.H8, V18.H8, V19.H8] // factor, keep, nanMask, nan
	VLD1R   (R4), [V20.S4]                          // scale
	SPLAT(0x7e00, V21.H8)

loop:
	VLD1.P 8(R1), [V0.B8]
	SXTL_8H(0, 0)
	VAND   V18.B16, V0.B16, V1.B16
	VCMEQ  V19.H8, V1.H8, V1.H8
	MUL_8H(16, 0, 0)
	VAND   V17.B16, V0.B16, V0.B16
	VAND   V21.B16, V1.B16, V1.B16
	VORR   V1.B16, V0.B16, V0.B16
	FCVTL_4S(0, 2)
	FCVTL2_4S(0, 3)
	FMUL_4S(20, 2, 2)
	FMUL_4S(20, 3, 3)
	VST1.P [V2.S4, V3.S4], 32(R0)
	REPEAT(8)
	RET

// The narrowing kernels look for finite magnitudes from a limit up. Doubling
// drops the sign; less the doubled limit (V16), smaller magnitudes wrap round to
// the top, and overflows are below the doubled gap to infinity (V17). V18 collects them.
#define LIMITS(limit, infinity, lanes16, lanes17) \
	SPLAT(((limit)*2), lanes16)              \
	SPLAT((((infinity)-(limit))*2), lanes17) \
	VEOR V18.B16, V18.B16, V18.B16

#define WATCH32(values) \
	VADD values, values, V7.S4 \
	VSUB V16.S4, V7.S4, V7.S4  \
	CMHI_4S(7, 17, 7)          \
	VORR V7.B16, V18.B16, V18.B16

#define WATCH64(values) \
	VADD values, values, V7.D2 \
	VSUB V16.D2, V7.D2, V7.D2  \
	CMHI_2D(7, 17, 7)          \
	VORR V7.B16, V18.B16, V18.B16

// OVERFLOW sets R3 to whether anything was collected.
#define OVERFLOW \
	VMOV V18.D[0], R3 \
	VMOV V18.D[1], R4 \
	ORR  R4, R3       \
	CMP  $0, R3       \
	CSET NE, R3

TEXT ·float32ToFloat16NEON(SB), NOSPLIT, $0-25
	ARGUMENTS
	LIMITS(0x477ff000, 0x7f800000, V16.S4, V17.S4)

loop:
	VLD1.P 32(R1), [V0.S4, V1.S4]
	WATCH32(V0.S4)
	WATCH32(V1.S4)
	FCVTN_4H(0, 2)
	FCVTN2_8H(1, 2)
	VST1.P [V2.H8], 16(R0)
	REPEAT(8)
	OVERFLOW
	MOVB   R3, overflow+24(FP)
	RET

// ROUND leaves bfloat16s in the upper halves of the lanes of a register, which is
// given in three spellings.
#define ROUND(number, words, bytes) \
	FCMEQ_4S(number, number, 3)     \
	VUSHR $16, words, V2.S4         \
	VAND  V19.B16, V2.B16, V2.B16   \
	VADD  V20.S4, V2.S4, V2.S4      \
	VADD  words, V2.S4, V2.S4       \
	VORR  V21.B16, bytes, bytes     \
	VBIT  V3.B16, V2.B16, bytes

TEXT ·float32ToBFloat16NEON(SB), NOSPLIT, $0-25
	ARGUMENTS
	LIMITS(0x7f7f8000, 0x7f800000, V16.S4, V17.S4)
	SPLAT(1, V19.S4)
	SPLAT(0x7fff, V20.S4)
	SPLAT(0x00400000, V21.S4) // makes a NaN quiet

loop:
	VLD1.P 32(R1), [V0.S4, V1.S4]
	WATCH32(V0.S4)
	WATCH32(V1.S4)
	ROUND(0, V0.S4, V0.B16)
	ROUND(1, V1.S4, V1.B16)
	VUZP2  V1.H8, V0.H8, V2.H8
	VST1.P [V2.H8], 16(R0)
	REPEAT(8)
	OVERFLOW
	MOVB   R3, overflow+24(FP)
	RET

TEXT ·float64ToFloat32NEON(SB), NOSPLIT, $0-25
	ARGUMENTS
	LIMITS(0x47effffff0000000, 0x7ff0000000000000, V16.D2, V17.D2)

loop:
	VLD1.P 32(R1), [V0.D2, V1.D2]
	WATCH64(V0.D2)
	WATCH64(V1.D2)
	FCVTN_2S(0, 2)
	FCVTN2_4S(1, 2)
	VST1.P [V2.S4], 16(R0)
	REPEAT(4)
	OVERFLOW
	MOVB   R3, overflow+24(FP)
	RET
