// Package filter has the codecs that a chunk of HDF5 or Zarr goes through. Each
// decodes bytes to bytes with no I/O, into a buffer that it is given. None
// allocates what a header claims: a chunk too large for the buffer is a [storage.RoomError].
package filter

import (
	"encoding/binary"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Func makes a filter of a function.
type Func func(dst, src []byte) ([]byte, error)

// Decode calls f.
func (f Func) Decode(dst, src []byte) ([]byte, error) { return f(dst, src) }

// scoped makes a filter of a function that is slow or needs memory of its own, and so heeds the read's scope.
type scoped func(sc *scope.Scope, dst, src []byte) ([]byte, error)

func (f scoped) Decode(dst, src []byte) ([]byte, error) { return f(scope.Default, dst, src) }

func (f scoped) DecodeIn(sc *scope.Scope, dst, src []byte) ([]byte, error) { return f(sc, dst, src) }

// Named returns a filter that needs no parameter, by its id in numcodecs.
// It is a switch, since a table would link every codec into every program.
func Named(name string) (storage.Filter, error) {
	switch name {
	case "blosc":
		return scoped(decodeBlosc), nil
	case "zstd":
		return Func(decodeZstd), nil
	case "lz4":
		return Func(decodeSizedLZ4), nil
	case "zlib":
		return storage.Inflate{}, nil
	case "gzip":
		return scoped(stream{compress.Gzip}.decode), nil
	case "bz2":
		return scoped(stream{compress.Bzip2}.decode), nil
	case "lzma":
		return scoped(stream{compress.XZ}.decode), nil
	case "crc32":
		return Func(checkCRC32), nil
	case "crc32c":
		return Func(checkCRC32C), nil
	case "adler32":
		return Func(checkAdler32), nil
	case "fletcher32":
		return Func(checkFletcher32), nil
	case "packbits":
		return Func(unpackBits), nil
	}
	return nil, fault.Unsupported("the codec %s is not supported", fault.Quote(name))
}

// fit returns the part of dst for the size that a header claims.
func fit(dst []byte, size uint64) ([]byte, error) {
	if size > uint64(len(dst)) {
		return nil, storage.RoomError{Need: size}
	}
	return dst[:size], nil
}

// fill has a block decoded, whose size must be that of dst.
func fill(dst, src []byte, name string, decode Func) error {
	out, err := decode(dst[:len(dst):len(dst)], src)
	if err != nil || len(out) != len(dst) {
		return fault.Damaged("a block of %s data does not decode to its %d bytes", name, len(dst))
	}
	return nil
}

func cutShort(name string) error { return fault.Damaged("the %s data of a chunk ends early", name) }

// fillOrCopy is fill for a format that stores a block as it is, if it did not shrink.
func fillOrCopy(dst, src []byte, name string, decode Func) error {
	if len(src) == len(dst) {
		copy(dst, src)
		return nil
	}
	return fill(dst, src, name, decode)
}

// cutBlock splits off a block that has its length before it, in four bytes.
func cutBlock(src []byte, order binary.ByteOrder, name string) (block, rest []byte, err error) {
	if len(src) < 4 || uint64(order.Uint32(src)) > uint64(len(src)-4) {
		return nil, nil, cutShort(name)
	}
	end := 4 + int(order.Uint32(src))
	return src[4:end], src[end:], nil
}
