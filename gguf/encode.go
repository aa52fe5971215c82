package gguf

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// What ggml takes of a tensor.
const (
	maxRank = 4
	maxName = 63 // bytes
)

var little = binary.LittleEndian

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	if _, container := nested.Children(tree); !container {
		return codec.Errorf(codec.ErrType, "GGUF needs a name for each tensor, but got %s; put it in a map or a %w", nested.Describe(tree), codec.Cure("nested.Dict"))
	}
	metadata, err := metadataOf(dst, tree)
	if err != nil {
		return err
	}
	members, err := membersOf(dst, tree, metadata)
	if err != nil {
		return err
	}
	return write(dst, members, metadata)
}

// member is a tensor to be written.
type member struct {
	name       string
	shape      []int
	elements   int64
	typeNumber int
	data       *tensor.Tensor // the tensor, or its blocks
}

func membersOf(dst *codec.Sink, tree any, metadata *nested.Dict) ([]member, error) {
	leaves, err := dst.Flatten(tree)
	if err != nil {
		return nil, err
	}
	members := make([]member, len(leaves))
	c := newCaster(dst, metadata)
	for i, leaf := range leaves {
		members[i], err = memberOf(leaf, c)
		if err != nil {
			return nil, codec.AtKey(err, leaf.Path)
		}
	}
	return members, nil
}

func memberOf(leaf codec.Leaf, c caster) (member, error) {
	t, ok := leaf.Value.(*tensor.Tensor)
	if !ok {
		return member{}, codec.Errorf(codec.ErrType, "GGUF holds only tensors, not %s; "+
			"move it to codec.WithMetadata, or drop it with %w", nested.Describe(leaf.Value), codec.Cure("codec.TensorsOnly"))
	}
	t, err := c.cast(leaf.Path, t)
	if err != nil {
		return member{}, err
	}
	m := member{name: leaf.Path, shape: t.Shape(), elements: t.Len(), typeNumber: slices.Index(tensorTypes[:], t.DType()), data: t}
	if t.DType().Kind() == tensor.KindBlock {
		m.data, err = t.Blocks()
	}
	if err == nil {
		err = codec.CheckDense(m.data, "GGUF")
	}
	switch {
	case err != nil:
	case m.typeNumber < 0:
		err = codec.Errorf(codec.ErrType, "GGUF cannot hold a tensor of %s; convert it to a signed integer, "+
			"float16, bfloat16, float32 or float64", t.DType())
	case len(m.shape) > maxRank:
		err = codec.Errorf(codec.ErrShape, "ggml takes at most %d axes, and the shape %v has more; reshape it", maxRank, m.shape)
	case len(m.shape) > 1 && slices.Contains(m.shape[:len(m.shape)-1], 0): // ggml divides by these axes
		err = codec.Errorf(codec.ErrShape, "the shape %v has an empty axis before the last, which ggml refuses; reshape it to [0]", m.shape)
	case len(m.name) > maxName || strings.Contains(m.name, "\x00"):
		err = codec.Errorf(codec.ErrType, "ggml takes a name of at most %d bytes, none of them zero, and this has %d; rename it", maxName, len(m.name))
	}
	return m, err
}

// metadataOf returns the keys to write with tree, which may be nil. It also checks the save's options.
func metadataOf(dst *codec.Sink, tree any) (*nested.Dict, error) {
	given, err := dst.Metadata(tree, Codec{}.Name())
	codec.OptionValue[shardSize](dst.Options()) // write acts on it
	if err := cmp.Or(err, dst.CheckOptions()); err != nil {
		return nil, err
	}
	return typedMetadata(given)
}

func write(dst *codec.Sink, members []member, metadata *nested.Dict) error {
	newCaster(dst, metadata).relabel(metadata, members)
	alignment, err := alignmentOf(metadata, codec.ErrType)
	if err != nil {
		return err
	}
	if err := checkPadding(members, alignment); err != nil {
		return err
	}
	if size := codec.OptionValue[shardSize](dst.Options()); size > 0 {
		return writeSplit(dst, members, metadata, alignment, int64(size))
	}
	if err := replaceOlder(dst, nil); err != nil {
		return err
	}
	return writeFile(dst, members, metadata, alignment)
}

// checkPadding keeps the alignment that a small file claims from filling the disk when its tree is saved.
func checkPadding(members []member, alignment int64) error {
	const allowance = 1 << 30 // beyond as much padding as data
	var data, padding int64
	for _, m := range members {
		size := sizeOf(m.data)
		data += size
		padding += padded(size, alignment) - size
	}
	if padding-allowance > data {
		return codec.Errorf(codec.ErrLimit, "%s is %d, which would pad %d bytes of tensors with %d; lower it with %w",
			alignmentKey, alignment, data, padding, codec.Cure("codec.WithMetadata"))
	}
	return nil
}

// writeFile takes metadata from typedMetadata.
func writeFile(dst *codec.Sink, members []member, metadata *nested.Dict, alignment int64) error {
	header := little.AppendUint32([]byte(magic), latestVersion)
	header = appendCount(appendCount(header, len(members)), metadata.Len())
	header, err := appendMetadata(header, metadata)
	if err != nil {
		return err
	}
	size := int64(0)
	tensors := make([]*tensor.Tensor, len(members))
	for i, m := range members {
		tensors[i] = m.data
		header = m.appendEntry(header, size)
		size += padded(sizeOf(m.data), alignment)
	}
	if _, err := dst.Write(header); err != nil || len(members) == 0 {
		return err
	}
	dst.Preallocate(size)
	dst.ReadAhead(tensors, little)
	for _, m := range members {
		if err := pad(dst, alignment); err != nil {
			return err
		}
		if err := dst.WriteTensor(dst, m.data, little); err != nil {
			return codec.AtKey(err, m.name)
		}
	}
	return pad(dst, alignment)
}

var zeros [4096]byte

func pad(dst *codec.Sink, alignment int64) (err error) {
	for end := padded(dst.Offset(), alignment); dst.Offset() < end && err == nil; {
		_, err = dst.Write(zeros[:min(end-dst.Offset(), int64(len(zeros)))])
	}
	return err
}

func appendCount(b []byte, n int) []byte { return little.AppendUint64(b, uint64(n)) }

func appendString(b []byte, s string) []byte { return append(appendCount(b, len(s)), s...) }

func (m member) appendEntry(b []byte, offset int64) []byte {
	b = little.AppendUint32(appendString(b, m.name), uint32(len(m.shape)))
	for _, dim := range slices.Backward(m.shape) {
		b = appendCount(b, dim)
	}
	return little.AppendUint64(little.AppendUint32(b, uint32(m.typeNumber)), uint64(offset))
}
