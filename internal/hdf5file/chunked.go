package hdf5file

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/tensor"
)

// chunked is a dataset that is stored in chunks. Its index is read at the first use.
type chunked struct {
	*Dataset
	layout dataLayout
	pipeline

	chunkShape []int
	chunkSize  int64   // in bytes, before any filter
	grid       []int64 // the number of chunks along each axis

	load   func() error // reads the index, once
	chunks []chunk      // sorted by number
	stored int64        // the bytes of all chunks
	place  []int64      // in the grid, of the chunk that is being added
}

// chunk is one that has been written.
type chunk struct {
	number        int64 // in the dataset's grid, row-major
	address, size int64
	skipped       uint32 // a bit for each filter that was not applied, in the order of encoding
}

// chunked returns the tensor of a chunked dataset, or of one that was never written.
func (d *Dataset) chunked(l dataLayout) (*tensor.Tensor, error) {
	c := &chunked{Dataset: d, layout: l, chunkShape: d.Shape}
	fill, err := d.fillValue()
	if err == nil && l.class == chunkedLayout {
		err = c.useChunks()
	}
	if err != nil {
		return nil, err
	}
	if len(fill) > 0 && int64(len(fill)) != d.Type.size {
		return nil, damaged("the fill value has %d bytes, but an element %d", len(fill), d.Type.size)
	}
	c.chunkSize = d.Type.bytesOf(c.chunkShape)
	for k, n := range d.Shape {
		c.grid = append(c.grid, ceilDiv(int64(n), int64(c.chunkShape[k])))
	}
	c.load = sync.OnceValue(c.readIndex)
	if err := c.checkFilters(); err != nil {
		return nil, err
	}
	return d.file.src.TensorOfChunks(codec.Grid{
		DType: d.Type.DType, Shape: d.Type.withAxes(d.Shape), ChunkShape: d.Type.withAxes(c.chunkShape),
		BigEndian: d.Type.bigEndian, Fill: fill, Name: d.path,
		Find: c.find, StoredBytes: c.storedBytes,
	})
}

func (c *chunked) useChunks() (err error) {
	stated, rank := c.layout.chunkShape, len(c.Shape)
	if len(stated) != rank+1 || stated[rank] != c.Type.size || slices.Contains(stated, 0) {
		return damaged("a dataset of the shape %v and %d-byte elements cannot have the chunks %v", c.Shape, c.Type.size, stated)
	}
	if c.chunkShape, err = toInts(stated[:rank]...); err != nil {
		return err
	}
	c.pipeline, err = c.object.pipeline()
	return err
}

func (c *chunked) storedBytes() (int64, error) {
	err := c.load()
	return c.stored, err
}

func (c *chunked) find(_ context.Context, number int64) (codec.Chunk, error) {
	const maxCompression = 1032 // deflate's, which is more than LZF's
	if err := c.load(); err != nil {
		return codec.Chunk{}, err
	}
	i, found := slices.BinarySearchFunc(c.chunks, number, func(c chunk, n int64) int { return cmp.Compare(c.number, n) })
	switch {
	case i == len(c.chunks):
		return codec.Chunk{Absent: math.MaxInt64}, nil
	case !found:
		return codec.Chunk{Absent: c.chunks[i].number - number}, nil
	case !c.unbounded && c.chunkSize/maxCompression > c.chunks[i].size:
		return codec.Chunk{}, damaged("a chunk of %d bytes cannot be stored in %d", c.chunkSize, c.chunks[i].size)
	}
	stored := c.chunks[i]
	return codec.Chunk{Offset: c.file.base + stored.address, Size: stored.size, Filters: c.filtersOf(stored)}, nil
}

// filtersOf leaves out the filters that a chunk skipped.
func (c *chunked) filtersOf(stored chunk) (applied []codec.Filter) {
	if stored.skipped == 0 {
		return c.filters
	}
	for i, filter := range c.filters {
		if stored.skipped>>(len(c.filters)-1-i)&1 == 0 {
			applied = append(applied, filter)
		}
	}
	return applied
}
