package codec

import (
	"io"
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Embedded is a range of a sibling that is itself a whole file of another format.
// The ranges of one sibling share an open file. Use them from Decode's own goroutine.
type Embedded struct {
	File         string // as for [Source.Sibling]
	Offset, Size int64  // for [Source.DecodeEmbedded], a Size of -1 means the rest of the file
	Decoder      Decoder
	Decompress   func(Compressed) (io.Reader, error) // nil if the range is not compressed

	Start, Shape []int // the box that it fills in [Source.TensorOfEmbedded]
}

// Compressed is the input of a decompressor. Its fields are:
//
//	*bufio.Reader
//	Memory        int64                   // Limits.Memory
//	ReserveWindow func(bytes int64) error // to call before a window is allocated
type Compressed = compress.Input

// DecodeEmbedded returns the tree of e.
func (s *Source) DecodeEmbedded(e Embedded) (any, error) {
	file, err := s.inner().LazyFile(e.File)(nil)
	if err != nil {
		return nil, err
	}
	if whole, _ := file.File(); e.Size == -1 { // LazyFile had its error
		e.Size = max(0, whole.Size()-e.Offset)
	}
	part, err := file.Part(e.Offset, e.Size, s.inner().Scope())
	if err != nil {
		return nil, fault.InFile(err, file.Name())
	}
	tree, err := e.decode(part)
	return tree, fault.InFile(err, file.Name())
}

// TensorOfEmbedded returns the tensor whose boxes are files that each hold one
// tensor. A file is opened only when a read touches its box, or at once with
// [OnGlobal]. If the boxes overlap or leave a gap, the error is an [ErrShape].
func (s *Source) TensorOfEmbedded(d tensor.DType, shape []int, boxes []Embedded) (*tensor.Tensor, error) {
	t, err := plainDType(d)
	if err != nil {
		return nil, err
	}
	sc := s.inner().Scope()
	pieces := make([]array.LazyPiece, len(boxes))
	for i, e := range boxes {
		pieces[i] = e.piece(s.inner(), t)
		if sc.OnGlobal == nil {
			continue
		}
		if _, err := pieces[i].Open(nil); err != nil { // OnGlobal must see every pickle before the open returns
			return nil, err
		}
	}
	a, err := array.JoinLazily(t, slices.Clone(shape), pieces, sc)
	if err != nil {
		return nil, err
	}
	return s.inner().TrackTensor(a), nil
}

// piece returns e's box, unopened.
func (e *Embedded) piece(in *source.Source, t dtype.Type) array.LazyPiece {
	e.Start, e.Shape = slices.Clone(e.Start), slices.Clone(e.Shape)
	p := array.LazyPiece{Start: e.Start, Shape: e.Shape, Stored: max(e.Size, 0)}
	layout := array.Layout{DType: t, Order: dtype.Native, Shape: e.Shape}
	size, err := layout.Bytes()
	openFile := in.LazyFile(e.File)
	if err == nil && size < source.MaxBuffered && e.Decompress != nil {
		// Decompressed, these would stay in memory until Close, and there may be more than fit.
		p.Open = func(call *scope.Scope) (*array.Array, error) { return e.asChunk(openFile, call, layout, size) }
		return p
	}
	p.Open = source.NewLazy(in.Scope(), func(sc *scope.Scope) (*array.Array, error) {
		file, err := openFile(sc)
		if err != nil {
			return nil, err
		}
		part, err := file.Part(e.Offset, e.Size, sc)
		if err != nil {
			return nil, fault.InFile(err, file.Name())
		}
		tree, err := e.decode(part.Untracked())
		if err != nil {
			return nil, fault.InFile(err, file.Name())
		}
		a, err := e.box(tree, t)
		return a, fault.InFile(err, file.Name())
	})
	return p
}

// ownMethod stands for a format's own compression, of which nothing is known.
var ownMethod = &compress.Method{Name: "compressed", MaxExpansion: math.MaxInt64}

func (e *Embedded) decode(part *source.Source) (any, error) {
	decode := func(in *source.Source) (any, error) { return e.Decoder.Decode((*Source)(in)) }
	if e.Decompress == nil {
		return decode(part)
	}
	open := func(_ *compress.Method, in Compressed) (io.Reader, error) { return e.Decompress(in) }
	return part.Decompress(ownMethod, open, decode)
}

// box returns the tree of e as an array, if it has the dtype and the shape of e's box.
func (e *Embedded) box(tree any, want dtype.Type) (*array.Array, error) {
	t, _ := tree.(*tensor.Tensor)
	a := (*array.Array)(t).Resolve()
	if a.DType() != want || !slices.Equal(a.Shape(), e.Shape) || a.Quantization() != nil {
		return nil, fault.Damaged("the chunk at %v should be %s%v, but is %s", e.Start, want, e.Shape, nested.Describe(tree))
	}
	return a, nil
}
