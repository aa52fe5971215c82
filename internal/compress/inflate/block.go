package inflate

import (
	"bytes"
	"slices"
)

// startBlock reads a block's header, and reports whether it is valid.
func (r *Reader) startBlock() bool {
	const stored, fixed, dynamic = 0, 1, 2
	r.last = r.take(1) == 1
	switch r.take(2) {
	case stored:
		r.bit += -r.bit & 7
		r.stored = r.take(16)
		return r.stored^r.take(16) == 0xffff
	case fixed:
		r.coded = true
		r.fixed = r.fixed || r.setCodes(fixedLengths, len(literalSymbols))
		return r.fixed
	case dynamic:
		r.coded = true
		r.fixed = false
		return r.readCodes()
	}
	return false
}

var fixedLengths = slices.Concat(
	bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112), bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8),
	bytes.Repeat([]byte{5}, len(distanceSymbols)))

// setCodes takes the lengths of the codes for literals, and after them those for distances.
func (r *Reader) setCodes(lengths []byte, literals int) bool {
	return build(r.literals[:], literalBits, lengths[:literals], literalSymbols[:]) &&
		build(r.distances[:], distanceBits, lengths[literals:], distanceSymbols[:])
}

// lengthOrder is the order in which a header lists the code length alphabet (RFC 1951, 3.2.7).
var lengthOrder = [...]byte{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

func (r *Reader) readCodes() bool {
	const maxLiterals, maxDistances, lengthBits = 286, 30, 7
	literals := 257 + r.take(5)
	distances := 1 + r.take(5)
	codeLengths := 4 + r.take(4)
	var code [len(lengthOrder)]byte
	for _, symbol := range lengthOrder[:codeLengths] {
		code[symbol] = byte(r.take(3))
	}
	var table [1 << lengthBits]entry
	if literals > maxLiterals || distances > maxDistances || !build(table[:], lengthBits, code[:], literalSymbols[:]) {
		return false
	}
	var buffer [maxLiterals + maxDistances]byte
	lengths := buffer[:literals+distances]
	for i := 0; i < len(lengths); {
		e := table[r.peek()%(1<<lengthBits)]
		r.bit += int(e.bits())
		length, count := byte(e.value()), 1
		switch {
		case e == 0, length == 16 && i == 0:
			return false
		case length == 16:
			length, count = lengths[i-1], 3+r.take(2)
		case length == 17:
			length, count = 0, 3+r.take(3)
		case length == 18:
			length, count = 0, 11+r.take(7)
		}
		if count > len(lengths)-i {
			return false
		}
		for end := i + count; i < end; i++ {
			lengths[i] = length
		}
	}
	return lengths[endSymbol] > 0 && r.setCodes(lengths, literals)
}
