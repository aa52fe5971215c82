package simd

import (
	"encoding/binary"
)

// Swap16 reverses every 2 bytes. dst and src are the same slice or disjoint.
func Swap16(dst, src []byte) { swap16(run(vector.swap2, dst, 2, src, 2)) }

// Swap32 is Swap16 for every 4 bytes.
func Swap32(dst, src []byte) { swap32(run(vector.swap4, dst, 4, src, 4)) }

// Swap64 is Swap16 for every 8 bytes.
func Swap64(dst, src []byte) { swap64(run(vector.swap8, dst, 8, src, 8)) }

func swap16(dst, src []byte) {
	for i := 0; i+2 <= len(src); i += 2 {
		binary.BigEndian.PutUint16(dst[i:i+2], binary.LittleEndian.Uint16(src[i:i+2]))
	}
}

func swap32(dst, src []byte) {
	for i := 0; i+4 <= len(src); i += 4 {
		binary.BigEndian.PutUint32(dst[i:i+4], binary.LittleEndian.Uint32(src[i:i+4]))
	}
}

func swap64(dst, src []byte) {
	for i := 0; i+8 <= len(src); i += 8 {
		binary.BigEndian.PutUint64(dst[i:i+8], binary.LittleEndian.Uint64(src[i:i+8]))
	}
}
