package safetensors

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/sink"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	out := (*sink.Sink)(dst)
	if _, container := nested.Children(tree); !container {
		return fault.Type("safetensors needs a name for each tensor, but got %s; put it in a map", nested.Describe(tree))
	}
	members, err := membersOf(tree, out.Scope())
	if err != nil {
		return err
	}
	return write(out, members, Metadata(tree))
}

// member is a tensor to be written.
type member struct {
	name    string
	element int // in elements
	array   *array.Array
}

func membersOf(tree any, sc *scope.Scope) ([]member, error) {
	leaves, err := prepare.Flatten(tree, &sc.Limits)
	if err != nil {
		return nil, err
	}
	members := make([]member, len(leaves))
	for i, leaf := range leaves {
		if members[i], err = memberOf(leaf); err != nil {
			return nil, fault.AtKey(err, leaf.Path)
		}
	}
	return members, nil
}

func memberOf(leaf prepare.Leaf) (member, error) {
	t, ok := leaf.Value.(*tensor.Tensor)
	if data, isBytes := leaf.Value.([]byte); isBytes {
		t, _ = tensor.New(data) // a vector always fits
	} else if !ok {
		return member{}, fault.Type("safetensors holds only tensors, not %s; "+
			"drop it with codec.TensorsOnly, wrap it with tensor.Scalar, or move it to safetensors.WithMetadata", nested.Describe(leaf.Value))
	}
	if leaf.Path == metadataKey || !utf8.ValidString(leaf.Path) {
		return member{}, fault.Type("a tensor's name must be UTF-8, and not %s; rename it", metadataKey)
	}
	a, err := prepare.Dense(t, "safetensors")
	if err != nil {
		return member{}, err
	}
	element := elementFor(a.DType())
	if element < 0 || elements[element].bits == 4 && len(a.Shape()) == 0 {
		return member{}, fault.Type("safetensors cannot hold a tensor of %s; convert it, or save it as .pt or .npz", t)
	}
	return member{leaf.Path, element, a}, nil
}

func write(out *sink.Sink, members []member, metadata map[string]string) error {
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.element, b.element), cmp.Compare(a.name, b.name)) })
	header, err := appendMetadata(append(make([]byte, lengthSize), '{'), merge(metadata, options.Get[addedMetadata](&out.Scope().Options)))
	if err != nil {
		return err
	}
	size := int64(0)
	for _, m := range members {
		header = m.appendEntry(header, size)
		size += m.array.Size()
	}
	for header = append(header, '}'); len(header)%8 != 0; {
		header = append(header, ' ')
	}
	if len(header)-lengthSize > maxHeader {
		return fault.Type("a header of %d bytes is more than the %d that safetensors allows; use registry.ShardSize", len(header), maxHeader)
	}
	binary.LittleEndian.PutUint64(header, uint64(len(header)-lengthSize))
	if _, err := out.Write(header); err != nil {
		return err
	}
	out.Preallocate(size)
	for _, m := range members {
		if err := out.Stream(out, m.array, dtype.LittleEndian); err != nil {
			return fault.AtKey(err, m.name)
		}
	}
	return nil
}

// appendKey starts the next entry of the JSON object that b ends inside.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(pyjson.AppendString(b, key, false), ':')
}

func appendMetadata(b []byte, metadata map[string]string) ([]byte, error) {
	if metadata == nil {
		return b, nil
	}
	b = append(appendKey(b, metadataKey), '{')
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if !utf8.ValidString(key) || !utf8.ValidString(metadata[key]) {
			return nil, fault.Type("the metadata entry %s is not UTF-8", fault.Quote(key))
		}
		b = pyjson.AppendString(appendKey(b, key), metadata[key], false)
	}
	return append(b, '}'), nil
}

func (m member) appendEntry(b []byte, offset int64) []byte {
	t, shape := elements[m.element], m.array.Shape()
	b = fmt.Appendf(appendKey(b, m.name), `{"dtype":"%s","shape":[`, t.name)
	for i, dim := range shape {
		n := int64(dim)
		if t.bits == 4 && i == len(shape)-1 {
			n *= 2
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, n, 10)
	}
	return fmt.Appendf(b, `],"data_offsets":[%d,%d]}`, offset, offset+m.array.Size())
}
