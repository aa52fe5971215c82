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
	if errors.Is(err, codec.ErrShape) || errors.Is(err, codec.ErrType) {
		return nil, codec.Errorf(codec.ErrDamaged, "%v", err)
	}
	return t, err
}

// chunk describes a box of a tensor, or all of any other value, from its _StorageInfo.
func chunk(info *nested.Dict, start, shape []int) codec.Embedded {
	e := codec.Embedded{
		File: get[string](info, "relative_path"), Offset: get[int64](info, "offset"), Size: get[int64](info, "length"),
		Decoder: pth.Codec{}, Start: start, Shape: shape,
	}
	switch extensions, _ := nested.Items(get[any](info, "transform_descriptors")); {
	case e.Size != 0 && len(extensions) == 1 && extensions[0] == "stream.zstd/1":
		e.Decompress = func(in codec.Compressed) (io.Reader, error) { return outer.NewReader(compress.Zstd, in) }
	case e.Size == 0 || len(extensions) > 0:
		e.Decoder = unsupported{extensions: extensions}
	}
	return e
}

// unsupported is the decoder of a chunk that cannot be read. The rest of the checkpoint still opens.
type unsupported struct {
	Codec
	extensions nested.Tuple
}

func (u unsupported) Decode(*codec.Source) (any, error) {
	if len(u.extensions) == 0 { // the chunk has no length
		return nil, codec.Errorf(errors.ErrUnsupported, "the checkpoint was saved as safetensors; join its files with PyTorch's consolidate_safetensors_files")
	}
	return nil, codec.Errorf(errors.ErrUnsupported, "the chunk went through the extensions %.200s, which are not known", nested.Repr(u.extensions))
}
