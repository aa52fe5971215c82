package simd

import "encoding/binary"

// An interleaver does the first n elements, a multiple of vectorStep, of planes that are stride bytes apart.
type interleaver func(dst, src *byte, stride, n int)

// interleavers are the vector loops, by element size.
var interleavers [9]interleaver

// Interleave makes elements of size bytes from src, which has the first byte
// of every one of them, then the second, and so on.
func Interleave(dst, src []byte, size int) {
	count, done := len(src)/size, 0
	switch n := vectorCount(dst, size, src, size); {
	case n > 0 && size < len(interleavers) && interleavers[size] != nil:
		interleavers[size](&dst[0], &src[0], count, n)
		done = n
	case size == 1:
		done = copy(dst, src)
	case size == 2:
		done = interleave2(dst, src[:count], src[count:])
	case size == 4:
		done = interleave4(dst, src[:count], src[count:], src[2*count:], src[3*count:])
	case size == 8:
		done = interleave8(dst, src, count)
	}
	CopyPlane(dst[done*size:], src[done:], Axis{Len: count - done, Dst: size, Src: 1}, Axis{Len: size, Dst: 1, Src: count}, 1)
}

// bitInterleaver, if not nil, makes 8n bytes of eight planes of bits.
var bitInterleaver interleaver

// InterleaveBits makes bytes from src, which has the lowest bit of every one of them, then
// the next, and so on. In a plane, the first byte has the lowest bit. len(src) is a multiple of 8.
func InterleaveBits(dst, src []byte) {
	count, done := len(src)/8, 0
	if n := vectorCount(dst, 8, src, 8); n > 0 && bitInterleaver != nil {
		bitInterleaver(&dst[0], &src[0], count, n)
		done = n
	}
	for i := done; i < count; i++ {
		var word uint64
		for plane := range 8 {
			word |= uint64(src[plane*count+i]) << (8 * plane)
		}
		putWordAt(dst, 8*i, transposeBits(word))
	}
}

// transposeBits takes a word as 8 rows of 8 bits.
func transposeBits(word uint64) uint64 {
	swap := func(mask uint64, bits uint) {
		differ := (word ^ word>>bits) & mask
		word ^= differ | differ<<bits
	}
	swap(0x00aa00aa00aa00aa, 7)
	swap(0x0000cccc0000cccc, 14)
	swap(0x00000000f0f0f0f0, 28)
	return word
}

// The loops below transpose eight elements at a time in words. Each returns how many elements it did.

// exchange swaps the odd units of a with the even units of b. The mask selects even units, of the given bits.
func exchange(a, b, mask uint64, bits uint) (uint64, uint64) {
	differ := (a>>bits ^ b) & mask
	return a ^ differ<<bits, b ^ differ
}

const (
	evenBytes  = 0x00ff00ff00ff00ff
	evenPairs  = 0x0000ffff0000ffff
	evenHalves = 0x00000000ffffffff
)

func wordAt(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

func putWordAt(b []byte, at int, v uint64) { binary.LittleEndian.PutUint64(b[at:at+8], v) }

func interleave2(dst, first, second []byte) (i int) {
	for ; i+8 <= len(first); i += 8 {
		a, b := exchange(wordAt(first, i), wordAt(second, i), evenBytes, 8)
		a, b = exchange(a, b, evenPairs, 16)
		a, b = exchange(a, b, evenHalves, 32)
		out := (*[16]byte)(dst[2*i:])[:]
		putWordAt(out, 0, a)
		putWordAt(out, 8, b)
	}
	return i
}

func interleave4(dst, first, second, third, fourth []byte) (i int) {
	for ; i+8 <= len(first); i += 8 {
		a, b := exchange(wordAt(first, i), wordAt(second, i), evenBytes, 8)
		c, d := exchange(wordAt(third, i), wordAt(fourth, i), evenBytes, 8)
		a, c = exchange(a, c, evenPairs, 16)
		b, d = exchange(b, d, evenPairs, 16)
		a, b = exchange(a, b, evenHalves, 32)
		c, d = exchange(c, d, evenHalves, 32)
		out := (*[32]byte)(dst[4*i:])[:]
		putWordAt(out, 0, a)
		putWordAt(out, 8, c)
		putWordAt(out, 16, b)
		putWordAt(out, 24, d)
	}
	return i
}

func interleave8(dst, src []byte, count int) (i int) {
	for ; i+8 <= count; i += 8 {
		out := (*[64]byte)(dst[8*i:])[:]
		for half := range 2 {
			at := 4*half*count + i
			a, b := exchange(wordAt(src, at), wordAt(src, at+count), evenBytes, 8)
			c, d := exchange(wordAt(src, at+2*count), wordAt(src, at+3*count), evenBytes, 8)
			a, c = exchange(a, c, evenPairs, 16)
			b, d = exchange(b, d, evenPairs, 16)
			for k, v := range [...]uint64{a, b, c, d} {
				binary.LittleEndian.PutUint32(out[8*k+4*half:], uint32(v))
				binary.LittleEndian.PutUint32(out[8*k+4*half+32:], uint32(v>>32))
			}
		}
	}
	return i
}
