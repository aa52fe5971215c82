package checksum

import "encoding/binary"

// Fletcher is HDF5's Fletcher-32. It sums big-endian words of 16 bits.
func Fletcher(data []byte) uint32 {
	const blockSize = 1 << 16 // whose sums cannot overflow
	var low, high uint64
	for len(data) > 0 {
		block := data[:min(len(data), blockSize)]
		data = data[len(block):]
		for ; len(block) >= 8; block = block[8:] {
			words := binary.BigEndian.Uint64(block)
			a, b, c, d := words>>48, words>>32&0xffff, words>>16&0xffff, words&0xffff
			high += 4*(low+a) + 3*b + 2*c + d
			low += a + b + c + d
		}
		for len(block) > 0 {
			var word [2]byte
			block = block[copy(word[:], block):]
			low += uint64(binary.BigEndian.Uint16(word[:]))
			high += low
		}
		low = fold(low)
		high = fold(high)
	}
	return uint32(high<<16 | low)
}

// fold adds the carries back in, so that only zeros sum to zero.
func fold(sum uint64) uint64 {
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return sum
}
