package filter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/simd"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

const bloscHeaderSize = 16

// The flags of a Blosc chunk.
const (
	bloscShuffled    = 1
	bloscStored      = 2
	bloscBitShuffled = 4
	bloscUnsplit     = 16
)

// bloscChunk is a chunk of Blosc 1, which is cut into blocks that are shuffled and compressed alone.
type bloscChunk struct {
	flags       byte
	elementSize int
	blockSize   int
	name        string // of the compressor, for errors
	decompress  Func
	scratch     []byte     // for one block
	streams     [16][]byte // as many as a block can have
}

func decodeBlosc(sc *scope.Scope, dst, src []byte) ([]byte, error) {
	const newestVersion, newestOfBlosc2 = 2, 6
	switch {
	case len(src) < bloscHeaderSize:
		return nil, cutShort("Blosc")
	case bytes.HasPrefix(src[2:], []byte("b2frame")), src[0] > newestVersion && src[0] <= newestOfBlosc2:
		return nil, fault.Unsupported("the codec Blosc2 is not supported")
	case src[0] == 0 || src[0] > newestVersion:
		return nil, fault.Damaged("a chunk does not start as Blosc data does")
	}
	total := binary.LittleEndian.Uint32(src[12:])
	if total < bloscHeaderSize || uint64(total) > uint64(len(src)) {
		return nil, cutShort("Blosc")
	}
	src = src[:total]
	dst, err := fit(dst, uint64(binary.LittleEndian.Uint32(src[4:])))
	if err != nil || len(dst) == 0 {
		return dst, err
	}
	c := bloscChunk{flags: src[2], elementSize: int(src[3]), blockSize: int(int32(binary.LittleEndian.Uint32(src[8:])))}
	if c.flags&bloscStored != 0 {
		if len(src)-bloscHeaderSize != len(dst) {
			return nil, cutShort("Blosc")
		}
		return src[bloscHeaderSize:], nil
	}
	if err := c.chooseCompressor(); err != nil {
		return nil, err
	}
	return dst, c.decodeBlocks(sc, dst, src)
}

func (c *bloscChunk) chooseCompressor() error {
	switch code := c.flags >> 5; code {
	case 0:
		c.name, c.decompress = "BloscLZ", decodeBloscLZ
	case 1:
		c.name, c.decompress = "LZ4", decodeLZ4Block
	case 2:
		c.name, c.decompress = "Snappy", decodeSnappy
	case 3:
		c.name, c.decompress = "zlib", storage.Inflate{}.Decode
	case 4:
		c.name, c.decompress = "zstd", decodeZstd
	default:
		return fault.Unsupported("Blosc's compressor %d is not supported", code)
	}
	return nil
}

func (c *bloscChunk) decodeBlocks(sc *scope.Scope, dst, src []byte) error {
	if c.blockSize <= 0 || c.elementSize == 0 {
		return fault.Damaged("the Blosc data of a chunk has blocks of %d bytes, and elements of %d", c.blockSize, c.elementSize)
	}
	largest := min(c.blockSize, len(dst))
	if err := sc.CheckAlloc(int64(len(src)) + int64(largest)); err != nil {
		return err
	}
	scratch := mem.TakeBuffer(largest)
	defer scratch.Release()
	c.scratch = scratch.Bytes
	for starts := src[bloscHeaderSize:]; len(dst) > 0; starts = starts[4:] {
		if len(starts) < 4 || uint64(binary.LittleEndian.Uint32(starts)) > uint64(len(src)) {
			return cutShort("Blosc")
		}
		block := dst[:min(c.blockSize, len(dst))]
		dst = dst[len(block):]
		if err := cmp.Or(sc.Canceled(), c.decodeBlock(block, src[binary.LittleEndian.Uint32(starts):])); err != nil {
			return err
		}
	}
	return nil
}

func (c *bloscChunk) decodeBlock(block, src []byte) error {
	if c.flags&bloscShuffled != 0 && c.elementSize > 1 {
		return c.decodeShuffled(block, src)
	}
	streams, err := c.decodeStreams(block, src)
	if err != nil {
		return err
	}
	join(block, streams)
	// Blosc shuffles no bits in a block whose elements do not come in eights.
	if count := len(block) / c.elementSize; c.flags&bloscBitShuffled != 0 && count%8 == 0 {
		unshuffleBits(block[:count*c.elementSize], c.scratch, c.elementSize)
	}
	return nil
}

func (c *bloscChunk) decodeShuffled(block, src []byte) error {
	planes := c.scratch[:len(block)]
	streams, err := c.decodeStreams(planes, src)
	if err != nil {
		return err
	}
	if simd.InterleavesFast(len(streams)) {
		simd.InterleavePlanes(block, streams)
		return nil
	}
	join(planes, streams)
	_, err = storage.Shuffle(c.elementSize).Decode(block, planes)
	return err
}

// decodeStreams decompresses a block, which may be split into a stream for each byte of an element.
// Each goes to its part of room, but one that is stored as it is stays in src, as the noisy bytes of floats do.
func (c *bloscChunk) decodeStreams(room, src []byte) (streams [][]byte, err error) {
	const minStreamSize = 128
	count := 1
	if c.flags&bloscUnsplit == 0 && c.elementSize <= len(c.streams) && len(room) == c.blockSize && len(room)/c.elementSize >= minStreamSize {
		count = c.elementSize
	}
	if len(room)%count != 0 {
		return nil, fault.Damaged("a Blosc block of %d bytes cannot have %d streams", len(room), count)
	}
	streams = c.streams[:0]
	for part := range slices.Chunk(room, len(room)/count) {
		var stored []byte
		if stored, src, err = cutBlock(src, binary.LittleEndian, "Blosc"); err != nil {
			return nil, err
		}
		if len(stored) == len(part) {
			part = stored
		} else if err := fill(part, stored, c.name, c.decompress); err != nil {
			return nil, err
		}
		streams = append(streams, part)
	}
	return streams, nil
}

// join copies streams to their parts of block. That costs nothing for those that are there already.
func join(block []byte, streams [][]byte) {
	for _, stream := range streams {
		block = block[copy(block, stream):]
	}
}

func decodeSnappy(dst, src []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(src); err != nil || size > len(dst) { // Decode would allocate that
		return nil, s2.ErrCorrupt
	}
	return s2.Decode(dst, src)
}
