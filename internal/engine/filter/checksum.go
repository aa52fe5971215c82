package filter

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/tensorio/tensorio/internal/compress/checksum"
	"github.com/tensorio/tensorio/internal/core/fault"
)

const checksumSize = 4

func checkCRC32(_, src []byte) ([]byte, error) {
	return check("CRC-32", src, 0, func(data []byte, _ uint32) uint32 { return crc32.ChecksumIEEE(data) })
}

func checkAdler32(_, src []byte) ([]byte, error) {
	return check("Adler-32", src, 0, func(data []byte, _ uint32) uint32 { return checksum.Adler(1, data) })
}

func checkCRC32C(_, src []byte) ([]byte, error) {
	return check("CRC-32C", src, len(src)-checksumSize, func(data []byte, _ uint32) uint32 {
		return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	})
}

func checkFletcher32(_, src []byte) ([]byte, error) {
	return check("Fletcher-32", src, len(src)-checksumSize, func(data []byte, stored uint32) uint32 {
		sum := checksum.Fletcher(data)
		if stored == bits.RotateLeft32(bits.ReverseBytes32(sum), 16) { // before 1.6.3, HDF5 summed in the machine's byte order
			return stored
		}
		return sum
	})
}

// check verifies the checksum at an offset in src, which is its start or its end. It returns the other bytes.
func check(name string, src []byte, at int, compute func(data []byte, stored uint32) uint32) ([]byte, error) {
	if len(src) < checksumSize {
		return nil, fault.Damaged("a chunk has no room for its %s checksum", name)
	}
	data, stored := src[:at], binary.LittleEndian.Uint32(src[at:])
	if at == 0 {
		data = src[checksumSize:]
	}
	if sum := compute(data, stored); sum != stored {
		return nil, fault.Damaged("a chunk has the %s checksum %08x, but %08x is stored", name, sum, stored)
	}
	return data, nil
}
