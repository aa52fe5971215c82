// Package checksum combines the CRC-32s of separate pieces, and computes Adler-32 and Fletcher-32.
package checksum

import "hash/crc32"

// Shift returns a piece's share of the CRC-32 of data in which n bytes follow
// it. CRC is linear, so the XOR of all the shares, in any order, is the CRC of
// the whole.
func Shift(crc uint32, n int64) uint32 {
	for bit := 0; n != 0; bit, n = bit+1, n>>1 {
		if n&1 != 0 {
			crc = multiply(crc, byteShifts[bit])
		}
	}
	return crc
}

// byteShifts[i] is x to the power 8·2^i, modulo the CRC's polynomial.
var byteShifts = func() (powers [63]uint32) {
	power := uint32(1) << (31 - 8) // the top bit stands for x^0
	for i := range powers {
		powers[i] = power
		power = multiply(power, power)
	}
	return powers
}()

func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ crc32.IEEE&-(b&1)
	}
	return product
}
