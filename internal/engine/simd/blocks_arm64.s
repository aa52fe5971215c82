//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// The decoders of ggml's blocks put 16 codes together as signed bytes, and then
// widen them. Package ggml describes the layouts.
//
// V31 is 15 in every byte. V16 to V21 are scratch for the macros.

#define BLOCK_ARGUMENTS \
	MOVD  dst+0(FP), R0     \
	MOVD  src+8(FP), R1     \
	MOVD  blocks+16(FP), R2 \
	VMOVI $15, V31.B16

// HALF puts the float16 at R1 in every lane of a vector, and moves R1 past it.
#define HALF(vector, number) \
	MOVHU.P 2(R1), R3     \
	VDUP    R3, vector.H8 \
	FCVTL_4S(number, number)

// WIDEN turns the 16 signed bytes of a vector into floats in V16 to V19.
#define WIDEN(number) \
	SXTL_8H(number, 20)  \
	SXTL2_8H(number, 21) \
	SXTL_4S(20, 16)      \
	SXTL2_4S(20, 17)     \
	SXTL_4S(21, 18)      \
	SXTL2_4S(21, 19)     \
	SCVTF_4S(16, 16)     \
	SCVTF_4S(17, 17)     \
	SCVTF_4S(18, 18)     \
	SCVTF_4S(19, 19)

#define ON_ALL(instruction, number) \
	instruction(number, 16, 16) \
	instruction(number, 17, 17) \
	instruction(number, 18, 18) \
	instruction(number, 19, 19)

#define STORE VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R0)

// SCALED stores 16 codes times V24.
#define SCALED(number) \
	WIDEN(number)       \
	ON_ALL(FMUL_4S, 24) \
	STORE

// NIBBLES splits the bytes of a vector.
#define NIBBLES(bytes, low, high) \
	VUSHR $4, bytes.B16, high.B16 \
	VAND  V31.B16, bytes.B16, low.B16

TEXT ·decodeQ8_0NEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS

loop:
	HALF(V24, 24)
	VLD1.P 32(R1), [V0.B16, V1.B16]
	SCALED(0)
	SCALED(1)
	REPEAT(1)
	RET

TEXT ·decodeQ4_0NEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS
	VMOVI $8, V30.B16

loop:
	HALF(V24, 24)
	VLD1.P 16(R1), [V0.B16]
	NIBBLES(V0, V0, V1)
	VSUB   V30.B16, V0.B16, V0.B16
	VSUB   V30.B16, V1.B16, V1.B16
	SCALED(0)
	SCALED(1)
	REPEAT(1)
	RET

// HIGH_PARTS reads 16 fifth bits, and makes a byte of each: 0 if it is set, and -16 if not.
#define HIGH_PARTS(parts) \
	VLD1R.P 1(R1), [V2.B16]         \
	VLD1R.P 1(R1), [V3.B16]         \
	VZIP1   V3.D2, V2.D2, V2.D2     \
	VCMTST  V29.B16, V2.B16, V2.B16 \
	VAND    V30.B16, V2.B16, V2.B16 \
	VSUB    V30.B16, V2.B16, parts.B16

TEXT ·decodeQ5_0NEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS
	VMOVI $16, V30.B16
	SPLAT(0x8040201008040201, V29.D2)

loop:
	HALF(V24, 24)
	HIGH_PARTS(V4)
	HIGH_PARTS(V5)
	VLD1.P 16(R1), [V0.B16]
	NIBBLES(V0, V0, V1)
	VADD   V4.B16, V0.B16, V0.B16
	VADD   V5.B16, V1.B16, V1.B16
	SCALED(0)
	SCALED(1)
	REPEAT(1)
	RET

// SIX_BIT_FACTORS returns in out eight factors, a byte each. Four are the low bits
// of the bytes of first. The others are those bytes' top bits over the nibbles of rest.
#define SIX_BIT_FACTORS(first, rest, out) \
	ANDW $0x0f0f0f0f, rest, R7  \
	ANDW $0xc0c0c0c0, first, R8 \
	ORRW R8>>2, R7, R7          \
	ANDW $0x3f3f3f3f, first, R8 \
	ORR  R7<<32, R8, out

