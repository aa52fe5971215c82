package safetensors

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pyjson"
	"github.com/tensorio/tensorio/nested"
)

const (
	lengthSize = 8
	maxHeader  = 100_000_000 // the official reader's bound
)

// Recognize reports whether src starts with a plausible length and a JSON object.
func (Codec) Recognize(src *codec.Source) bool {
	head, err := src.Head()
	if err != nil || len(head) < lengthSize+2 {
		return false
	}
	length := binary.LittleEndian.Uint64(head)
	return length >= 2 && length <= maxHeader && head[lengthSize] == '{' && slices.Contains([]byte("\"} \t\r\n"), head[lengthSize+1])
}

// Decode implements [codec.Decoder].
func (Codec) Decode(src *codec.Source) (any, error) {
	in := (*source.Source)(src)
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	header, start, err := readHeader(f)
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	root.Grow(header.Len())
	entries := make([]entry, 0, header.Len())
	for key, value := range header.All() {
		name, _ := key.(string)
		if name == metadataKey {
			root.Origin, err = parseMetadata(value)
		} else {
			entries = append(entries, entry{name: name})
			err = entries[len(entries)-1].parse(value, &in.Scope().Limits)
		}
		if err != nil {
			return nil, fault.AtKey(err, name)
		}
	}
	if err := checkTiling(slices.Clone(entries), f.Size()-start); err != nil {
		return nil, err
	}
	for _, e := range entries {
		a, err := e.array(f, start)
		if err != nil {
			return nil, fault.AtKey(err, e.name)
		}
		root.Set(e.name, in.Keep(a))
	}
	return root, nil
}

// readHeader returns the header and where the data starts.
func readHeader(f *storage.File) (*nested.Dict, int64, error) {
	var prefix [lengthSize]byte
	if err := f.Fill(prefix[:], 0); err != nil {
		return nil, 0, err
	}
	length := int64(min(binary.LittleEndian.Uint64(prefix[:]), math.MaxInt64))
	if length > f.Size()-lengthSize {
		return nil, 0, fault.Truncated("the header is said to have %d bytes, but the file has only %d", length, f.Size())
	}
	if err := cmp.Or(f.Scope().Limits.CheckHeader(length), f.Scope().Reserve(length)); err != nil {
		return nil, 0, err
	}
	text := make([]byte, length)
	if err := f.Fill(text, lengthSize); err != nil {
		return nil, 0, err
	}
	parsed, err := pyjson.Parse(text, f.Scope())
	if errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrTruncated) {
		return nil, 0, fault.Damaged("the header is not JSON: %s", err.Error())
	} else if err != nil {
		return nil, 0, err
	}
	header, ok := parsed.(*nested.Dict)
	if !ok {
		return nil, 0, fault.Damaged("the header is %s, not a JSON object", nested.Describe(parsed))
	}
	return header, lengthSize + length, f.Scope().Limits.CheckMembers(int64(header.Len()))
}

func parseMetadata(v any) (*nested.Object, error) {
	if v == nil {
		return nil, nil
	}
	entries, ok := v.(*nested.Dict)
	for _, value := range entries.All() {
		if _, isString := value.(string); !isString {
			ok = false
		}
	}
	if !ok {
		return nil, fault.Damaged("the metadata is not an object of strings")
	}
	return &nested.Object{Class: metadataNote, Construction: nested.Named, State: entries}, nil
}

// entry is a tensor as the header lists it.
type entry struct {
	name       string
	element    int // in elements
	shape      []int
	begin, end int64
}

func (e *entry) parse(v any, limits *limit.Limits) error {
	fields, _ := v.(*nested.Dict)
	v, _ = fields.Get("dtype")
	name, named := v.(string)
	dims, shaped := naturals(fields, "shape")
	offsets, _ := naturals(fields, "data_offsets")
	if !named || !shaped || len(offsets) != 2 {
		return fault.Damaged("expected a dtype, a shape and two data_offsets, with no number negative or fractional")
	}
	if e.element = elementNamed(name); e.element < 0 {
		return fault.Unsupported("the dtype %s is not known", fault.Quote(name))
	}
	if err := limits.CheckRank(len(dims)); err != nil {
		return err
	}
	e.begin, e.end, e.shape = offsets[0], offsets[1], make([]int, len(dims))
	bits := elements[e.element].bits
	for i, dim := range dims {
		var err error
		if e.shape[i], err = array.Dim(dim); err != nil {
			return err
		}
		bits = saturate.Mul(bits, dim)
	}
	if bits%8 != 0 || bits/8 != e.end-e.begin {
		return fault.Damaged("%s of shape %v does not fill the offsets %d to %d", name, dims, e.begin, e.end)
	}
	return nil
}

func naturals(fields *nested.Dict, key string) ([]int64, bool) {
	v, _ := fields.Get(key)
	list, ok := v.(*nested.List)
	if !ok {
		return nil, false
	}
	numbers := make([]int64, len(list.Items))
	for i, item := range list.Items {
		if numbers[i], ok = item.(int64); !ok || numbers[i] < 0 {
			return nil, false
		}
	}
	return numbers, true
}

// checkTiling holds the format's rule that each byte belongs to exactly one tensor.
func checkTiling(entries []entry, size int64) error {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end)) })
	end := int64(0)
	for _, e := range entries {
		if e.begin != end {
			err := fault.Damaged("its data starts at offset %d, which overlaps or leaves a gap after offset %d", e.begin, end)
			return fault.AtKey(err, e.name)
		}
		end = e.end
	}
	switch {
	case end > size:
		return fault.Truncated("the header lists %d bytes of data, but the file has only %d", end, size)
	case end < size:
		return fault.Damaged("%d bytes after the last offset belong to no tensor", size-end)
	}
	return nil
}

func (e *entry) array(f *storage.File, start int64) (*array.Array, error) {
	size, t := e.end-e.begin, elements[e.element]
	s, err := f.Member(storage.Member{Name: e.name, Offset: start + e.begin, Stored: size, Size: size})
	if err != nil {
		return nil, err
	}
	last := len(e.shape) - 1
	switch {
	case t.bits == 6:
		return array.Unreadable(t.dtype, e.shape, s.WrapErr(fault.Unsupported("the packing of %s is not specified", t.name)))
	case t.bits == 4 && e.shape[last]%2 == 0:
		e.shape[last] /= 2
	case t.bits == 4: // pairs run on across rows
		bytes, err := array.BytesOf(s)
		if err != nil {
			return nil, err
		}
		return array.Unpack(bytes, 4, dtype.Float4E2M1FN, e.shape)
	}
	return array.New(s, array.Layout{DType: t.dtype, Shape: e.shape})
}
