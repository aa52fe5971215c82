package safetensors

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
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
func (c Codec) Decode(src *codec.Source) (any, error) {
	file, err := src.Section()
	if err != nil {
		return nil, err
	}
	header, start, err := readHeader(src, file)
	if err != nil {
		return nil, err
	}
	root := new(nested.Dict)
	root.Grow(header.Len())
	entries := make([]entry, 0, header.Len())
	for key, value := range header.All() {
		name, _ := key.(string)
		switch {
		case name != metadataKey:
			entries = append(entries, entry{name: name})
			err = entries[len(entries)-1].parse(value, src.Budget())
		case isDictOfStrings(value):
			codec.SetMetadata(root, c.Name(), value.(*nested.Dict))
		case value != nil:
			err = codec.Errorf(codec.ErrDamaged, "the metadata is not an object of strings")
		}
		if err != nil {
			return nil, codec.AtKey(err, name)
		}
	}
	if err := checkTiling(slices.Clone(entries), file.Size()-start); err != nil {
		return nil, err
	}
	for _, e := range entries {
		t, err := e.tensor(src, start)
		if err != nil {
			return nil, codec.AtKey(err, e.name)
		}
		root.Set(e.name, t)
	}
	return root, nil
}

// readHeader returns the header and where the data starts.
func readHeader(src *codec.Source, file *io.SectionReader) (*nested.Dict, int64, error) {
	if file.Size() < lengthSize {
		return nil, 0, codec.Errorf(codec.ErrTruncated, "truncated: %d bytes are needed at byte 0, but the file has only %d", lengthSize, file.Size())
	}
	var prefix [lengthSize]byte
	if _, err := io.ReadFull(file, prefix[:]); err != nil {
		return nil, 0, err
	}
	length := int64(min(binary.LittleEndian.Uint64(prefix[:]), math.MaxInt64))
	if length > file.Size()-lengthSize {
		return nil, 0, codec.Errorf(codec.ErrTruncated, "truncated: the header is said to have %d bytes, but the file has only %d", length, file.Size())
	}
	if err := cmp.Or(src.Budget().CheckHeader(length), src.Budget().Reserve(length)); err != nil {
		return nil, 0, err
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, 0, err
	}
	parsed, err := src.ParseJSON(text)
	if errors.Is(err, codec.ErrDamaged) || errors.Is(err, codec.ErrTruncated) {
		return nil, 0, codec.Errorf(codec.ErrDamaged, "the header is not JSON: %s", err.Error())
	}
	if err != nil {
		return nil, 0, err
	}
	header, ok := parsed.(*nested.Dict)
	if !ok {
		return nil, 0, codec.Errorf(codec.ErrDamaged, "the header is %s, not a JSON object", nested.Describe(parsed))
	}
	return header, lengthSize + length, src.Budget().CheckMembers(int64(header.Len()))
}

func isDictOfStrings(v any) bool {
	entries, ok := v.(*nested.Dict)
	for _, value := range entries.All() {
		if _, isString := value.(string); !isString {
			return false
		}
	}
	return ok
}

// entry is a tensor as the header lists it.
type entry struct {
	name       string
	element    int // in elements
	shape      []int
	begin, end int64
}

func (e *entry) parse(v any, budget codec.Budget) error {
	fields, _ := v.(*nested.Dict)
	v, _ = fields.Get("dtype")
	name, named := v.(string)
	dims, shaped := naturals(fields, "shape", make([]int64, 0, 8))
	offsets, _ := naturals(fields, "data_offsets", make([]int64, 0, 2))
	if !named || !shaped || len(offsets) != 2 {
		return codec.Errorf(codec.ErrDamaged, "expected a dtype, a shape and two data_offsets, with no number negative or fractional")
	}
	e.element = elementNamed(name)
	if e.element < 0 {
		return codec.Errorf(errors.ErrUnsupported, "the dtype %.200q is not known", name)
	}
	if err := budget.CheckRank(len(dims)); err != nil {
		return err
	}
	e.begin, e.end = offsets[0], offsets[1]
	e.shape = make([]int, len(dims))
	size := uint64(elements[e.element].bits)
	for i, dim := range dims {
		if dim > math.MaxInt {
			return codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", dim)
		}
		e.shape[i] = int(dim)
		overflow, product := bits.Mul64(size, uint64(dim))
		size = product
		if overflow != 0 {
			size = math.MaxUint64
		}
	}
	if size%8 != 0 || int64(size/8) != e.end-e.begin {
		return codec.Errorf(codec.ErrDamaged, "%s of shape %v does not fill the offsets %d to %d", name, e.shape, e.begin, e.end)
	}
	return nil
}

// naturals appends the list under a key to numbers, which can then be on the caller's stack.
func naturals(fields *nested.Dict, key string, numbers []int64) ([]int64, bool) {
	v, _ := fields.Get(key)
	list, ok := v.(*nested.List)
	if !ok {
		return nil, false
	}
	for _, item := range list.Items {
		n, ok := item.(int64)
		if !ok || n < 0 {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	return numbers, true
}

// checkTiling checks the format's rule that each byte belongs to exactly one tensor.
func checkTiling(entries []entry, size int64) error {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end)) })
	end := int64(0)
	for _, e := range entries {
		if e.begin != end {
			err := codec.Errorf(codec.ErrDamaged, "its data starts at offset %d, which overlaps or leaves a gap after offset %d", e.begin, end)
			return codec.AtKey(err, e.name)
		}
		end = e.end
	}
	switch {
	case end > size:
		return codec.Errorf(codec.ErrTruncated, "truncated: the header lists %d bytes of data, but the file has only %d", end, size)
	case end < size:
		return codec.Errorf(codec.ErrDamaged, "%d bytes after the last offset belong to no tensor", size-end)
	}
	return nil
}

func (e *entry) tensor(src *codec.Source, start int64) (*tensor.Tensor, error) {
	element := elements[e.element]
	l := codec.Layout{DType: element.dtype, Shape: e.shape, Offset: start + e.begin, Name: e.name}
	last := len(l.Shape) - 1
	switch {
	case element.bits == 6:
		why := codec.Errorf(errors.ErrUnsupported, "the packing of %s is not specified", element.name)
		return src.Unreadable(l.DType, l.Shape, codec.AtKey(why, e.name))
	case element.bits == 4 && l.Shape[last]%2 == 0:
		l.Shape[last] /= 2
	case element.bits == 4: // pairs run on across rows
		l.DType = tensor.Float4E2M1FN
		l.Bits = 4
	}
	return src.TensorAt(l)
}
