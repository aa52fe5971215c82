package distcp

import (
	"errors"
	"io/fs"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/safetensors"
	"github.com/tensorio/tensorio/tensor"
)

// filePlace is where a safetensors file starts. It runs to the end of the named file.
type filePlace struct {
	name   string
	offset int64
}

// tensorsAt returns a safetensors file's tensors, unread. It parses each header once.
func (c *checkpoint) tensorsAt(at filePlace) (*nested.Dict, error) {
	if c.files[at] == nil {
		tree, err := c.dir.DecodeEmbedded(codec.Embedded{File: at.name, Offset: at.offset, Size: -1, Decoder: chunksDecoder{}})
		if errors.Is(err, fs.ErrNotExist) { // Decode would take that for the end of the ranks' metadata
			return nil, codec.Errorf(codec.ErrDamaged, "the file %.200q is missing", at.name)
		}
		if err != nil {
			return nil, err
		}
		c.files[at] = tree.(*nested.Dict)
	}
	return c.files[at], nil
}

// chunksDecoder reads safetensors whose tensors are only chunks, which Load must not read for their own sake.
type chunksDecoder struct{ Codec }

func (chunksDecoder) Decode(src *codec.Source) (any, error) {
	return src.Untracked().DecodeWith(safetensors.Codec{})
}

// chunkInSafetensors points e, whose offset is that of a safetensors file, at one tensor in there.
func (c *checkpoint) chunkInSafetensors(e codec.Embedded, key string) (codec.Embedded, error) {
	tensors, err := c.tensorsAt(filePlace{e.File, e.Offset})
	if err != nil {
		return e, err
	}
	t := get[*tensor.Tensor](tensors, key)
	if t == nil {
		return e, codec.Errorf(codec.ErrDamaged, "the metadata puts a chunk in %.200q, which does not have it", e.File)
	}
	e.Decoder = located{chunk: t}
	e.Size = t.Len() * int64(t.DType().Size())
	return e, nil
}

// located is the decoder of a chunk whose header has been parsed already.
type located struct {
	Codec
	chunk *tensor.Tensor
}

func (l located) Decode(*codec.Source) (any, error) { return l.chunk, nil }
