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
