package gguf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Recognize reports whether src starts with "GGUF" and a small version, in either byte order.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	version, ok := bytes.CutPrefix(head, []byte(magic))
	return err == nil && ok && len(version) >= 4 && version[1] == 0 && version[2] == 0
}

// Decode implements [codec.Decoder].
func (c Codec) Decode(src *codec.Source) (any, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	codec.OptionValue[shardSize](src.Options()) // allowed, since a load joins the parts of any size
	root := new(nested.Dict)
	codec.SetMetadata(root, c.Name(), h.metadata)
	if err := h.addTensors(root, src); err != nil {
		return nil, err
	}
	if err := addOtherParts(root, src, h.metadata); err != nil {
		return nil, err
	}
	for _, key := range splitKeys { // they are about the files, and would be wrong in a save
		h.metadata.Delete(key)
	}
	return root, nil
}

// addTensors adds the tensors of one file to root.
func (h *header) addTensors(root *nested.Dict, src *codec.Source) error {
	root.Grow(len(h.entries))
	extents := make([]extent, 0, len(h.entries))
	end := int64(0)
	for _, e := range h.entries {
		if _, taken := root.Get(e.name); taken {
			return codec.AtKey(codec.Errorf(codec.ErrDamaged, "two tensors have this name"), e.name)
		}
		t, err := h.tensor(src, e)
		if errors.Is(err, codec.ErrShape) {
			err = codec.Errorf(codec.ErrDamaged, "%s", causeOf(err))
		}
		if err != nil {
			return codec.AtKey(err, e.name)
		}
		root.Set(e.name, t)
		if size := sizeOf(t); size > 0 {
			extents = append(extents, extent{e.name, e.offset, size})
			end = max(end, e.offset+size)
		}
	}
	if h.start+padded(end, h.alignment) < h.fileSize {
		src.PassOver("the bytes after its last tensor")
	}
	return checkApart(extents)
}

// causeOf returns the text of err without the place that it names.
func causeOf(err error) string {
	if located, ok := errors.AsType[*codec.Error](err); ok {
		err = located.Err
	}
	return err.Error()
}

func (h *header) tensor(src *codec.Source, e entry) (*tensor.Tensor, error) {
	if e.offset%h.alignment != 0 {
		return nil, codec.Errorf(codec.ErrDamaged, "its offset %d is not a multiple of the alignment, %d", e.offset, h.alignment)
	}
	l := codec.Layout{Shape: e.shape, Offset: h.start + e.offset, BigEndian: h.bigEndian, Name: e.name}
	if e.typeNumber < uint64(len(tensorTypes)) {
		l.DType = tensorTypes[e.typeNumber]
	}
	var why string
	switch {
	case l.DType == "":
		l.DType = tensor.Unknown
		why = unknownType(e.typeNumber)
	case l.DType.Kind() == tensor.KindBlock && h.bigEndian:
		why = fmt.Sprintf("blocks of %s in a big-endian file are ambiguous, since some writers swap the bytes of their scales "+
			"and others do not; use the little-endian file", l.DType)
	default:
		return src.TensorAt(l)
	}
	if l.Offset > h.fileSize {
		return nil, codec.Errorf(codec.ErrTruncated, "truncated: its data starts at byte %d, but the file has only %d", l.Offset, h.fileSize)
	}
	return src.Unreadable(l.DType, l.Shape, codec.AtKey(codec.Errorf(errors.ErrUnsupported, "%s", why), e.name))
}

func unknownType(number uint64) string {
	if name, ok := map[uint64]string{9: "q8_1", 15: "q8_k"}[number]; ok {
		return fmt.Sprintf("ggml's type %d, %s, is only for its own arithmetic, and has no decoder", number, name)
	}
	return fmt.Sprintf("the tensor type %d is not known; it is retired, or of a fork or a later version of ggml", number)
}

// extent is the bytes of a tensor.
type extent struct {
	name         string
	offset, size int64
}

// checkApart refuses tensors that overlap, which means that a shape or a type is wrong.
func checkApart(extents []extent) error {
	slices.SortStableFunc(extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
	for i := 1; i < len(extents); i++ {
		if before, e := extents[i-1], extents[i]; e.offset-before.offset < before.size {
			return codec.AtKey(codec.Errorf(codec.ErrDamaged, "its data overlaps that of %.200q", before.name), e.name)
		}
	}
	return nil
}