// K_HEADER reads the scales of Q4_K and Q5_K into V26 and V27, and their factors into R4 and R5.
#define K_HEADER \
	HALF(V26, 26)               \
	HALF(V27, 27)               \
	MOVWU.P 4(R1), R4           \
	MOVWU.P 4(R1), R5           \
	MOVWU.P 4(R1), R6           \
	SIX_BIT_FACTORS(R4, R6, R4) \
	LSRW    $4, R6              \
	SIX_BIT_FACTORS(R5, R6, R5)

// NEXT_FACTOR puts a scale times the lowest byte of factors in a vector, and drops that byte.
#define NEXT_FACTOR(factors, scale, vector, number) \
	SXTB factors, R3         \
	LSR  $8, factors         \
	VDUP R3, vector.S4       \
	SCVTF_4S(number, number) \
	FMUL_4S(scale, number, number)

#define WITH_OFFSET(number) \
	WIDEN(number)       \
	ON_ALL(FMUL_4S, 24) \
	ON_ALL(FSUB_4S, 25) \
	STORE

// K_RUN stores the 32 codes of two vectors.
#define K_RUN(first, second) \
	NEXT_FACTOR(R4, 26, V24, 24) \
	NEXT_FACTOR(R5, 27, V25, 25) \
	WITH_OFFSET(first)           \
	WITH_OFFSET(second)

// K_NIBBLES reads the low bits of two runs, into V0 and V1 and into V2 and V3.
#define K_NIBBLES \
	VLD1.P 32(R1), [V0.B16, V1.B16] \
	NIBBLES(V0, V0, V2)             \
	NIBBLES(V1, V1, V3)

TEXT ·decodeQ4KNEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS

loop:
	K_HEADER
	MOVD $4, R9

runs:
	K_NIBBLES
	K_RUN(0, 1)
	K_RUN(2, 3)
	SUBS $1, R9
	BGT  runs
	REPEAT(1)
	RET

// TOP_BITS puts over each nibble the lowest bits of high, as many as V30 has, and drops them from high.
#define TOP_BITS(codes, high, width) \
	VAND  V30.B16, high.B16, V16.B16 \
	VSLI  $4, V16.B16, codes.B16     \
	VUSHR $width, high.B16, high.B16

TEXT ·decodeQ5KNEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS
	VMOVI $1, V30.B16

loop:
	K_HEADER
	VLD1.P 32(R1), [V8.B16, V9.B16]
	MOVD   $4, R9

runs:
	K_NIBBLES
	TOP_BITS(V0, V8, 1)
	TOP_BITS(V1, V9, 1)
	TOP_BITS(V2, V8, 1)
	TOP_BITS(V3, V9, 1)
	K_RUN(0, 1)
	K_RUN(2, 3)
	SUBS $1, R9
	BGT  runs
	REPEAT(1)
	RET

#define Q6_RUN(codes, number, high) \
	TOP_BITS(codes, high, 2)           \
	VSUB V29.B16, codes.B16, codes.B16 \
	NEXT_FACTOR(R4, 26, V24, 24)       \
	SCALED(number)

TEXT ·decodeQ6KNEON(SB), NOSPLIT, $0-24
	BLOCK_ARGUMENTS
	VMOVI $3, V30.B16
	VMOVI $32, V29.B16

loop:
	MOVD R1, R10       // the low bits
	ADD  $128, R1, R11 // the high bits
	ADD  $192, R1, R12 // the factors
	ADD  $208, R1
	HALF(V26, 26)
	MOVD $2, R9

halves:
	VLD1.P 64(R10), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1.P 32(R11), [V8.B16, V9.B16]
	MOVD.P 8(R12), R4
	NIBBLES(V0, V0, V4)
	NIBBLES(V1, V1, V5)
	NIBBLES(V2, V2, V6)
	NIBBLES(V3, V3, V7)
	Q6_RUN(V0, 0, V8)
	Q6_RUN(V1, 1, V9)
	Q6_RUN(V2, 2, V8)
	Q6_RUN(V3, 3, V9)
	Q6_RUN(V4, 4, V8)
	Q6_RUN(V5, 5, V9)
	Q6_RUN(V6, 6, V8)
	Q6_RUN(V7, 7, V9)
	SUBS   $1, R9
	BGT    halves
	REPEAT(1)
	RET
