package distcp

import (
	"errors"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
	"github.com/tensorio/tensorio/tensor"
)

// value returns a tensor with none of its chunks opened, or any other value whole.
func (c *checkpoint) value(it *item) (any, error) {
	if it.dtype == "" {
		if len(it.chunks) == 0 {
			return nil, fault.Damaged("the metadata does not say where the value is stored")
		}
		return c.reader(it.chunks[0], true)()
	}
	sc := c.dir.Scope()
	pieces := make([]array.LazyPiece, len(it.chunks))
	for i, ch := range it.chunks {
		read := c.reader(ch, false)
		open := sync.OnceValues(func() (*array.Array, error) { return c.openChunk(it, ch, read) })
		pieces[i] = array.LazyPiece{Start: ch.start, Shape: ch.shape, Stored: max(get[int64](ch.where, "length"), 0), Open: open}
		if sc.OnGlobal == nil {
			continue
		}
		if _, err := open(); err != nil { // OnGlobal must be called for every pickle before Open returns
			return nil, err
		}
	}
	a, err := array.JoinLazily(it.dtype, it.shape, pieces, sc)
	if errors.Is(err, fault.ErrShape) { // as when a rank's own metadata is missing
		a, err = array.Unreadable(it.dtype, it.shape, fault.InFile(fault.AtKey(fault.AsDamaged(err), it.name), c.dir.Name()))
	}
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return c.dir.TrackTensor(a), nil
}

func (c *checkpoint) openChunk(it *item, ch chunk, read func() (any, error)) (*array.Array, error) {
	v, err := read()
	if err != nil {
		return nil, err
	}
	t, _ := v.(*tensor.Tensor)
	a := bridge.Array(t)
	if a.DType() != it.dtype || !slices.Equal(a.Shape(), ch.shape) || a.Quantization() != nil {
		err := fault.Damaged("the chunk at %v should be %s%v, but is %s", ch.start, it.dtype, ch.shape, nested.Describe(v))
		return nil, fault.InFile(err, c.dir.Name())
	}
	return a, nil
}

// reader returns a function that decodes a chunk. Load reads its tensors only if it is a whole value.
func (c *checkpoint) reader(ch chunk, whole bool) func() (any, error) {
	name := get[string](ch.where, "relative_path")
	if c.files[name] == nil {
		c.files[name] = sync.OnceValues(func() (*source.Source, error) {
			file, err := c.open(name)
			if err == nil {
				_, err = file.File() // a stream is buffered here, once
			}
			return file, err
		})
	}
	open := c.files[name]
	return func() (any, error) {
		file, err := open()
		if err != nil {
			return nil, err
		}
		v, err := decodeChunk(file, ch.where, whole)
		return v, fault.InFile(err, file.Name())
	}
}

func decodeChunk(file *source.Source, where *nested.Dict, whole bool) (any, error) {
	length := get[int64](where, "length")
	if length == 0 {
		return nil, fault.Unsupported("the checkpoint was saved as safetensors; join its files with PyTorch's consolidate_safetensors_files")
	}
	part, err := file.Part(get[int64](where, "offset"), length)
	if err != nil {
		return nil, err
	}
	if !whole {
		part.Untrack()
	}
	decode := func(in *source.Source) (any, error) { return pth.Codec{}.Decode((*codec.Source)(in)) }
	transforms, _ := nested.Items(get[any](where, "transform_descriptors"))
	switch {
	case len(transforms) == 0:
		return decode(part)
	case len(transforms) == 1 && transforms[0] == "stream.zstd/1":
		return part.Decompress(compress.Zstd, outer.NewReader, decode)
	}
	return nil, fault.Unsupported("the chunk went through the extensions %.200s, which are not known", nested.Repr(nested.Tuple(transforms)))
}
