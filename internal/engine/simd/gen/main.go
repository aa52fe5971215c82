// Gen writes the amd64 assembly of package simd, and its Go declarations. It is a
// module of its own so that the library does not depend on avo.
package main

//go:generate go run . -out ../vector_amd64.s -stubs ../stubs_amd64.go -pkg simd

import (
	x "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	x.ConstraintExpr("!purego")
	cpuid()
	for _, unit := range []int{2, 4, 8} {
		swap(unit)
	}
	widen("float16ToFloat32", x.VCVTPH2PS, 2)
	widen("float32ToFloat64", x.VCVTPS2PD, 4)
	bfloat16ToFloat32()
	float8ToFloat32()
	float32ToFloat16()
	float32ToBFloat16()
	float64ToFloat32()
	for _, size := range []int{1, 2, 4, 8} {
		transpose(size)
	}
	stream()
	prefetchRow()
	blockDecoders()
	weightDecoders()
	addProduct()
	x.Generate()
}

func cpuid() {
	x.TEXT("featureBits", x.NOSPLIT, "func() uint32")
	x.Doc("featureBits returns ECX of CPUID leaf 1.")
	x.MOVL(operand.U32(1), reg.EAX)
	x.XORL(reg.ECX, reg.ECX)
	x.CPUID()
	x.Store(reg.ECX, x.ReturnIndex(0))
	x.RET()
}

// function starts a kernel.
func function(name, signature string) {
	x.TEXT(name+"AVX2", x.NOSPLIT, signature)
	x.Pragma("noescape")
}

// leave ends a kernel.
func leave() {
	x.VZEROUPPER()
	x.RET()
}

func param(name string) reg.Register { return x.Load(x.Param(name), x.GP64()) }

func at(pointer reg.Register) operand.Mem { return operand.Mem{Base: pointer} }

// countDown repeats body, taking step from counter each time, until none is left.
func countDown(label string, counter reg.Register, step int, body func()) {
	x.Label(label)
	body()
	x.SUBQ(operand.U32(step), counter)
	x.JG(operand.LabelRef(label))
}

const cacheLine = 64

// prefetch asks for the lines that a loop will write a page later. The processor's
// own prefetcher stops at the end of each page. Asking for any address is harmless.
func prefetch(dst operand.Mem, bytes int) {
	for i := 0; i < bytes; i += cacheLine {
		x.PREFETCHT0(dst.Offset(4096 + i))
	}
}

// step is the number of elements that a conversion takes at once.
const step = 16

// eachStep runs body over the parameters dst, src and n. The sizes are of elements.
func eachStep(dstSize, srcSize int, body func(dst, src operand.Mem)) {
	dst, src := param("dst"), param("src")
	countDown("loop", param("n"), step, func() {
		if dstSize > srcSize {
			prefetch(at(dst), step*dstSize)
		}
		body(at(dst), at(src))
		x.ADDQ(operand.U32(step*dstSize), dst)
		x.ADDQ(operand.U32(step*srcSize), src)
	})
}

// apply emits an instruction whose result goes to a new register. Operands are
// in Go's order, the reverse of Intel's.
func apply(instruction func(...operand.Op), operands ...operand.Op) reg.VecVirtual {
	result := x.YMM()
	instruction(append(operands, result)...)
	return result
}

// apply1 and apply2 are apply for the instructions that avo gives a fixed number of operands.
func apply1(instruction func(a, result operand.Op), a operand.Op) reg.VecVirtual {
	result := x.YMM()
	instruction(a, result)
	return result
}

func apply2(instruction func(a, b, result operand.Op), a, b operand.Op) reg.VecVirtual {
	result := x.YMM()
	instruction(a, b, result)
	return result
}

// splat64 returns a register with value in every 8 bytes.
func splat64(value uint64) reg.VecVirtual {
	scalar, low := x.GP64(), x.XMM()
	x.MOVQ(operand.U64(value), scalar)
	x.VMOVQ(scalar, low)
	return apply(x.VPBROADCASTQ, low)
}

func splat32(value uint32) reg.VecVirtual { return splat64(uint64(value)<<32 | uint64(value)) }
