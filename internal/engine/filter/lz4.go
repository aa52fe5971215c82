package filter

import (
	"encoding/binary"
	"math"

	"github.com/pierrec/lz4/v4"

	"github.com/tensorio/tensorio/internal/core/fault"
)

func decodeLZ4Block(dst, src []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(src, dst)
	return dst[:n], err
}

// decodeSizedLZ4 reads the framing of numcodecs: a size, and one block.
func decodeSizedLZ4(dst, src []byte) ([]byte, error) {
	if len(src) < 4 {
		return nil, cutShort("LZ4")
	}
	dst, err := fit(dst, uint64(binary.LittleEndian.Uint32(src)))
	if err != nil || len(dst) == 0 {
		return dst, err
	}
	return dst, fill(dst, src[4:], "LZ4", decodeLZ4Block)
}

// BlockedLZ4 decodes the framing of HDF5's LZ4 filter.
func BlockedLZ4(dst, src []byte) ([]byte, error) {
	dst, blockSize, src, err := startBlocks(dst, src, "LZ4")
	if err != nil {
		return nil, err
	}
	if blockSize == 0 {
		return nil, fault.Damaged("the LZ4 data of a chunk has blocks of 0 bytes")
	}
	for rest := dst; len(rest) > 0; {
		block := rest[:min(blockSize, len(rest))]
		rest = rest[len(block):]
		var stored []byte
		if stored, src, err = cutBlock(src, binary.BigEndian, "LZ4"); err != nil {
			return nil, err
		}
		if err := fillOrCopy(block, stored, "LZ4", decodeLZ4Block); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// startBlocks reads the header that HDF5's LZ4 and bitshuffle filters share.
func startBlocks(dst, src []byte, name string) (out []byte, blockSize int, rest []byte, err error) {
	const headerSize = 12
	if len(src) < headerSize {
		return nil, 0, nil, cutShort(name)
	}
	out, err = fit(dst, binary.BigEndian.Uint64(src))
	return out, int(min(binary.BigEndian.Uint32(src[8:]), math.MaxInt32)), src[headerSize:], err
}
