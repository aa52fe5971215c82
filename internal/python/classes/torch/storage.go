package torch

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Storage is one of PyTorch's storages, as a pickle refers to it.
type Storage struct {
	Bytes *storage.Storage
	Order dtype.Order

	dtype         dtype.Type
	untyped       bool
	offset, count int64 // in elements, within Bytes
	checkpoint    bool
	vector        *tensor.Tensor // the cached result of Finalize
	unpacked      *Storage       // for types of less than a byte
}

// NewStorage returns a storage of count elements of the given class, with no Bytes yet.
func NewStorage(l *unpickle.Loader, class, count any) (*Storage, error) {
	g, _ := unpickle.NameOf(class)
	t, ok := classType(g, "Storage")
	if !ok {
		return nil, fault.Unsupported("the storage class %.100s is not known", nested.Repr(class))
	}
	n, ok := count.(int64)
	if !ok || n < 0 {
		return nil, fault.Damaged("a storage cannot have %.100s elements", nested.Repr(count))
	}
	return &Storage{dtype: t, untyped: t == dtype.Uint8 && g.Name != "ByteStorage", count: n, checkpoint: l.Checkpoint}, nil
}

// Size returns the number of bytes that s claims to have.
func (s *Storage) Size() int64 { return saturate.Mul(s.count, int64(s.dtype.Size())) }

// Part returns a slice of s. Only old files have such storage views.
func (s *Storage) Part(offset, count any) (*Storage, error) {
	from, hasOffset := offset.(int64)
	n, hasCount := count.(int64)
	if !hasOffset || !hasCount || from < 0 || n < 0 || n > s.count-from {
		return nil, fault.Damaged("a view of %.40s elements at %.40s is out of the bounds of a storage of %d", nested.Repr(count), nested.Repr(offset), s.count)
	}
	part := *s
	part.offset = s.offset + from
	part.count = n
	part.vector = nil
	part.unpacked = nil
	return &part, nil
}

func (s *Storage) String() string { return "<a storage of " + string(s.dtype) + ">" }

// Finalize makes a vector of a storage that no tensor wraps.
func (s *Storage) Finalize() (any, error) {
	if s.vector != nil {
		return s.vector, nil
	}
	n, err := array.Dim(s.count)
	if err != nil {
		return nil, err
	}
	t := s.dtype.Integer() // a storage has no scale
	a, err := s.View(t, 0, []int{n}, []int64{1})
	if err != nil {
		return nil, err
	}
	a.SetOrigin(&origin{checkpoint: s.checkpoint, storage: true, untyped: s.untyped})
	s.vector = (*tensor.Tensor)(a)
	return s.vector, nil
}

// View returns a strided array of t. The offset and strides count elements.
// It takes ownership of shape and strides.
func (s *Storage) View(t dtype.Type, offset int64, shape []int, strides []int64) (*array.Array, error) {
	size := int64(t.Size())
	if len(strides) != len(shape) {
		return nil, fault.Damaged("the shape %v has %d strides", shape, len(strides))
	}
	for i, stride := range strides {
		if stride > 0 {
			strides[i] = saturate.Mul(stride, size)
		}
	}
	start := saturate.Mul(s.offset, int64(s.dtype.Size()))
	if offset >= 0 {
		offset = saturate.Add(start, saturate.Mul(offset, size))
	}
	a, err := array.New(s.Bytes, array.Layout{DType: t, Order: s.Order, Shape: shape, Offset: offset, Strides: strides})
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	if _, end := a.Span(); end > saturate.Add(start, s.Size()) {
		return nil, fault.Damaged("a tensor of shape %v reaches past the end of its storage of %d elements", shape, s.count)
	}
	return a, nil
}

// Tensor returns an array of s as a tensor that came from PyTorch.
func (s *Storage) Tensor(offset int64, shape []int, strides []int64) (*tensor.Tensor, error) {
	a, err := s.View(s.dtype.Integer(), offset, shape, strides)
	if err != nil {
		return nil, err
	}
	a.SetOrigin(defaultOrigin(s.checkpoint))
	return (*tensor.Tensor)(a), nil
}
