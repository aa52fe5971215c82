package inflate

import "encoding/binary"

// decode works through a block of Huffman codes until it ends, out has goal
// bytes, or the input runs low, and reports whether the codes were sound. Near
// the input's end it does one round only, which the caller can take back.
func (r *Reader) decode(goal int) bool {
	const (
		literalMask  = 1<<literalBits - 1
		distanceMask = 1<<distanceBits - 1
		roundInput   = 32 // more than a round reads
	)
	// input has 64 bits after each refill, of which the low six bits of count
	// say how many are behind next. A match takes at most 48 and four literals
	// 44, which leaves enough to look up the following code early.
	next, made := r.bit/8, r.made
	input, count := r.word(next)>>(r.bit%8), entry(56-r.bit%8)
	next += 7
	r.goal, r.lastNext = goal, r.end-roundInput
	e := r.literals[input&literalMask]
	for {
		input, count, next = input|r.word(next)<<count.bits(), count|56, next+int(^count>>3&7)
		if e&isLiteral != 0 {
			r.out[made&outMask], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e
			if e = r.literals[input&literalMask]; e&isLiteral != 0 {
				r.out[made&outMask], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e
				if e = r.literals[input&literalMask]; e&isLiteral != 0 {
					r.out[made&outMask], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e
					if e = r.literals[input&literalMask]; e&isLiteral != 0 {
						r.out[made&outMask], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e
						e = r.literals[input&literalMask]
					}
				}
			}
		} else if e&isMatch != 0 {
			to := made
			made += e.number(input)
			input, count = input>>e.bits(), count-e
			if e = r.distances[input&distanceMask]; e&isLong != 0 {
				e = r.distances[e.second(input>>distanceBits)]
			}
			from := to - e.number(input)
			input, count = input>>e.bits(), count-e
			if e&isMatch == 0 || from < 0 {
				r.bit, r.made = 8*next-int(count.bits()), to
				return false
			}
			e = r.literals[input&literalMask]
			if to-from < 8 {
				r.repeat(to, to-from, made)
			} else {
				for r.copyWord(to, from); to+8 < made; r.copyWord(to, from) {
					to, from = to+8, from+8
				}
			}
		} else if e&isLong != 0 {
			e = r.literals[e.second(input>>literalBits)]
			continue
		} else {
			r.bit, r.made, r.coded = 8*next-int((count-e).bits()), made, false
			return e&isEnd != 0
		}
		if made >= r.goal || next > r.lastNext {
			r.bit, r.made = 8*next-int(count.bits()), made
			return true
		}
	}
}

// The masks change no index, but spare the checks of their bounds.

func (r *Reader) word(at int) uint64 {
	at &= inMask
	return binary.LittleEndian.Uint64(r.in[at : at+8])
}

func (r *Reader) copyWord(to, from int) {
	to, from = to&outMask, from&outMask
	binary.LittleEndian.PutUint64(r.out[to:to+8], binary.LittleEndian.Uint64(r.out[from:from+8]))
}

// For each distance under 8: the factor that repeats so many bytes through a
// word, and the bytes of the whole repeats in it.
var (
	periods      = [8]uint64{0, 0x0101010101010101, 0x0001000100010001, 1 | 1<<24 | 1<<48, 1 | 1<<32, 1 | 1<<40, 1 | 1<<48, 1 | 1<<56}
	wholePeriods = [8]int{0, 8, 8, 6, 8, 5, 6, 7}
)

// repeat copies a match that is less than a word away.
func (r *Reader) repeat(to, distance, end int) {
	word := binary.LittleEndian.Uint64(r.out[to-distance:]) & (1<<(8*distance&63) - 1) * periods[distance&7]
	for step := wholePeriods[distance&7]; to < end; to += step {
		binary.LittleEndian.PutUint64(r.out[to:], word)
	}
}
