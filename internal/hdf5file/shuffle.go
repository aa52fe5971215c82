package hdf5file

import (
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/kernel"
)

// unshuffle undoes the shuffle filter, which stores the first byte of every
// element, then the second, and so on. Bytes after the last whole element stay as they are.
func unshuffle(dst, src []byte, elementSize int64) error {
	if elementSize == 0 {
		return fault.Damaged("the shuffle filter has no element size")
	}
	if elementSize > int64(len(src)) {
		copy(dst, src)
		return nil
	}
	size := int(elementSize)
	count := len(src) / size
	done := 0
	switch size {
	case 2:
		done = interleave2(dst, src[:count], src[count:])
	case 4:
		done = interleave4(dst, src[:count], src[count:], src[2*count:], src[3*count:])
	case 8:
		done = interleave8(dst, src, count)
	}
	if done < count {
		kernel.Copy(dst[done*size:], src[done:], []kernel.Axis{{Len: count - done, Dst: size, Src: 1}, {Len: size, Dst: 1, Src: count}}, 1)
	}
	copy(dst[count*size:], src[count*size:])
	return nil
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

func word(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

func putWord(b []byte, at int, v uint64) { binary.LittleEndian.PutUint64(b[at:at+8], v) }

func interleave2(dst, first, second []byte) (i int) {
	for ; i+8 <= len(first); i += 8 {
		a, b := exchange(word(first, i), word(second, i), evenBytes, 8)
		a, b = exchange(a, b, evenPairs, 16)
		a, b = exchange(a, b, evenHalves, 32)
		out := (*[16]byte)(dst[2*i:])[:]
		putWord(out, 0, a)
		putWord(out, 8, b)
	}
	return i
}

func interleave4(dst, first, second, third, fourth []byte) (i int) {
	for ; i+8 <= len(first); i += 8 {
		a, b := exchange(word(first, i), word(second, i), evenBytes, 8)
		c, d := exchange(word(third, i), word(fourth, i), evenBytes, 8)
		a, c = exchange(a, c, evenPairs, 16)
		b, d = exchange(b, d, evenPairs, 16)
		a, b = exchange(a, b, evenHalves, 32)
		c, d = exchange(c, d, evenHalves, 32)
		out := (*[32]byte)(dst[4*i:])[:]
		putWord(out, 0, a)
		putWord(out, 8, c)
		putWord(out, 16, b)
		putWord(out, 24, d)
	}
	return i
}

func interleave8(dst, src []byte, count int) (i int) {
	for ; i+8 <= count; i += 8 {
		out := (*[64]byte)(dst[8*i:])[:]
		for half := range 2 {
			at := 4*half*count + i
			a, b := exchange(word(src, at), word(src, at+count), evenBytes, 8)
			c, d := exchange(word(src, at+2*count), word(src, at+3*count), evenBytes, 8)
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
