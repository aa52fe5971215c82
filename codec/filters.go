package codec

import (
	"cmp"
	"context"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/filter"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/tensor"
)

// Filter undoes one step of a chunk's encoding, with no I/O. It has one method:
//
//	Decode(dst, src []byte) ([]byte, error)
//
// That returns a part of dst, which has room for the chunk and 256 bytes more,
// or a part of src, which it may change. It is called concurrently. If dst is too
// short, it leaves src alone and returns io.ErrShortBuffer, and may be called again with more.
type Filter = storage.Filter

// ZlibFilter returns the filter for what compress/zlib writes. With no other filter than
// [ShuffleFilter], a chunk that is too large for Limits.Memory is inflated as it is read.
func ZlibFilter() Filter { return storage.Inflate{} }

// ShuffleFilter returns the filter for elements that are stored as planes: the
// first byte of every element, then the second, and so on.
func ShuffleFilter(elementSize int) Filter { return storage.Shuffle(elementSize) }

// NamedFilter returns a filter by its id in Python's numcodecs: blosc, zstd, gzip, zlib, bz2,
// lzma (as xz), lz4, crc32, adler32, crc32c, fletcher32 or packbits. Any other is [errors.ErrUnsupported].
func NamedFilter(name string) (Filter, error) { return filter.Named(name) }

// DeltaFilter returns the filter for integers or floats that are stored as the
// first one and then their differences, perhaps in another dtype.
func DeltaFilter(decoded, stored tensor.DType, decodedBigEndian, storedBigEndian bool) (Filter, error) {
	to, toErr := plainDType(decoded)
	from, fromErr := plainDType(stored)
	if err := cmp.Or(toErr, fromErr); err != nil {
		return nil, err
	}
	return filter.Delta(to, from, decodedBigEndian, storedBigEndian)
}

// ReadChunk reads and decodes a stored chunk whose decoded size is not known, such as one of strings.
// The filters get as much room as [Limits] allow. The caller should reserve what it keeps of the result.
func (s *Source) ReadChunk(ctx context.Context, c Chunk) ([]byte, error) {
	if c.File != "" {
		const usualSize = 1 << 20
		file, err := s.Peek(ctx, c.File, 0, min(usualSize, s.Limits().HeaderBytes, s.Limits().Memory/16))
		if err != nil {
			return nil, err
		}
		whole, _ := file.inner().File() // Peek has made it
		c = Chunk{Source: file, Size: whole.Size(), Filters: c.Filters}
	}
	f, err := cmp.Or(c.Source, s).inner().File()
	if err != nil {
		return nil, err
	}
	sc := s.inner().Scope().During(scope.New([]Option{Context(ctx)}))
	return f.ReadChunk(storage.Chunk{Offset: c.Offset, Stored: c.Size, Filters: c.Filters}, storage.Request{Scope: sc, CallContext: true})
}
