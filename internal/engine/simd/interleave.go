package simd

import "encoding/binary"

// An interleaver does the first n elements, a multiple of vectorStep, of the planes that start at the pointers.
type interleaver func(dst *byte, planes *[8]*byte, n int)

// interleavers are the vector loops, by element size.
var interleavers [9]interleaver

// run returns how many elements it did, which is none if f is nil.
func (f interleaver) run(dst []byte, planes [][]byte) int {
	n := vectorCount(dst, len(planes), planes[0], 1)
	if f == nil || n == 0 {
		return 0
	}
	var starts [8]*byte
	for i, plane := range planes {
		starts[i] = &plane[:n][0]
	}
	f(&dst[0], &starts, n)
	return n
}

// split cuts src into n planes of one length, for n up to 8.
func split(src []byte, n int) (planes [8][]byte) {
	for i := range n {
		planes[i] = src[len(src)/n*i:][:len(src)/n]
	}
	return planes
}

// Interleave makes elements of size bytes from src, which has the first byte
// of every one of them, then the second, and so on.
func Interleave(dst, src []byte, size int) {
	switch count := len(src) / size; {
	case size == 1:
		copy(dst, src)
	case InterleavesFast(size):
		planes := split(src, size)
		InterleavePlanes(dst, planes[:size])
	default:
		CopyPlane(dst, src, Axis{Len: count, Dst: size, Src: 1}, Axis{Len: size, Dst: 1, Src: count}, 1)
	}
}

// InterleavesFast reports whether InterleavePlanes has a loop for so many planes. Others go byte by byte.
func InterleavesFast(planes int) bool { return planes == 2 || planes == 4 || planes == 8 }

// InterleavePlanes is Interleave for planes of one length that lie anywhere.
func InterleavePlanes(dst []byte, planes [][]byte) {
	size, done := len(planes), 0
	switch {
	case size < len(interleavers) && interleavers[size] != nil:
		done = interleavers[size].run(dst, planes)
	case size == 2:
		done = interleave2(dst, planes[0], planes[1])
	case size == 4:
		done = interleave4(dst, planes[0], planes[1], planes[2], planes[3])
	case size == 8:
		done = interleave8(dst, planes)
	}
	for k, plane := range planes {
		for i := done; i < len(plane); i++ {
			dst[i*size+k] = plane[i]
		}
	}
}

// bitInterleaver, if not nil, makes 8n bytes of eight planes of bits.
var bitInterleaver interleaver

// InterleaveBits makes bytes from src, which has the lowest bit of every one of them, then
// the next, and so on. In a plane, the first byte has the lowest bit. len(src) is a multiple of 8.
func InterleaveBits(dst, src []byte) {
	planes := split(src, 8)
	for i := bitInterleaver.run(dst, planes[:]); i < len(planes[0]); i++ {
		var word uint64
		for k := range planes {
			word |= uint64(planes[k][i]) << (8 * k)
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

func interleave8(dst []byte, planes [][]byte) (i int) {
	for ; i+8 <= len(planes[0]); i += 8 {
		out := (*[64]byte)(dst[8*i:])[:]
		for half := range 2 {
			four := planes[4*half:][:4]
			a, b := exchange(wordAt(four[0], i), wordAt(four[1], i), evenBytes, 8)
			c, d := exchange(wordAt(four[2], i), wordAt(four[3], i), evenBytes, 8)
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
