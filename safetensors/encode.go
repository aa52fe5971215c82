package safetensors

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Encode implements [codec.Encoder].
func (Codec) Encode(dst *codec.Sink, tree any) error {
	if _, container := nested.Children(tree); !container {
		return codec.Errorf(codec.ErrType, "safetensors needs a name for each tensor, but got %s; put it in a map or a %w", nested.Describe(tree), codec.Cure("nested.Dict"))
	}
	members, err := membersOf(dst, tree)
	if err != nil {
		return err
	}
	return write(dst, members, tree)
}

// member is a tensor to be written.
type member struct {
	name    string
	element int // in elements
	tensor  *tensor.Tensor
}

func (m member) size() int64 { return m.tensor.Len() * int64(m.tensor.DType().Size()) }

func membersOf(dst *codec.Sink, tree any) ([]member, error) {
	leaves, err := dst.Flatten(tree)
	if err != nil {
		return nil, err
	}
	members := make([]member, len(leaves))
	for i, leaf := range leaves {
		members[i], err = memberOf(leaf)
		if err != nil {
			return nil, codec.AtKey(err, leaf.Path)
		}
	}
	return members, nil
}

func memberOf(leaf codec.Leaf) (member, error) {
	t, ok := leaf.Value.(*tensor.Tensor)
	if data, isBytes := leaf.Value.([]byte); isBytes {
		t, _ = tensor.New(data) // a vector always fits
	} else if !ok {
		return member{}, codec.Errorf(codec.ErrType, "safetensors holds only tensors, not %s; "+
			"wrap a number with tensor.Scalar, move a string to safetensors.WithMetadata, or drop it with %w", nested.Describe(leaf.Value), codec.Cure("codec.TensorsOnly"))
	}
	if leaf.Path == metadataKey || !utf8.ValidString(leaf.Path) {
		return member{}, codec.Errorf(codec.ErrType, "a tensor's name must be UTF-8, and not %s; rename it", metadataKey)
	}
	if err := codec.CheckDense(t, "safetensors"); err != nil {
		return member{}, err
	}
	element := elementFor(t.DType())
	if element < 0 || elements[element].bits == 4 && len(t.Shape()) == 0 {
		return member{}, codec.Errorf(codec.ErrType, "safetensors cannot hold a tensor of %s; convert it, or save it as .pt or .npz", t)
	}
	return member{leaf.Path, element, t}, nil
}

// write takes the tree, which may be nil, only for its metadata.
func write(dst *codec.Sink, members []member, tree any) error {
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.element, b.element), cmp.Compare(a.name, b.name)) })
	metadata, err := dst.Metadata(tree, Codec{}.Name())
	if err := cmp.Or(err, dst.CheckOptions()); err != nil {
		return err
	}
	header, err := appendMetadata(append(make([]byte, lengthSize), '{'), metadata)
	if err != nil {
		return err
	}
	size := int64(0)
	tensors := make([]*tensor.Tensor, len(members))
	for i, m := range members {
		tensors[i] = m.tensor
		header = m.appendEntry(header, size)
		size += m.size()
	}
	header = append(header, '}')
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	if len(header)-lengthSize > maxHeader {
		return codec.Errorf(codec.ErrType, "a header of %d bytes is more than the %d that safetensors allows; use %w", len(header), maxHeader, codec.Cure("registry.ShardSize"))
	}
	binary.LittleEndian.PutUint64(header, uint64(len(header)-lengthSize))
	if _, err := dst.Write(header); err != nil {
		return err
	}
	dst.Preallocate(size)
	dst.ReadAhead(tensors, binary.LittleEndian)
	for _, m := range members {
		if err := dst.WriteTensor(dst, m.tensor, binary.LittleEndian); err != nil {
			return codec.AtKey(err, m.name)
		}
	}
	return nil
}

// escaper escapes just what the official writer does, which encoding/json cannot be made to.
var escaper = sync.OnceValue(func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`}
	for control := range rune(' ') {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
})

func appendString(b []byte, s string) []byte {
	return append(append(append(b, '"'), escaper().Replace(s)...), '"')
}

// appendKey starts the next entry of the JSON object that b ends inside.
func appendKey(b []byte, key string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(appendString(b, key), ':')
}

func appendMetadata(b []byte, metadata *nested.Dict) ([]byte, error) {
	if metadata == nil {
		return b, nil
	}
	entries := make(map[string]string, metadata.Len())
	for k, v := range metadata.All() {
		key, isName := k.(string)
		value, isText := v.(string)
		if !isName || !isText {
			return nil, codec.Errorf(codec.ErrType, "safetensors' metadata holds only strings, but %.200s is %s", nested.Repr(k), nested.Describe(v))
		}
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, codec.Errorf(codec.ErrType, "the metadata entry %.200q is not UTF-8", key)
		}
		entries[key] = value
	}
	b = append(appendKey(b, metadataKey), '{')
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		b = appendString(appendKey(b, key), entries[key])
	}
	return append(b, '}'), nil
}

func (m member) appendEntry(b []byte, offset int64) []byte {
	t, shape := elements[m.element], m.tensor.Shape()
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
	return fmt.Appendf(b, `],"data_offsets":[%d,%d]}`, offset, offset+m.size())
}
