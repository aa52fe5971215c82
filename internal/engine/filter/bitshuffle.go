package filter

import (
	"cmp"
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// unshuffleBits turns planes of bits into elements of size bytes, in place.
// Their count must be a multiple of 8, and scratch must be as long as block.
func unshuffleBits(block, scratch []byte, size int) {
	count := len(block) / size
	for at := 0; at < len(block); at += count {
		simd.InterleaveBits(scratch[at:at+count], block[at:at+count])
	}
	simd.Interleave(block, scratch[:len(block)], size)
}

// bitshuffle is the HDF5 filter of that name.
type bitshuffle struct {
	elementSize int
	blockLength int  // in elements; 0 is the default
	decompress  Func // nil if the blocks are not compressed
}

// Bitshuffle returns HDF5's bitshuffle filter.
func Bitshuffle(parameters []uint32) (storage.Filter, error) {
	const uncompressed, withLZ4, withZstd = 0, 2, 3
	var p [5]uint32
	copy(p[:], parameters)
	f := bitshuffle{elementSize: int(int32(p[2])), blockLength: int(int32(p[3]))}
	if f.elementSize <= 0 || f.blockLength < 0 {
		return nil, badParameters("bitshuffle", parameters)
	}
	switch p[4] {
	case uncompressed:
	case withLZ4:
		f.decompress = decodeLZ4Block
	case withZstd:
		f.decompress = decodeZstd
	default:
		return nil, fault.Unsupported("bitshuffle's compressor %d is not supported", p[4])
	}
	return scoped(f.decode), nil
}

func (f bitshuffle) decode(sc *scope.Scope, dst, src []byte) (out []byte, err error) {
	const name, defaultBytes, minDefaultLength = "bitshuffle", 8192, 128
	length := f.blockLength
	if f.decompress == nil {
		out, err = fit(dst, uint64(len(src)))
	} else {
		out, length, src, err = startBlocks(dst, src, name)
		length /= f.elementSize
	}
	if err != nil {
		return nil, err
	}
	length = cmp.Or(length, max(defaultBytes/f.elementSize&^7, minDefaultLength))
	if length%8 != 0 {
		return nil, fault.Damaged("the bitshuffle data of a chunk has blocks of %d elements", length)
	}
	largest := min(length, len(out)/f.elementSize) * f.elementSize
	if err := sc.CheckAlloc(int64(len(src)) + int64(largest)); err != nil {
		return nil, err
	}
	scratch := mem.TakeBuffer(largest)
	defer scratch.Release()
	rest := out
	for len(rest)/f.elementSize >= 8 {
		block := rest[:min(length, len(rest)/f.elementSize&^7)*f.elementSize]
		rest = rest[len(block):]
		if src, err = f.nextBlock(block, src); err != nil {
			return nil, err
		}
		unshuffleBits(block, scratch.Bytes, f.elementSize)
	}
	if copy(rest, src) < len(rest) { // the last few elements are stored as they are
		return nil, cutShort(name)
	}
	return out, nil
}

// nextBlock fills block with its planes, and returns what follows them in src.
func (f bitshuffle) nextBlock(block, src []byte) ([]byte, error) {
	if f.decompress == nil {
		return src[copy(block, src):], nil
	}
	stored, rest, err := cutBlock(src, binary.BigEndian, "bitshuffle")
	if err != nil {
		return nil, err
	}
	return rest, fill(block, stored, "bitshuffle", f.decompress)
}

func badParameters(name string, parameters []uint32) error {
	const shown = 20
	return fault.Damaged("the %s filter cannot have the parameters %v", name, parameters[:min(len(parameters), shown)])
}
