// Inflate writes the twin of inflate's decodePortably, which explains it. BMI2
// shifts by a variable in one step, where Go's baseline for amd64 takes three.
package main

import (
	x "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// As in package inflate.
const (
	isMatch   = 1 << 6
	isLiteral = 1 << 7
	isEnd     = 1 << 14
	isLong    = 1 << 15

	literalBits  = 11
	distanceBits = 8
)

// decoder holds the registers that live through the loop.
type decoder struct {
	literals, distances, in, out   reg.GPVirtual
	input, count, next, written, e reg.GPVirtual
}

func main() {
	x.ConstraintExpr("!purego")
	x.TEXT("decodeBMI2", x.NOSPLIT, "func(literals, distances *uint32, in, out *byte, bit, written, goal, lastNext int) "+
		"(nextBit, nowWritten int, valid, coded bool)")
	x.Pragma("noescape")
	d := start()

	x.Label("round")
	d.refill()
	jumpUnless(d.e, isLiteral, "match")
	for range 3 {
		d.literal()
		jumpUnless(d.e, isLiteral, "roundEnd")
	}
	d.literal()

	x.Label("roundEnd")
	x.CMPQ(d.written, param("goal"))
	x.JGE(op.LabelRef("pause"))
	x.CMPQ(d.next, param("lastNext"))
	x.JLE(op.LabelRef("round"))
	x.Label("pause")
	d.leave(true, true)

	x.Label("match")
	jumpUnless(d.e, isMatch, "long")
	d.match()

	x.Label("long")
	jumpUnless(d.e, isLong, "end")
	d.lookUpSecond(d.literals, literalBits)
	x.JMP(op.LabelRef("round"))

	x.Label("end")
	x.SUBQ(d.e, d.count)
	jumpUnless(d.e, isEnd, "invalid")
	d.leave(true, false)
	x.Label("invalid")
	d.leave(false, false)
	x.Generate()
}

func param(name string) reg.GPVirtual {
	r := x.GP64()
	x.Load(x.Param(name), r)
	return r
}

func copyOf(from op.Op) reg.GPVirtual {
	r := x.GP64()
	x.MOVQ(from, r)
	return r
}

func shifted(from op.Op, bits int) reg.GPVirtual {
	r := copyOf(from)
	x.SHRQ(op.U8(bits), r)
	return r
}

func masked(from op.Op, mask int) reg.GPVirtual {
	r := copyOf(from)
	x.ANDQ(op.U32(mask), r)
	return r
}

func element(base, index reg.Register, size uint8) op.Mem {
	return op.Mem{Base: base, Index: index, Scale: size}
}

// fromTable returns an element of one of package inflate's arrays of words.
func fromTable(name string, index reg.Register) reg.GPVirtual {
	r := x.GP64()
	x.LEAQ(op.NewDataAddr(op.Symbol{Name: "·" + name}, 0), r)
	x.MOVQ(element(r, index, 8), r)
	return r
}

func jumpUnless(e reg.GPVirtual, flag int, label string) {
	x.TESTL(op.U32(flag), e.As32())
	x.JZ(op.LabelRef(label))
}

func start() *decoder {
	d := &decoder{literals: param("literals"), distances: param("distances"), in: param("in"), out: param("out"), written: param("written"), e: x.GP64()}
	bit := param("bit")
	d.next = shifted(bit, 3)
	x.ANDQ(op.U32(7), bit)
	d.input = copyOf(element(d.in, d.next, 1))
	x.SHRXQ(bit, d.input, d.input)
	d.count = copyOf(op.U32(56))
	x.SUBQ(bit, d.count)
	x.ADDQ(op.U32(7), d.next)
	d.lookUp(d.literals, literalBits)
	return d
}

func (d *decoder) refill() {
	word := copyOf(element(d.in, d.next, 1))
	x.SHLXQ(d.count, word, word)
	x.ORQ(word, d.input)
	bytes := shifted(d.count, 3)
	x.NOTQ(bytes)
	x.ANDQ(op.U32(7), bytes)
	x.ADDQ(bytes, d.next)
	x.ORQ(op.U32(56), d.count)
}

func (d *decoder) lookUp(table reg.Register, bits int) {
	x.MOVL(element(table, masked(d.input, 1<<bits-1), 4), d.e.As32())
}

func (d *decoder) lookUpSecond(table reg.Register, firstBits int) {
	index := shifted(d.input, firstBits)
	x.BZHIQ(masked(d.e, 63), index, index)
	x.ADDQ(shifted(d.e, 16), index)
	x.MOVL(element(table, index, 4), d.e.As32())
}

func (d *decoder) consume() {
	x.SHRXQ(d.e, d.input, d.input)
	x.SUBQ(d.e, d.count)
}

// takeNumber consumes a length or a distance.
func (d *decoder) takeNumber() reg.GPVirtual {
	n := masked(d.e, 63)
	x.BZHIQ(n, d.input, n)
	x.SHRXQ(shifted(d.e, 8), n, n)
	x.ADDQ(shifted(d.e, 16), n)
	d.consume()
	return n
}

func (d *decoder) literal() {
	x.MOVB(shifted(d.e, 16).As8(), element(d.out, d.written, 1))
	x.INCQ(d.written)
	d.consume()
	d.lookUp(d.literals, literalBits)
}

func (d *decoder) match() {
	end := d.takeNumber()
	x.ADDQ(d.written, end)
	d.lookUp(d.distances, distanceBits)
	jumpUnless(d.e, isLong, "distance")
	d.lookUpSecond(d.distances, distanceBits)
	x.Label("distance")
	distance := d.takeNumber()
	jumpUnless(d.e, isMatch, "invalid")
	from := copyOf(d.written)
	x.SUBQ(distance, from)
	x.JL(op.LabelRef("invalid"))
	d.lookUp(d.literals, literalBits)
	x.CMPQ(distance, op.U8(8))
	x.JL(op.LabelRef("near"))

	// fill writes a word at each step up to the match's end.
	fill := func(label string, step op.Op, word func() reg.GPVirtual) {
		x.Label(label)
		x.MOVQ(word(), element(d.out, d.written, 1))
		x.ADDQ(step, d.written)
		x.CMPQ(d.written, end)
		x.JL(op.LabelRef(label))
		x.MOVQ(end, d.written)
		x.JMP(op.LabelRef("roundEnd"))
	}
	fill("copy", op.U8(8), func() reg.GPVirtual {
		word := copyOf(element(d.out, from, 1))
		x.ADDQ(op.U8(8), from)
		return word
	})

	x.Label("near")
	word := copyOf(element(d.out, from, 1))
	bits := copyOf(distance)
	x.SHLQ(op.U8(3), bits)
	x.BZHIQ(bits, word, word)
	x.IMULQ(fromTable("periods", distance), word)
	fill("repeat", fromTable("wholePeriods", distance), func() reg.GPVirtual { return word })
}

func (d *decoder) leave(valid, coded bool) {
	bit := copyOf(d.next)
	x.SHLQ(op.U8(3), bit)
	x.SUBQ(masked(d.count, 63), bit)
	x.Store(bit, x.Return("nextBit"))
	x.Store(d.written, x.Return("nowWritten"))
	asByte := map[bool]op.U32{true: 1}
	x.Store(copyOf(asByte[valid]).As8(), x.Return("valid"))
	x.Store(copyOf(asByte[coded]).As8(), x.Return("coded"))
	x.RET()
}
