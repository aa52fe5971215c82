package distcp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

// Ranks decodes a folder of HuggingFaceStorageWriter, in which each rank has safetensors
// files of its own chunks. Only their headers say where the chunks belong.
type Ranks struct {
	Codec
	Files []string
}

// rankFile has the rank, the file's number and how many numbers there are, each from 1.
var rankFile = lazy.Regexp(`^shard-(\d{5,9})-model-(\d{5,9})-of-(\d{5,9})\.safetensors$`)

// FindRanks returns the decoder for the folder's files of ranks, which may be none.
func FindRanks(dir *codec.Source) Ranks {
	names, err := dir.List(".")
	if err == nil {
		return Ranks{Files: slices.DeleteFunc(names, func(name string) bool { return !rankFile().MatchString(name) })}
	}
	// Without a listing, only one file to a rank can be found. Looking past a missing rank lets Decode report it.
	var found Ranks
	for rank, last := 1, 0; rank <= last+2 && dir.Budget().CheckMembers(int64(rank)) == nil; rank++ {
		name := fmt.Sprintf("shard-%05d-model-00001-of-00001.safetensors", rank)
		if file, err := dir.Sibling(name); err == nil && (safetensors.Codec{}).Recognize(file) {
			found.Files, last = append(found.Files, name), rank
		}
	}
	return found
}

// Decode implements [codec.Decoder].
func (r Ranks) Decode(src *codec.Source) (any, error) {
	if err := r.checkNumbers(); err != nil {
		return nil, err
	}
	c := newCheckpoint(src)
	for _, name := range r.Files {
		if err := c.addRankFile(name); err != nil {
			return nil, err
		}
	}
	root := new(nested.Dict)
	for _, it := range c.items {
		t, err := src.TensorOfEmbedded(it.dtype, it.shape, it.chunks)
		if err != nil {
			return nil, codec.AtKey(asDamage(err), it.name)
		}
		root.Set(it.name, t)
	}
	return root, nil
}

// checkNumbers fails if the names show that a file is missing. Nothing says how many ranks there were.
func (r Ranks) checkNumbers() error {
	ranks, numbers := map[int]bool{}, map[int]bool{}
	var count int
	for i, name := range r.Files {
		match := rankFile().FindStringSubmatch(name)
		rank, _ := strconv.Atoi(match[1]) // the pattern has only digits
		number, _ := strconv.Atoi(match[2])
		of, _ := strconv.Atoi(match[3])
		if i > 0 && of != count {
			return codec.Errorf(codec.ErrDamaged, "%q and %q are of different saves", r.Files[0], name)
		}
		ranks[rank], numbers[number], count = true, true, of
	}
	for rank := 1; rank <= len(ranks); rank++ {
		if !ranks[rank] {
			return codec.Errorf(codec.ErrDamaged, "a rank is missing: there is no shard-%05d-model-*.safetensors", rank)
		}
	}
	for number := 1; number <= count; number++ {
		if !numbers[number] {
			return codec.Errorf(codec.ErrDamaged, "a file is missing: no rank has model-%05d-of-%05d.safetensors", number, count)
		}
	}
	return nil
}

const shardingKey = "DCP_SHARDING_INFO"

func (c *checkpoint) addRankFile(name string) error {
	tensors, err := c.tensorsAt(filePlace{name: name})
	if err != nil {
		return err
	}
	parsed, err := c.dir.ParseJSON([]byte(get[string](codec.FormatMetadata(tensors, safetensors.Codec{}.Name()), shardingKey)))
	sharding, _ := parsed.(*nested.Dict)
	if sharding == nil {
		return codec.Errorf(codec.ErrDamaged, "%q has no valid %s: %w", name, shardingKey, cmp.Or(err, codec.ErrType))
	}
	for key, value := range tensors.All() {
		start, err := c.dims(get[*nested.Dict](sharding, key), "saved_offsets")
		if err == nil {
			err = c.addRankChunk(name, key.(string), start, value.(*tensor.Tensor))
		}
		if err != nil {
			return codec.AtKey(err, key.(string))
		}
	}
	return nil
}

// addRankChunk grows the tensor to hold the chunk, since a tensor ends where its chunks do.
func (c *checkpoint) addRankChunk(file, key string, start []int, chunk *tensor.Tensor) error {
	shape := chunk.Shape()
	it := c.byName[key]
	if it == nil {
		it = &item{name: key, dtype: chunk.DType(), shape: make([]int, len(shape))}
		c.byName[key] = it
		c.items = append(c.items, it)
	}
	if len(start) != len(shape) || len(shape) != len(it.shape) || chunk.DType() != it.dtype {
		return codec.Errorf(codec.ErrDamaged, "%q has a chunk of %s at %v, which does not fit its offsets or the other chunks", file, nested.Describe(chunk), start)
	}
	for k, n := range shape {
		if n > math.MaxInt-start[k] {
			return errMalformed
		}
		it.shape[k] = max(it.shape[k], start[k]+n)
	}
	if slices.Contains(shape, 0) { // there are more ranks than rows
		return nil
	}
	e, err := c.chunkInSafetensors(codec.Embedded{File: file, Start: start, Shape: shape}, key)
	it.chunks = append(it.chunks, e)
	return err
}
