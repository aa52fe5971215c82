package distcp

import (
	"errors"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/compress/outer"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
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
		file, err := c.dataFile(it.chunks[0])(nil)
		if err != nil {
			return nil, err
		}
		v, err := decodeChunk(file, it.chunks[0], true, c.dir.Scope())
		return v, fault.InFile(err, file.Name())
	}
	sc := c.dir.Scope()
	pieces := make([]array.LazyPiece, len(it.chunks))
	for i, ch := range it.chunks {
		pieces[i] = c.piece(it.dtype, ch)
		if sc.OnGlobal == nil {
			continue
		}
		if _, err := pieces[i].Open(nil); err != nil { // OnGlobal must be called for every pickle before Open returns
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

// piece returns a chunk of a tensor, unopened.
func (c *checkpoint) piece(t dtype.Type, ch chunk) array.LazyPiece {
	p := array.LazyPiece{Start: ch.start, Shape: ch.shape, Stored: max(ch.length(), 0)}
	layout := array.Layout{DType: t, Order: dtype.Native, Shape: ch.shape}
	size, err := layout.Bytes()
	small := err == nil && size < maxSmallChunk && ch.isZstd() && ch.length() > 0
	if small {
		p.Held = size
	}
	openFile := c.dataFile(ch)
	p.Open = source.NewLazy(c.dir.Scope(), func(sc *scope.Scope) (*array.Array, error) {
		file, err := openFile(sc)
		if err != nil {
			return nil, err
		}
		if small {
			return openSmallChunk(file, ch, layout, size)
		}
		v, err := decodeChunk(file, ch, false, sc)
		if err != nil {
			return nil, fault.InFile(err, file.Name())
		}
		a, err := chunkArray(v, layout, ch.start)
		return a, fault.InFile(err, c.dir.Name())
	})
	return p
}

// chunkArray returns the decoded chunk v, if it is what the metadata says.
func chunkArray(v any, want array.Layout, start []int) (*array.Array, error) {
	t, _ := v.(*tensor.Tensor)
	a := (*array.Array)(t).Resolve()
	if a.DType() != want.DType || !slices.Equal(a.Shape(), want.Shape) || a.Quantization() != nil {
		return nil, fault.Damaged("the chunk at %v should be %s%v, but is %s", start, want.DType, want.Shape, nested.Describe(v))
	}
	return a, nil
}

// dataFile returns the file of a chunk.
func (c *checkpoint) dataFile(ch chunk) source.Lazy[*source.Source] {
	return c.dir.LazyFile(get[string](ch.where, "relative_path"))
}

// decodeChunk leaves the chunk's tensors unread. Load reads them only if the chunk is a whole value.
func decodeChunk(file *source.Source, ch chunk, whole bool, sc *scope.Scope) (any, error) {
	if ch.length() == 0 {
		return nil, fault.Unsupported("the checkpoint was saved as safetensors; join its files with PyTorch's consolidate_safetensors_files")
	}
	part, err := file.Part(ch.offset(), ch.length(), sc)
	if err != nil {
		return nil, err
	}
	if !whole {
		part.Untrack()
	}
	switch {
	case len(ch.transforms()) == 0:
		return decodePth(part)
	case ch.isZstd():
		return part.Decompress(compress.Zstd, outer.NewReader, decodePth)
	}
	return nil, fault.Unsupported("the chunk went through the extensions %.200s, which are not known", nested.Repr(nested.Tuple(ch.transforms())))
}

func decodePth(in *source.Source) (any, error) { return pth.Codec{}.Decode((*codec.Source)(in)) }
