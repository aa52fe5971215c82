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
	// input has 64 bits after each refill, of which count are behind next. A
	// match takes at most 48 and three literals 33, which leaves enough to look
	// up the following code early.
	next, made := r.bit/8, r.made
	input, count := r.word(next)>>(r.bit%8), uint(56-r.bit%8)
	next += 7
	lastNext := r.end - roundInput
	e := r.literals[input&literalMask]
	sound := true
	for {
		input, count, next = input|r.word(next)<<(count&63), count|56, next+int(63-count)>>3
		if e&isLiteral != 0 {
			r.out[made], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e.bits()
			if e = r.literals[input&literalMask]; e&isLiteral != 0 {
				r.out[made], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e.bits()
				if e = r.literals[input&literalMask]; e&isLiteral != 0 {
					r.out[made], made, input, count = byte(e.value()), made+1, input>>e.bits(), count-e.bits()
					e = r.literals[input&literalMask]
				}
			}
		} else if e&isMatch != 0 {
			length := e.number(input)
			input, count = input>>e.bits(), count-e.bits()
			if e = r.distances[input&distanceMask]; e&isLong != 0 {
				e = r.distances[e.second(input>>distanceBits)]
			}
			distance := e.number(input)
			input, count = input>>e.bits(), count-e.bits()
			if e&isMatch == 0 || distance > made {
				sound = false
				break
			}
			e = r.literals[input&literalMask]
			from, to := made-distance, made
			if made += length; distance >= 8 {
				r.copyWord(to, from)
				r.copyWord(to+8, from+8)
				for to += 16; to < made; to += 8 {
					r.copyWord(to, to-distance)
				}
			} else {
				r.repeat(to, distance, made)
			}
		} else if e&isLong != 0 {
			e = r.literals[e.second(input>>literalBits)]
			continue
		} else {
			count -= e.bits()
			r.coded, sound = false, e&isEnd != 0
			break
		}
		if made >= goal || next > lastNext {
			break
		}
	}
	r.bit, r.made = 8*next-int(count), made
	return sound
}

func (r *Reader) word(at int) uint64 { return binary.LittleEndian.Uint64(r.in[at : at+8]) }

func (r *Reader) copyWord(to, from int) {
	*(*[8]byte)(r.out[to : to+8]) = [8]byte(r.out[from : from+8])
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
