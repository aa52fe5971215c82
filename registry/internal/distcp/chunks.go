package distcp

import (
	"errors"
	"io"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/pth"
)

// value returns a tensor with none of its chunks opened, or any other value whole.
func (c *checkpoint) value(it *item) (any, error) {
	if it.dtype == "" {
		if len(it.chunks) == 0 {
			return nil, codec.Errorf(codec.ErrDamaged, "the metadata does not say where the value is stored")
		}
		return c.dir.DecodeEmbedded(it.chunks[0])
	}
	t, err := c.dir.TensorOfEmbedded(it.dtype, it.shape, it.chunks)
	if errors.Is(err, codec.ErrShape) { // as when a rank's own metadata is missing
		t, err = c.dir.Unreadable(it.dtype, it.shape, codec.AtKey(codec.Errorf(codec.ErrDamaged, "%v", err), it.name))
	}
	return t, asDamage(err)
}

// asDamage blames the file for chunks that do not make a tensor.
func asDamage(err error) error {
	if errors.Is(err, codec.ErrShape) || errors.Is(err, codec.ErrType) {
		return codec.Errorf(codec.ErrDamaged, "%v", err)
	}
	return err
}

// chunk describes a box of a tensor, or all of any other value, from its _StorageInfo.
func (c *checkpoint) chunk(it *item, info *nested.Dict, start, shape []int) (codec.Embedded, error) {
	e := codec.Embedded{
		File: get[string](info, "relative_path"), Offset: get[int64](info, "offset"), Size: get[int64](info, "length"),
		Decoder: pth.Codec{}, Start: start, Shape: shape,
	}
	switch extensions, _ := nested.Items(get[any](info, "transform_descriptors")); {
	case len(extensions) == 1 && extensions[0] == "stream.zstd/1":
		e.Decompress = func(in codec.Compressed) (io.Reader, error) { return outer.NewReader(compress.Zstd, in) }
	case len(extensions) > 0:
		e.Decoder = unsupported{extensions: extensions}
	case it.dtype != "" && (e.Size == 0 || e.Size == it.bytesOf(shape)): // a file of torch.save is longer than its elements
		return c.chunkInSafetensors(e, it.name)
	}
	return e, nil
}

// unsupported is the decoder of a chunk that cannot be read. The rest of the checkpoint still opens.
type unsupported struct {
	Codec
	extensions nested.Tuple
}

func (u unsupported) Decode(*codec.Source) (any, error) {
	return nil, codec.Errorf(errors.ErrUnsupported, "the chunk went through the extensions %.200s, which are not known", nested.Repr(u.extensions))
}
