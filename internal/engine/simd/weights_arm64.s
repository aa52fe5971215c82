//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// The loops for quantized weights, which weights.go describes.

// A band keeps its stride in R4, its factors in R5, the next column's group in R6, and a row's bytes in R7.
#define BAND_ARGUMENTS \
	MOVD dst+0(FP), R0      \
	MOVD n+8(FP), R2        \
	MOVD codes+16(FP), R1   \
	MOVD stride+24(FP), R4  \
	MOVD factors+32(FP), R5 \
	MOVD groups+40(FP), R6  \
	LSL  $2, R2, R7         \
	SPLAT(15, V31.S4)

// func scaleGroupsNEON(values, scales, zeros, biases *float32, groups, size int)
TEXT ·scaleGroupsNEON(SB), NOSPLIT, $0-48
	MOVD values+0(FP), R0
	MOVD scales+8(FP), R4
	MOVD zeros+16(FP), R5
	MOVD biases+24(FP), R6
	MOVD groups+32(FP), R7

group:
	VLD1R.P 4(R4), [V4.S4]
	VLD1R.P 4(R5), [V5.S4]
	VLD1R.P 4(R6), [V6.S4]
	MOVD    size+40(FP), R2

loop:
	VLD1   (R0), [V0.S4, V1.S4]
	FSUB_4S(5, 0, 0)
	FSUB_4S(5, 1, 1)
	FMUL_4S(4, 0, 0)
	FMUL_4S(4, 1, 1)
	FADD_4S(6, 0, 0)
	FADD_4S(6, 1, 1)
	VST1.P [V0.S4, V1.S4], 32(R0)
	REPEAT(8)
	SUBS   $1, R7
	BGT    group
	RET

// SPREAD puts the word in V24 into the lanes of V24 and V25, shifted as V26 and V27 say.
#define SPREAD \
	USHL_4S(27, 24, 25) \
	USHL_4S(26, 24, 24)

// RIGHTWARDS negates the shifts in V26 and V27, since USHL shifts left.
#define RIGHTWARDS \
	NEG_4S(26, 26) \
	NEG_4S(27, 27)

// LOOK_UP replaces the codes in the low bits of a vector's lanes by the floats in V16 to V19.
#define LOOK_UP(vector, number) \
	VAND V31.B16, vector.B16, vector.B16 \
	MUL_4S(30, number, number)           \
	VORR V29.B16, vector.B16, vector.B16 \
	VTBL vector.B16, [V16.B16, V17.B16, V18.B16, V19.B16], vector.B16

// func nibblesNEON(dst *float32, src *byte, n int, table *[16]float32, shifts *[8]uint32)
TEXT ·nibblesNEON(SB), NOSPLIT, $0-40
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD n+16(FP), R2
	MOVD table+24(FP), R4
	MOVD shifts+32(FP), R5
	VLD1 (R4), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD1 (R5), [V26.S4, V27.S4]
	RIGHTWARDS
	SPLAT(15, V31.S4)

	// These turn a code into the indexes of its float's four bytes.
	SPLAT(0x04040404, V30.S4)
	SPLAT(0x03020100, V29.S4)

loop:
	VLD1R.P 4(R1), [V24.S4]
	SPREAD
	LOOK_UP(V24, 24)
	LOOK_UP(V25, 25)
	VST1.P  [V24.S4, V25.S4], 32(R0)
	REPEAT(8)
	RET

// COLUMN decodes the codes in the low bits of V24 and V25, into the vectors for its upper and lower rows.
#define COLUMN(upper, lower) \
	MOVWU.P 4(R6), R3                               \
	ADD     R3<<6, R5, R3                           \
	VLD1    (R3), [V20.S4, V21.S4, V22.S4, V23.S4] \
	VAND    V31.B16, V24.B16, V16.B16               \
	VAND    V31.B16, V25.B16, V17.B16               \
	SCVTF_4S(16, 16)                                \
	SCVTF_4S(17, 17)                                \
	FSUB_4S(20, 16, 16)                             \
	FSUB_4S(21, 17, 17)                             \
	FMUL_4S(22, 16, upper)                          \
	FMUL_4S(23, 17, lower)

// ROWS transposes four columns, and stores them from R3 on.
#define ROWS(a, b, c, d) \
	VZIP1  c.S4, a.S4, V16.S4   \
	VZIP2  c.S4, a.S4, V17.S4   \
	VZIP1  d.S4, b.S4, V18.S4   \
	VZIP2  d.S4, b.S4, V19.S4   \
	VZIP1  V18.S4, V16.S4, a.S4 \
	VZIP2  V18.S4, V16.S4, b.S4 \
	VZIP1  V19.S4, V17.S4, c.S4 \
	VZIP2  V19.S4, V17.S4, d.S4 \
	VST1.P [a.S4], (R3)(R7)     \
	VST1.P [b.S4], (R3)(R7)     \
	VST1.P [c.S4], (R3)(R7)     \
	VST1.P [d.S4], (R3)(R7)

#define FOUR_COLUMNS(column) \
	column(0, 4)         \
	column(1, 5)         \
	column(2, 6)         \
	column(3, 7)         \
	MOVD R0, R3          \
	ROWS(V0, V1, V2, V3) \
	ROWS(V4, V5, V6, V7) \
	ADD  $16, R0

#define NEXT_NIBBLE(upper, lower) \
	COLUMN(upper, lower)     \
	VUSHR $4, V24.S4, V24.S4 \
	VUSHR $4, V25.S4, V25.S4

// func bandOfRowsNEON(dst *float32, n int, codes *byte, stride int, factors *[16]float32, groups *int32)
TEXT ·bandOfRowsNEON(SB), NOSPLIT, $0-48
	BAND_ARGUMENTS

loop:
	VLD1.P (R1)(R4), [V24.S4, V25.S4]
	FOUR_COLUMNS(NEXT_NIBBLE)
	FOUR_COLUMNS(NEXT_NIBBLE)
	REPEAT(8)
	RET

#define NEXT_WORD(upper, lower) \
	VLD1R.P (R1)(R4), [V24.S4] \
	SPREAD                     \
	COLUMN(upper, lower)

// func bandOfColumnsNEON(dst *float32, n int, codes *byte, stride int, factors *[16]float32, groups *int32)
TEXT ·bandOfColumnsNEON(SB), NOSPLIT, $0-48
	BAND_ARGUMENTS
	VMOVQ $0x0000001000000000, $0x0000001400000004, V26
	VMOVQ $0x0000001800000008, $0x0000001c0000000c, V27
	RIGHTWARDS

loop:
	FOUR_COLUMNS(NEXT_WORD)
	REPEAT(4)
	RET
