// Instructions that Go's assembler lacks. The arguments are the numbers of
// vector registers, with the result last.
#define OP(code, m, n, d) WORD $((code) | (m)<<16 | (n)<<5 | (d))
#define FCVTL_4S(n, d)    OP(0x0e217800, 0, n, d)
#define FCVTL2_4S(n, d)   OP(0x4e217800, 0, n, d)
#define FCVTL_2D(n, d)    OP(0x0e617800, 0, n, d)
#define FCVTL2_2D(n, d)   OP(0x4e617800, 0, n, d)
#define FCVTN_4H(n, d)    OP(0x0e216800, 0, n, d)
#define FCVTN2_8H(n, d)   OP(0x4e216800, 0, n, d)
#define FCVTN_2S(n, d)    OP(0x0e616800, 0, n, d)
#define FCVTN2_4S(n, d)   OP(0x4e616800, 0, n, d)
#define SXTL_8H(n, d)     OP(0x0f08a400, 0, n, d)
#define SXTL2_8H(n, d)    OP(0x4f08a400, 0, n, d)
#define SXTL_4S(n, d)     OP(0x0f10a400, 0, n, d)
#define SXTL2_4S(n, d)    OP(0x4f10a400, 0, n, d)
#define SCVTF_4S(n, d)    OP(0x4e21d800, 0, n, d)
#define FSUB_4S(m, n, d)  OP(0x4ea0d400, m, n, d)
#define FMUL_4S(m, n, d)  OP(0x6e20dc00, m, n, d)
#define FADD_4S(m, n, d)  OP(0x4e20d400, m, n, d)
#define MUL_4S(m, n, d)   OP(0x4ea09c00, m, n, d)
#define NEG_4S(n, d)      OP(0x6ea0b800, 0, n, d)
#define USHL_4S(m, n, d)  OP(0x6ea04400, m, n, d)
#define MUL_8H(m, n, d)   OP(0x4e609c00, m, n, d)
#define FCMEQ_4S(m, n, d) OP(0x4e20e400, m, n, d)
#define CMHI_4S(m, n, d)  OP(0x6ea03400, m, n, d)
#define CMHI_2D(m, n, d)  OP(0x6ee03400, m, n, d)

// Every kernel keeps dst in R0, src in R1, and the elements or blocks left in R2.

#define REPEAT(elements) \
	SUBS $elements, R2 \
	BGT  loop

#define SPLAT(value, vector) \
	MOVD $value, R3 \
	VDUP R3, vector
