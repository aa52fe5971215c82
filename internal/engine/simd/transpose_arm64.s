//go:build !purego

#include "textflag.h"

// Each kernel transposes squares of 16 bytes a side. Interleaving the first half
// of the rows with the second rotates the bits of every element's index, and is
// repeated until row and column have changed places.

// A square is read through R8 and written through R9, which move down a row each time.
#define LOAD(a, b) \
	VLD1.P (R8)(R3), [a.B16] \
	VLD1.P (R8)(R3), [b.B16]

#define STORE(a, b) \
	VST1.P [a.B16], (R9)(R2) \
	VST1.P [b.B16], (R9)(R2)

#define ZIP(lanes, a, b, low, high) \
	VZIP1 b.lanes, a.lanes, low.lanes \
	VZIP2 b.lanes, a.lanes, high.lanes

// BEGIN and END take the source in bands of rows, and each band from left to right.
#define BEGIN \
	MOVD dst+0(FP), R0 \
	MOVD src+8(FP), R1 \
	MOVD dstStride+16(FP), R2 \
	MOVD srcStride+24(FP), R3 \
	MOVD rows+32(FP), R4 \
	MOVD width+40(FP), R5 \
band: \
	MOVD R0, R9 \
	MOVD ZR, R6 \
square: \
	ADD  R6, R1, R8

#define END(height) \
	ADD  $16, R6 \
	CMP  R5, R6 \
	BLT  square \
	ADD  $16, R0 \
	MOVD $height, R7 \
	MADD R7, R1, R3, R1 \
	SUBS R7, R4 \
	BGT  band \
	RET

TEXT ·transpose8NEON(SB), NOSPLIT, $0-48
	BEGIN
	LOAD(V0, V1)
	ZIP(D2, V0, V1, V16, V17)
	STORE(V16, V17)
	END(2)

TEXT ·transpose4NEON(SB), NOSPLIT, $0-48
	BEGIN
	LOAD(V0, V1)
	LOAD(V2, V3)
	ZIP(S4, V0, V2, V16, V17)
	ZIP(S4, V1, V3, V18, V19)
	ZIP(S4, V16, V18, V0, V1)
	ZIP(S4, V17, V19, V2, V3)
	STORE(V0, V1)
	STORE(V2, V3)
	END(4)

#define RIFFLE_H8_UP \
	ZIP(H8, V0, V4, V16, V17) \
	ZIP(H8, V1, V5, V18, V19) \
	ZIP(H8, V2, V6, V20, V21) \
	ZIP(H8, V3, V7, V22, V23)

#define RIFFLE_H8_DOWN \
	ZIP(H8, V16, V20, V0, V1) \
	ZIP(H8, V17, V21, V2, V3) \
	ZIP(H8, V18, V22, V4, V5) \
	ZIP(H8, V19, V23, V6, V7)

TEXT ·transpose2NEON(SB), NOSPLIT, $0-48
	BEGIN
	LOAD(V0, V1)
	LOAD(V2, V3)
	LOAD(V4, V5)
	LOAD(V6, V7)
	RIFFLE_H8_UP
	RIFFLE_H8_DOWN
	RIFFLE_H8_UP
	STORE(V16, V17)
	STORE(V18, V19)
	STORE(V20, V21)
	STORE(V22, V23)
	END(8)

#define RIFFLE_B16_UP \
	ZIP(B16, V0, V8, V16, V17) \
	ZIP(B16, V1, V9, V18, V19) \
	ZIP(B16, V2, V10, V20, V21) \
	ZIP(B16, V3, V11, V22, V23) \
	ZIP(B16, V4, V12, V24, V25) \
	ZIP(B16, V5, V13, V26, V27) \
	ZIP(B16, V6, V14, V28, V29) \
	ZIP(B16, V7, V15, V30, V31)

#define RIFFLE_B16_DOWN \
	ZIP(B16, V16, V24, V0, V1) \
	ZIP(B16, V17, V25, V2, V3) \
	ZIP(B16, V18, V26, V4, V5) \
	ZIP(B16, V19, V27, V6, V7) \
	ZIP(B16, V20, V28, V8, V9) \
	ZIP(B16, V21, V29, V10, V11) \
	ZIP(B16, V22, V30, V12, V13) \
	ZIP(B16, V23, V31, V14, V15)

TEXT ·transpose1NEON(SB), NOSPLIT, $0-48
	BEGIN
	LOAD(V0, V1)
	LOAD(V2, V3)
	LOAD(V4, V5)
	LOAD(V6, V7)
	LOAD(V8, V9)
	LOAD(V10, V11)
	LOAD(V12, V13)
	LOAD(V14, V15)
	RIFFLE_B16_UP
	RIFFLE_B16_DOWN
	RIFFLE_B16_UP
	RIFFLE_B16_DOWN
	STORE(V0, V1)
	STORE(V2, V3)
	STORE(V4, V5)
	STORE(V6, V7)
	STORE(V8, V9)
	STORE(V10, V11)
	STORE(V12, V13)
	STORE(V14, V15)
	END(16)
