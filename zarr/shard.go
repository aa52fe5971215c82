package zarr

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

const (
	entrySize   = 16             // of a shard's index: an offset and a length
	absentEntry = math.MaxUint64 // as both
	crcSize     = 4
)

// sharding is how chunks are packed into a shard.
type sharding struct {
	shape     []int // of a shard, in elements
	inner     []int // of its chunks
	order     []int // the axes of the index, slowest first
	atStart   bool
	indexSize int64 // as it is stored
	byteOrder binary.ByteOrder
	filters   []codec.Filter // of the index
}

func (a *array) setSharding(config *nested.Dict, after []part) error {
	if len(after) > 0 {
		return unsupported("the codec %.100q is not read after %s; save the array with that codec inside the shards", after[0].name, shardingCodec)
	}
	stored, err := lengths(config, "chunk_shape", 1)
	if err != nil || len(stored) != len(a.shape) {
		return badField(config, "chunk_shape")
	}
	s := sharding{shape: a.chunkShape, inner: make([]int, len(stored)), order: a.order}
	for i, k := range a.order {
		if s.inner[k] = stored[i]; s.shape[k]%s.inner[k] != 0 {
			return damaged("chunks of shape %v do not divide a shard of shape %v", stored, s.shape)
		}
	}
	location, err := field(config, "index_location", "end")
	if s.atStart = location == "start"; err != nil || !s.atStart && location != "end" {
		return badField(config, "index_location")
	}
	if err := s.setIndexCodecs(config); err != nil {
		return err
	}
	a.shards, a.chunkShape = append(a.shards, s), s.inner
	codecs, err := partsOf(config, "codecs")
	if err != nil {
		return err
	}
	return a.setCodecs(codecs)
}

func (s *sharding) setIndexCodecs(config *nested.Dict) error {
	codecs, err := partsOf(config, "index_codecs")
	if err != nil || len(codecs) == 0 {
		return badField(config, "index_codecs")
	}
	index := array{element: element{dtype: tensor.Uint64}}
	if err := index.setSerializer(codecs[0]); err != nil {
		return err
	}
	if i := slices.IndexFunc(codecs[1:], func(c part) bool { return c.name != "crc32c" }); i >= 0 {
		return unsupported("the codec %.100q is not read in a shard's index", codecs[1+i].name)
	}
	s.byteOrder = binary.LittleEndian
	if index.bigEndian {
		s.byteOrder = binary.BigEndian
	}
	s.indexSize = entrySize*product(chunkCounts(s.shape, s.inner)) + crcSize*int64(len(codecs)-1)
	s.filters, err = filtersOf(codecs[1:])
	return err
}

// entryOf returns the place in the index of the chunk that has the given element of the array.
func (s *sharding) entryOf(element []int) (entry int64) {
	for _, k := range s.order {
		entry = entry*int64(s.shape[k]/s.inner[k]) + int64(element[k]%s.shape[k]/s.inner[k])
	}
	return entry
}

func (a *array) findInShard(ctx context.Context, index []int) (codec.Chunk, error) {
	element, outer := make([]int, len(index)), make([]int, len(index))
	for k, i := range index {
		element[k] = i * a.chunkShape[k]
		outer[k] = element[k] / a.shards[0].shape[k]
	}
	name := a.fileOf(outer)
	var c codec.Chunk // the range of the next level; at first, all of the file
	for level := range a.shards {
		s := &a.shards[level]
		found, err := a.cache.get(ctx, shardKey{name, level, c.Offset, c.Size}, s.indexSize, func() (shard, error) { return s.read(ctx, a.src, name, c) })
		if err != nil || found.file == nil {
			return codec.Chunk{Absent: 1}, err
		}
		entry := found.index[entrySize*s.entryOf(element):]
		offset, size := s.byteOrder.Uint64(entry), s.byteOrder.Uint64(entry[8:])
		if offset == absentEntry && size == absentEntry {
			return codec.Chunk{Absent: 1}, nil
		}
		if offset > uint64(found.size) || size > uint64(found.size)-offset {
			return c, inFile(found.file, codec.Errorf(codec.ErrTruncated, "the shard's index has a chunk of %d bytes at byte %d, but the shard has only %d", size, offset, found.size))
		}
		c = codec.Chunk{Source: found.file, Offset: c.Offset + int64(offset), Size: int64(size), Filters: a.filters}
	}
	return c, nil
}

// shard is one that has been found. Its file is nil if it is absent.
type shard struct {
	file  *codec.Source
	size  int64
	index []byte
}

// read reads the index of the shard that is the named file, or that is a range of it if within has a Source.
func (s *sharding) read(ctx context.Context, src *codec.Source, name string, within codec.Chunk) (shard, error) {
	if err := src.Budget().CheckHeader(s.indexSize); err != nil {
		return shard{}, err
	}
	if within.Source == nil {
		offset := -s.indexSize
		if s.atStart {
			offset = 0
		}
		file, err := src.Peek(ctx, name, offset, s.indexSize)
		if errors.Is(err, fs.ErrNotExist) {
			return shard{}, nil
		}
		if err != nil {
			return shard{}, err
		}
		section, err := file.Section()
		if err != nil {
			return shard{}, err
		}
		within = codec.Chunk{Source: file, Size: section.Size()}
	}
	if within.Size < s.indexSize {
		return shard{}, inFile(within.Source, codec.Errorf(codec.ErrTruncated, "the shard has %d bytes, but its index alone takes %d", within.Size, s.indexSize))
	}
	stored := codec.Chunk{Source: within.Source, Offset: within.Offset, Size: s.indexSize, Filters: s.filters}
	if !s.atStart {
		stored.Offset += within.Size - s.indexSize
	}
	index, err := src.ReadChunk(ctx, stored)
	return shard{file: within.Source, size: within.Size, index: index}, err
}

// inFile adds a file's name to err.
func inFile(file *codec.Source, err error) error {
	return &codec.Error{File: file.Name(), Offset: -1, Err: err}
}

// shardCache keeps the indexes of a store's shards, up to a bound on their bytes.
type shardCache struct {
	mu          sync.Mutex
	entries     map[shardKey]*cachedShard
	bytes, most int64
}

type shardKey struct {
	file         string
	level        int
	offset, size int64
}

type cachedShard struct {
	turn chan struct{} // held while it is read; a channel, so that a waiter can be canceled
	cost int64
	read bool
	shard
}

func newShardCache(src *codec.Source) *shardCache {
	return &shardCache{entries: map[shardKey]*cachedShard{}, most: min(32<<20, src.Limits().Memory/16)}
}

// get calls read unless the shard is known. It keeps no error.
func (c *shardCache) get(ctx context.Context, key shardKey, indexSize int64, read func() (shard, error)) (shard, error) {
	const overhead = 1 << 10
	e := c.entry(key, overhead+2*indexSize) // the file keeps the stored index too
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return shard{}, ctx.Err()
	}
	var err error
	if !e.read {
		e.shard, err = read()
		e.read = err == nil
	}
	return e.shard, err
}

func (c *shardCache) entry(key shardKey, cost int64) *cachedShard {
	const leastKept = 8 // however large, since a read goes back and forth between neighbours
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e
	}
	for other, e := range c.entries { // in random order
		if c.bytes+cost <= c.most || len(c.entries) < leastKept && c.bytes < 8*c.most {
			break
		}
		c.bytes -= e.cost
		delete(c.entries, other)
	}
	e := &cachedShard{turn: make(chan struct{}, 1), cost: cost}
	c.entries[key] = e
	c.bytes += cost
	return e
}
