package codec

import (
	"cmp"
	"context"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/tensor"
)

// Grid describes a tensor that is stored in chunks of one shape, which are
// numbered in row-major order. A chunk at an edge is stored at its full size.
type Grid struct {
	DType             tensor.DType
	Shape, ChunkShape []int
	Strides           []int64 // inside a decoded chunk, in bytes; nil means row-major
	BigEndian         bool
	// Fill stands for each element of an absent chunk, and nil for zeros. It may
	// also be all the elements of some last axes, if one chunk spans those.
	Fill []byte
	Name string // for errors; may be empty

	// Find says where a chunk is. Each read calls it for the chunks that it
	// touches, perhaps concurrently, so it should keep any index that it loads.
	Find func(ctx context.Context, number int64) (Chunk, error)
	// StoredBytes returns the size of all chunks, for Limits.ExpansionRatio. It is
	// called often. If it is nil, no read may exceed Limits.ExpandedBytes, except in a
	// folder: there such a read first adds up the sizes of enough of the chunks' files.
	StoredBytes func() (int64, error)
}

// Chunk is where one chunk of a [Grid] is stored.
type Chunk struct {
	Source       *Source // the sibling that holds it, or nil
	Offset, Size int64
	// File, in place of those, names a sibling that is all of the chunk. It is open only
	// while the chunk is read. If it does not exist, the chunk is absent.
	File    string
	Filters []Filter // in the order of decoding
	// Absent is not 0 if the chunk is not stored. It counts the chunks from this
	// one on that are known to be absent, which lets a read skip a vast gap.
	Absent int64
}

// TensorOfChunks returns, unread, the tensor that g describes. A read decodes
// only the chunks that it touches, side by side.
func (s *Source) TensorOfChunks(g Grid) (*tensor.Tensor, error) {
	t, err := plainDType(g.DType)
	if err != nil {
		return nil, err
	}
	if !s.IsFolder() { // a stream is buffered now, and not by concurrent reads
		if _, err := s.inner().File(); err != nil {
			return nil, err
		}
	}
	inFiles := s.IsFolder() && g.StoredBytes == nil
	if g.StoredBytes == nil {
		g.StoredBytes = func() (int64, error) { return 0, nil }
	}
	a, err := array.OfChunks(array.Grid{
		Shape: slices.Clone(g.Shape), Fill: slices.Clone(g.Fill), Stored: g.StoredBytes,
		Chunk: array.Layout{DType: t, Order: dtype.Order{Big: g.BigEndian}, Shape: slices.Clone(g.ChunkShape), Strides: slices.Clone(g.Strides)},
		File:  s.Name(), Name: g.Name, InFiles: inFiles,
		Far: !s.IsLocal() && (!s.IsFolder() || !s.inner().HasLocalSiblings()),
		Find: func(ctx context.Context, number int64) (array.Place, error) {
			c, err := g.Find(ctx, number)
			if err != nil || c.Absent > 0 {
				return array.Place{Absent: c.Absent}, err
			}
			if c.File != "" {
				whole, err := s.inner().ClosedSibling(c.File)
				return array.Place{Whole: whole, Chunk: storage.Chunk{Filters: c.Filters}}, err
			}
			f, err := cmp.Or(c.Source, s).inner().File()
			return array.Place{File: f, Chunk: storage.Chunk{Offset: c.Offset, Stored: c.Size, Filters: c.Filters}}, err
		},
	}, s.inner().Scope())
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return s.inner().TrackTensor(a), nil
}
