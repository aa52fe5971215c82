package gguf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// header is all of one file but its tensors' data.
type header struct {
	metadata  *nested.Dict
	entries   []entry
	bigEndian bool
	alignment int64
	start     int64 // of the data
	fileSize  int64
}

// entry is a tensor as the header lists it.
type entry struct {
	name       string
	shape      []int
	typeNumber uint64
	offset     int64 // from the start of the data
}

func readHeader(src *codec.Source) (*header, error) {
	file, err := src.Section()
	if err != nil {
		return nil, err
	}
	s := &scanner{file: file, budget: src.Budget(), order: binary.LittleEndian, countSize: 8}
	s.version()
	tensors, keys := s.count(), s.count()
	h := &header{bigEndian: s.order == binary.BigEndian, fileSize: file.Size()}
	h.metadata = s.metadata(keys)
	h.entries = s.entries(tensors)
	if s.err != nil {
		return nil, s.err
	}
	h.alignment, err = alignmentOf(h.metadata, codec.ErrDamaged)
	h.start = padded(s.offset, h.alignment)
	return h, err
}

// version reads the magic and the version, which decides how all else is read.
func (s *scanner) version() {
	if string(s.take(int64(len(magic)))) != magic {
		s.check(codec.Errorf(codec.ErrDamaged, "it does not start with %s", magic))
	}
	version := uint32(s.unsigned(4))
	if version&0xffff == 0 {
		s.order = binary.BigEndian
		version = bits.ReverseBytes32(version)
	}
	if version < 1 || version > latestVersion {
		s.check(codec.Errorf(errors.ErrUnsupported, "GGUF version %d is not known; 1 to %d are", version, latestVersion))
	}
	if version == 1 {
		s.countSize = 4
	}
}

func (s *scanner) metadata(n int64) *nested.Dict {
	if !s.claim(n, s.countSize+4+1) || !s.check(s.budget.CountValues(2*n)) { // each value, and the note of its type
		return nil
	}
	metadata, types := new(nested.Dict), new(nested.Dict)
	for range n {
		key := s.text()
		d := s.valueType()
		value := s.value(d, 1)
		first, repeated := metadata.Get(key)
		if repeated && s.err == nil && !sameValue(first, value) {
			s.check(codec.Errorf(codec.ErrDamaged, "the metadata has this key twice, with different values"))
		}
		if s.err != nil {
			s.err = codec.AtKey(s.err, key)
			return nil
		}
		if repeated {
			continue
		}
		if t, ok := value.(*tensor.Tensor); ok {
			d = t.DType()
		}
		metadata.Set(key, value)
		types.Set(key, d.String())
	}
	codec.SetMetadata(metadata, typeNotes, types)
	return metadata
}

// sameValue compares two values of metadata. Floats are the same if their bits are.
func sameValue(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case *big.Int:
		b, ok := b.(*big.Int)
		return ok && a.Cmp(b) == 0
	case *nested.List:
		b, ok := b.(*nested.List)
		return ok && slices.EqualFunc(a.Items, b.Items, sameValue)
	case *tensor.Tensor:
		b, ok := b.(*tensor.Tensor)
		if !ok || a.DType() != b.DType() {
			return false
		}
		first, errA := tensor.Bytes(a)
		second, errB := tensor.Bytes(b)
		return errA == nil && errB == nil && bytes.Equal(first, second)
	}
	return a == b
}

func (s *scanner) valueType() tensor.DType {
	number := s.unsigned(4)
	if number >= uint64(len(valueTypes)) {
		s.check(codec.Errorf(codec.ErrDamaged, "metadata has no type %d", number))
		number = 0
	}
	return valueTypes[number]
}

func (s *scanner) value(d tensor.DType, depth int) any {
	switch d {
	case stringType:
		return s.text()
	case arrayType:
		return s.array(depth + 1)
	}
	n := s.unsigned(d.Size())
	switch {
	case d == tensor.Bool:
		return n != 0
	case d == tensor.Float32:
		return float64(math.Float32frombits(uint32(n)))
	case d == tensor.Float64:
		return math.Float64frombits(n)
	case d.Kind() == tensor.KindInt:
		unused := 64 - 8*d.Size()
		return int64(n<<unused) >> unused
	case n > math.MaxInt64:
		return new(big.Int).SetUint64(n)
	}
	return int64(n)
}

// array returns a tensor of numbers, which is in memory and so outlasts the file, or a list of anything else.
func (s *scanner) array(depth int) any {
	d, n := s.valueType(), s.count()
	if d != stringType && d != arrayType {
		data := s.numbers(n, d.Size())
		t, err := tensor.FromBytes(d, data, len(data)/d.Size())
		s.check(err)
		return t
	}
	if !s.check(s.budget.CheckDepth(depth)) || !s.claim(n, s.countSize) || !s.check(s.budget.CountValues(n)) {
		return nil
	}
	list := new(nested.List)
	if d == stringType { // not for nested arrays, where each level could claim the whole file
		list.Items = make([]any, 0, n)
	}
	for ; n > 0 && s.err == nil; n-- {
		list.Items = append(list.Items, s.value(d, depth))
	}
	return list
}

func (s *scanner) entries(n int64) (entries []entry) {
	if !s.claim(n, s.countSize+4+4+8) || !s.check(s.budget.CheckMembers(n)) || !s.check(s.budget.CountValues(n)) {
		return nil
	}
	for range n {
		e := entry{name: s.text(), shape: s.shape(), typeNumber: s.unsigned(4)}
		e.offset = int64(min(s.unsigned(8), math.MaxInt64/2)) // so that it can be added to
		if s.err != nil {
			s.err = codec.AtKey(s.err, e.name)
			return nil
		}
		entries = append(entries, e)
	}
	return entries
}

// shape reads dimensions, which are listed fastest first.
func (s *scanner) shape() []int {
	rank := int64(s.unsigned(4))
	if !s.claim(rank, s.countSize) || !s.check(s.budget.Reserve(8*rank)) || !s.check(s.budget.CheckRank(int(rank))) {
		return nil
	}
	shape := make([]int, rank)
	for i := range slices.Backward(shape) {
		dim := s.count()
		if dim > math.MaxInt {
			s.check(codec.Errorf(codec.ErrLimit, "the dimension %d is too large for this machine's int", dim))
		}
		shape[i] = int(dim)
	}
	return shape
}
