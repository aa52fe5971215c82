package checksum

import "encoding/binary"

const (
	adlerModulus = 65521
	adlerBlock   = 128 // bytes whose sums fit lanes of 16 bits
)

// adlerVector, where the processor has one, adds all but the last few bytes to the two sums, and returns those bytes.
var adlerVector func(a, b uint64, data []byte) (uint64, uint64, []byte)

// Adler extends an Adler-32, which starts at 1. It takes eight bytes at a time,
// where hash/adler32 takes one and would be a tenth of the time to inflate.
func Adler(sum uint32, data []byte) uint32 {
	const (
		lanes, pairs          = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
		each, evenAt, oddAt   = 0x0001000100010001, 0x0000000200040006, 0x0001000300050007
		blocksBetweenDivision = 1 << 12
	)
	a, b := uint64(sum&0xffff), uint64(sum>>16)
	if adlerVector != nil {
		a, b, data = adlerVector(a, b, data)
	}
	for blocks := 1; len(data) >= adlerBlock; blocks++ {
		var even, odd, evenRunning, oddRunning uint64
		block := (*[adlerBlock]byte)(data)
		data = data[adlerBlock:]
		for i := 0; i <= adlerBlock-8; i += 8 {
			word := binary.LittleEndian.Uint64(block[i:])
			even, odd = even+word&lanes, odd+word>>8&lanes
			evenRunning, oddRunning = evenRunning+even, oddRunning+odd
		}
		// b weighs each byte by the bytes from it to the block's end: 8 for each
		// word, minus its position in its own word.
		running := evenRunning&pairs + evenRunning>>16&pairs + oddRunning&pairs + oddRunning>>16&pairs
		b += adlerBlock*a + 8*(running>>32+running&0xffffffff) - even*evenAt>>48 - odd*oddAt>>48
		a += (even + odd) * each >> 48
		if blocks%blocksBetweenDivision == 0 {
			a, b = a%adlerModulus, b%adlerModulus
		}
	}
	for _, c := range data {
		a += uint64(c)
		b += a
	}
	return uint32(b%adlerModulus<<16 | a%adlerModulus)
}
