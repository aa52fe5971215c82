package hdf5file

import (
	"encoding/binary"
	"math/bits"
)

const checksumSize = 4

// lookup3 is Bob Jenkins' hash of that name, the checksum of the newer structures.
func lookup3(data []byte) uint32 {
	seed := 0xdeadbeef + uint32(len(data))
	v := [3]uint32{seed, seed, seed}
	for len(data) > 0 {
		var block [12]byte
		data = data[copy(block[:], data):]
		for i := range v {
			v[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		if len(data) == 0 {
			for i, turn := range [...]int{14, 11, 25, 16, 4, 14, 24} {
				to, from := (i+2)%3, (i+1)%3
				v[to] = (v[to] ^ v[from]) - bits.RotateLeft32(v[from], turn)
			}
			break
		}
		for i, turn := range [...]int{4, 6, 8, 16, 19, 4} {
			to, next, from := i%3, (i+1)%3, (i+2)%3
			v[to] = (v[to] - v[from]) ^ bits.RotateLeft32(v[from], turn)
			v[from] += v[next]
		}
	}
	return v[2]
}

// fletcher32 is the checksum of a chunk. It sums big-endian words of 16 bits.
func fletcher32(data []byte) uint32 {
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
