package gguf

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Each part of a split file is a whole GGUF file with these keys. Only the first has the model's keys.
const (
	partKey    = "split.no" // from 0
	partsKey   = "split.count"
	tensorsKey = "split.tensors.count" // in all parts
)

var splitKeys = []string{partKey, partsKey, tensorsKey}

var partPattern = lazy.Regexp(`^(.*)-\d{5}-of-\d{5}(\..*)?$`)

// partNamer returns a function that gives the file name of each part, and whether path already has a part's numbers.
func partNamer(path string, parts int64) (nameOf func(part int64) string, isPart bool) {
	name := filepath.Base(path)
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	match := partPattern().FindStringSubmatch(name)
	if match != nil {
		stem = match[1]
		extension = match[2]
	}
	return func(part int64) string { return fmt.Sprintf("%s-%05d-of-%05d%s", stem, part+1, parts, extension) }, match != nil
}

// placeOf returns which part of how many a file is. If it is not split, parts is 0 or 1.
func placeOf(metadata *nested.Dict) (part, parts int64) {
	v, _ := metadata.Get(partKey)
	part, _ = integer(v)
	v, _ = metadata.Get(partsKey)
	parts, _ = integer(v)
	return part, parts
}

// addOtherParts adds to root, which has the tensors of the first part, those of the rest.
func addOtherParts(root *nested.Dict, first *codec.Source, metadata *nested.Dict) error {
	part, parts := placeOf(metadata)
	if parts <= 1 {
		return nil
	}
	nameOf, isPart := partNamer(first.Name(), parts)
	switch {
	case part != 0:
		return codec.Errorf(codec.ErrNotFound, "this is part %d of %d of a split file; open the first, %s", part+1, parts, nameOf(0))
	case !isPart:
		return codec.Errorf(codec.ErrNotFound, "this is the first of %d parts, and the others are found by its name; "+
			"open it by a path that ends in -00001-of-%05d.gguf", parts, parts)
	}
	for part := int64(1); part < parts; part++ {
		sibling, err := first.Sibling(nameOf(part))
		if err == nil {
			_, err = sibling.DecodeWith(laterPart{root: root, part: part, parts: parts})
		}
		if err == nil {
			err = first.Budget().CheckMembers(int64(root.Len()))
		}
		if err != nil {
			return err
		}
	}
	v, _ := metadata.Get(tensorsKey)
	if want, ok := integer(v); ok && want != int64(root.Len()) {
		return codec.Errorf(codec.ErrDamaged, "its %d parts have %d tensors, but %s is %d", parts, root.Len(), tensorsKey, want)
	}
	return nil
}

// laterPart is the decoder that adds a part's tensors to root.
type laterPart struct {
	Codec
	root        *nested.Dict
	part, parts int64
}

func (p laterPart) Decode(src *codec.Source) (any, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	if part, parts := placeOf(h.metadata); part != p.part || parts != p.parts {
		return nil, codec.Errorf(codec.ErrDamaged, "it is named as part %d of %d, but says that it is part %d of %d", p.part+1, p.parts, part+1, max(parts, 1))
	}
	return p.root, h.addTensors(p.root, src)
}

type shardSize int64

// ShardSize has a save split the file, as llama.cpp does, into parts with at most
// this many bytes of tensors, unless one is larger. For the path model.gguf it
// writes model-00001-of-00003.gguf, which is the file to load, and so on, and
// removes an older model.gguf or its parts. registry.ShardSize does the same.
func ShardSize(bytes int64) codec.Option {
	return codec.NewOption(func(size *shardSize) { *size = shardSize(bytes) })
}

// writeSplit fills parts in the order of the members.
func writeSplit(dst *codec.Sink, members []member, metadata *nested.Dict, alignment, size int64) error {
	parts, filled := [][]member{nil}, int64(0)
	for i, m := range members {
		if i > 0 && filled+sizeOf(m.data) > size {
			parts = append(parts, nil)
			filled = 0
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], m)
		filled += sizeOf(m.data)
	}
	if len(parts) > math.MaxUint16 {
		return codec.Errorf(codec.ErrType, "a GGUF file cannot have %d parts; use a larger ShardSize", len(parts))
	}
	write := func(dst *codec.Sink, part int, metadata *nested.Dict) error {
		metadata.Set(partKey, tensor.Scalar(uint16(part)))
		metadata.Set(partsKey, tensor.Scalar(uint16(len(parts))))
		metadata.Set(tensorsKey, tensor.Scalar(int32(len(members))))
		if alignment != defaultAlignment { // each part states its own
			metadata.Set(alignmentKey, tensor.Scalar(uint32(alignment)))
		}
		return writeFile(dst, parts[part], metadata, alignment)
	}
	nameOf, _ := partNamer(dst.Name(), int64(len(parts)))
	names := make([]string, len(parts))
	for part := range names {
		names[part] = nameOf(int64(part))
	}
	if err := replaceOlder(dst, names); err != nil {
		return err
	}
	if err := dst.Rename(names[0]); err != nil {
		return err
	}
	err := write(dst, 0, metadata)
	for part := 1; part < len(parts) && err == nil; part++ {
		err = dst.Sibling(names[part], func(dst *codec.Sink) error { return write(dst, part, new(nested.Dict)) })
	}
	return err
}
