package zarr

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// array is what the document of an array says, in either version.
type array struct {
	src   *codec.Source
	cache *shardCache
	at    string

	element
	shape []int
	fill  any
	keys  keyEncoding

	shards     []sharding // outermost first
	chunkShape []int      // of the innermost chunks
	order      []int      // a chunk's axes as they are stored, slowest first
	filters    []codec.Filter
}

// keyEncoding names the file of a chunk or a shard.
type keyEncoding struct{ prefix, separator string }

func (e keyEncoding) key(index []int) string {
	key := []byte(e.prefix)
	for _, i := range index {
		if len(key) > 0 {
			key = append(key, e.separator...)
		}
		key = strconv.AppendInt(key, int64(i), 10)
	}
	return cmp.Or(string(key), "0")
}

func (e *keyEncoding) setSeparator(object *nested.Dict, key, otherwise string) (err error) {
	if e.separator, err = field(object, key, otherwise); e.separator != "." && e.separator != "/" {
		return badField(object, key)
	}
	return err
}

func (a *array) setChunkShape(object *nested.Dict, key string) (err error) {
	least := int64(1)
	if slices.Contains(a.shape, 0) { // some writers give an empty array empty chunks
		least = 0
	}
	if a.chunkShape, err = lengths(object, key, least); err == nil && len(a.chunkShape) != len(a.shape) {
		return damaged("an array of shape %v cannot have chunks of shape %.100v", a.shape, nested.Repr(get(object, key)))
	}
	for k, n := range a.chunkShape {
		a.chunkShape[k] = max(n, 1)
		a.order = append(a.order, k)
	}
	return err
}

func (a *array) parseV2(document *nested.Dict) (err error) {
	if a.element, err = elementV2(get(document, "dtype")); err != nil {
		return err
	}
	a.fill = get(document, "fill_value")
	if err := cmp.Or(a.setChunkShape(document, "chunks"), a.keys.setSeparator(document, "dimension_separator", ".")); err != nil {
		return err
	}
	if order := get(document, "order"); order == "F" {
		slices.Reverse(a.order)
	} else if order != "C" {
		return badField(document, "order")
	}
	codecs, err := partsOf(document, "filters")
	if compressor := get(document, "compressor"); err == nil && compressor != nil {
		var last part
		last, err = partOf(compressor)
		codecs = append(codecs, last)
	}
	if err != nil {
		return err
	}
	if a.isText {
		if len(codecs) == 0 {
			return damaged("an array of Python objects has no codec for them")
		}
		if err := a.setSerializer(codecs[0]); err != nil {
			return err
		}
		codecs = codecs[1:]
	}
	a.filters, err = filtersOf(codecs)
	return err
}

func (a *array) parseV3(document *nested.Dict) (err error) {
	if a.element, err = elementV3(get(document, "data_type")); err != nil {
		return err
	}
	a.fill = get(document, "fill_value")
	grid, gridErr := partOf(get(document, "chunk_grid"))
	keys, keysErr := partOf(get(document, "chunk_key_encoding"))
	transformers, transformersErr := partsOf(document, "storage_transformers")
	codecs, codecsErr := partsOf(document, "codecs")
	fieldsErr := checkFields(document, "shape", "data_type", "chunk_grid", "chunk_key_encoding", "fill_value", "codecs", "dimension_names", "storage_transformers")
	switch err = cmp.Or(gridErr, keysErr, transformersErr, codecsErr, fieldsErr); {
	case err != nil:
		return err
	case grid.name != "regular":
		return unsupported("the chunk grid %.100q is not read", grid.name)
	case len(transformers) > 0:
		return unsupported("the storage transformer %.100q is not read", transformers[0].name)
	case keys.name == "default":
		a.keys.prefix = "c"
		err = a.keys.setSeparator(keys.config, "separator", "/")
	case keys.name == "v2":
		err = a.keys.setSeparator(keys.config, "separator", ".")
	default:
		return unsupported("the chunk key encoding %.100q is not read", keys.name)
	}
	if err := cmp.Or(err, a.setChunkShape(grid.config, "chunk_shape")); err != nil {
		return err
	}
	return a.setCodecs(codecs)
}

func (a *array) tensor() (*tensor.Tensor, error) {
	if err := a.src.Budget().Reserve(int64(a.dtype.Size())); err != nil {
		return nil, err
	}
	fill, err := a.fillBytes(a.fill)
	if err != nil {
		return nil, err
	}
	if a.bits > 0 {
		a.filters = append(a.filters, a.element)
	}
	counts := chunkCounts(a.shape, a.chunkShape)
	return a.src.TensorOfChunks(codec.Grid{
		DType: a.dtype, Shape: a.shape, ChunkShape: a.chunkShape, Strides: a.strides(a.dtype.Size()),
		BigEndian: a.bigEndian, Fill: fill, Name: keyOf(a.at),
		Find: func(ctx context.Context, number int64) (codec.Chunk, error) {
			return a.find(ctx, indexOf(number, counts))
		},
	})
}

// strides returns those of a decoded chunk, for elements of the given size.
func (a *array) strides(size int) []int64 {
	strides, stride := make([]int64, len(a.order)), int64(size)
	for _, k := range slices.Backward(a.order) {
		strides[k] = stride
		stride *= int64(a.chunkShape[k])
	}
	return strides
}

// find says where the innermost chunk with that index is.
func (a *array) find(ctx context.Context, index []int) (codec.Chunk, error) {
	if len(a.shards) > 0 {
		return a.findInShard(ctx, index)
	}
	return codec.Chunk{File: a.fileOf(index), Filters: a.filters}, nil
}

func (a *array) fileOf(index []int) string { return path.Join(a.at, a.keys.key(index)) }

// chunkCounts returns the number of chunks along each axis.
func chunkCounts(shape, chunkShape []int) []int {
	counts := make([]int, len(shape))
	for k, n := range shape {
		if n > 0 {
			counts[k] = (n-1)/chunkShape[k] + 1
		}
	}
	return counts
}

// indexOf returns the index that has the given number in row-major order.
func indexOf(number int64, shape []int) []int {
	index := make([]int, len(shape))
	for k, n := range slices.Backward(shape) {
		index[k] = int(number % int64(n))
		number /= int64(n)
	}
	return index
}

// product returns the number of elements of a shape, or 2^56 if they are more.
func product(shape []int) int64 {
	const most = 1 << 56
	count := int64(1)
	for _, n := range shape {
		if n > 0 && count > most/int64(n) {
			count = most
		} else {
			count *= int64(n)
		}
	}
	return count
}
