package inflate

import "encoding/binary"

// roundInput is more than one round of decoding reads.
const roundInput = 32

// decode is decodePortably, or its twin for this processor.
var decode = (*Reader).decodePortably

// decodePortably works through a block of Huffman codes until it ends, out has goal
// bytes, or the input runs low, and reports whether the codes were valid. Near
// the input's end it does one round only, which the caller can undo.
func (r *Reader) decodePortably(goal int) bool {
	const (
		literalMask  = 1<<literalBits - 1
		distanceMask = 1<<distanceBits - 1
	)
	// input holds 64 bits after each refill. The low six bits of count say how
	// many come from bytes before next. A match takes at most 48 and four
	// literals 44, which leaves enough to look up the following code early.
	next := r.bit / 8
	written := r.written
	input := r.word(next) >> (r.bit % 8)
	count := entry(56 - r.bit%8)
	next += 7
	r.goal = goal
	r.lastNext = r.end - roundInput
	e := r.literals[input&literalMask]
	for {
		input |= r.word(next) << count.bits()
		next += int(^count >> 3 & 7)
		count |= 56
		if e&isLiteral != 0 {
			r.out[written&outMask] = byte(e.value())
			written++
			input >>= e.bits()
			count -= e
			e = r.literals[input&literalMask]
			if e&isLiteral != 0 {
				r.out[written&outMask] = byte(e.value())
				written++
				input >>= e.bits()
				count -= e
				e = r.literals[input&literalMask]
				if e&isLiteral != 0 {
					r.out[written&outMask] = byte(e.value())
					written++
					input >>= e.bits()
					count -= e
					e = r.literals[input&literalMask]
					if e&isLiteral != 0 {
						r.out[written&outMask] = byte(e.value())
						written++
						input >>= e.bits()
						count -= e
						e = r.literals[input&literalMask]
					}
				}
			}
		} else if e&isMatch != 0 {
			to := written
			written += e.number(input)
			input >>= e.bits()
			count -= e
			e = r.distances[input&distanceMask]
			if e&isLong != 0 {
				e = r.distances[e.second(input>>distanceBits)]
			}
			from := to - e.number(input)
			input >>= e.bits()
			count -= e
			if e&isMatch == 0 || from < 0 {
				r.bit = 8*next - int(count.bits())
				r.written = to
				return false
			}
			e = r.literals[input&literalMask]
			if to-from < 8 {
				r.repeat(to, to-from, written)
			} else {
				r.copyWord(to, from)
				for to+8 < written {
					to, from = to+8, from+8
					r.copyWord(to, from)
				}
			}
		} else if e&isLong != 0 {
			e = r.literals[e.second(input>>literalBits)]
			continue
		} else {
			r.bit = 8*next - int((count - e).bits())
			r.written = written
			r.coded = false
			return e&isEnd != 0
		}
		if written >= r.goal || next > r.lastNext {
			r.bit = 8*next - int(count.bits())
			r.written = written
			return true
		}
	}
}

// The masks never change an index; they let the compiler drop bounds checks.

func (r *Reader) word(at int) uint64 {
	at &= inMask
	return binary.LittleEndian.Uint64(r.in[at : at+8])
}

func (r *Reader) copyWord(to, from int) {
	to, from = to&outMask, from&outMask
	binary.LittleEndian.PutUint64(r.out[to:to+8], binary.LittleEndian.Uint64(r.out[from:from+8]))
}

// For each distance under 8: the multiplier that repeats that many bytes across
// a word, and the length of the complete repeats in that word.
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
