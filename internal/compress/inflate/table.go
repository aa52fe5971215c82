package inflate

import "math/bits"

// entry says what the next bits of input mean. Zero is a code that is not in use.
//
//	bits 0-5    bits to consume: the code, and the extra bits after it
//	bits 8-13   the code's length
//	bits 16-31  the literal, or what the extra bits are added to
//
// For a long code it holds the width and the offset of a second-level table instead.
type entry uint32

const (
	isMatch   entry = 1 << 6 // a length or a distance
	isLiteral entry = 1 << 7
	isEnd     entry = 1 << 14
	isLong    entry = 1 << 15
)

func (e entry) bits() uint  { return uint(e & 63) }
func (e entry) value() uint { return uint(e >> 16) }

// number returns the length or the distance that the input starts with.
func (e entry) number(input uint64) int {
	return int(e.value() + uint(input&(1<<e.bits()-1)>>(e>>8&63)))
}

// second returns the index of a long code's entry, given the input after its first part.
func (e entry) second(input uint64) uint { return e.value() + uint(input)&(1<<e.bits()-1) }

// The widths of the first tables. The second ones take at most 16 entries for
// every two literals, and 128 for every two distances.
const (
	literalBits  = 11
	distanceBits = 8
	longestCode  = 15
	endSymbol    = 256
)

// The entries of the symbols, without their code lengths.
var literalSymbols, distanceSymbols = func() (literals [288]entry, distances [32]entry) {
	for i := range endSymbol {
		literals[i] = isLiteral | entry(i)<<16
	}
	literals[endSymbol] = isEnd
	literals[285] = isMatch | 258<<16
	ranges := func(symbols []entry, base entry, group int) {
		for i := range symbols {
			extra := entry(max(0, i/group-1))
			symbols[i] = isMatch | base<<16 | extra
			base = base + 1<<extra
		}
	}
	ranges(literals[257:285], 3, 4)
	ranges(distances[:30], 1, 2)
	return literals, distances
}()

// build fills table for the canonical code with the given lengths. Like zlib,
// it allows unused codes only if there is no code longer than one bit.
func build(table []entry, width uint, lengths []byte, symbols []entry) bool {
	var count, next [longestCode + 1]uint
	for _, length := range lengths {
		count[length]++
	}
	var code, longest uint
	for length := uint(1); length <= longestCode; length++ {
		next[length] = code << 1
		code = next[length] + count[length]
		if count[length] > 0 {
			longest = length
		}
	}
	if code > 1<<longestCode || code < 1<<longestCode && longest > 1 {
		return false
	}
	// Going by length, each code takes one entry, and the table doubles as codes grow.
	var sorted [len(literalSymbols)]uint16
	var at [longestCode + 1]uint
	for length := 1; length < longestCode; length++ {
		at[length+1] = at[length] + count[length]
	}
	for symbol, length := range lengths {
		if length > 0 {
			sorted[at[length&15]] = uint16(symbol)
			at[length&15]++
		}
	}
	first := table[:1<<width]
	free := uint(1) << width
	rest := sorted[:]
	first[0] = 0
	for length := uint(1); length <= max(width, longest); length++ {
		if length <= width {
			copy(first[1<<(length-1):1<<length], first)
		}
		for i, symbol := range rest[:count[length]] {
			code := uint(bits.Reverse16(uint16(next[length]+uint(i)))) >> (16 - length)
			e := symbols[symbol] + entry(length<<8|length)
			if length <= width {
				first[code] = e
				continue
			}
			link := &first[code&(1<<width-1)]
			if *link == 0 {
				*link = isLong | entry(free<<16|(longest-width))
				free = free + 1<<(longest-width)
			}
			second := table[link.value():][:1<<link.bits()]
			for code >>= width; code < uint(len(second)); code += 1 << (length - width) {
				second[code] = e
			}
		}
		rest = rest[count[length]:]
	}
	return true
}
