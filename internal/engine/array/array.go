// Package array implements tensors. An Array is a strided view of a storage,
// and the scheduler reads any such view into row-major memory.
//
// A *tensor.Tensor is an *Array under another name; a type conversion gives one from the other.
package array

import (
	"math"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Array is a view of a storage. It is immutable once a caller can see it.
type Array struct {
	dtype dtype.Type
	shape []int
	count int64

	store   *storage.Storage // nil if there is no data
	offset  int64            // in bytes, as are the strides
	strides []int64
	stored  dtype.Type
	order   dtype.Order
	whole   bool   // the array is known to be all of store, in row-major order
	steps   []step // convert the stored type to dtype; a block dtype has none (see blocks.go)

	err     error                          // why there is no data
	resolve func(call *scope.Scope) *Array // see Deferred
	call    *scope.Scope                   // if set, reads use its context; see Under
	sparse  *Sparse
	quant   *Quantization
	fields  *fieldIndex // set if the elements are records
	origin  any
	form    *Form
	tracker *Tracker // set while the array's file is being decoded
}

// Layout says where an array lies in a storage.
type Layout struct {
	DType   dtype.Type
	Order   dtype.Order
	Shape   []int   // kept, not copied
	Offset  int64   // in bytes
	Strides []int64 // in bytes, kept; nil means row-major
	Fortran bool    // with nil Strides, column-major
}

// Bytes returns how many bytes l spans, counting from its offset.
func (l Layout) Bytes() (int64, error) {
	count, err := Count(l.DType, l.Shape)
	if err == nil && l.DType.IsBlock() {
		err = l.checkBlocks()
	}
	if err != nil || l.Strides == nil || count == 0 {
		return l.DType.SizeOf(count), err
	}
	a := Array{stored: l.DType, shape: l.Shape, strides: l.Strides, count: count}
	if err := a.checkStrides(); err != nil {
		return 0, err
	}
	_, end := a.Span()
	return end, nil
}

// Count returns the number of elements in shape. It fails if their size in bytes would overflow.
func Count(t dtype.Type, shape []int) (int64, error) {
	if t.IsBlock() {
		t = dtype.Float32 // blocks are addressed as float32 elements
	}
	count, bound := int64(1), int64(max(t.Size(), 1))
	for _, dim := range shape {
		if dim < 0 {
			return 0, fault.Shape("the shape %v has a negative dimension", shape)
		}
		count *= int64(dim)
		bound = saturate.Mul(bound, int64(max(dim, 1)))
	}
	// The margin lets any conversion widen the elements.
	if bound > math.MaxInt64/32 {
		return 0, fault.Shape("the size of the shape %v overflows", shape)
	}
	return count, nil
}

// Dim converts a dimension from a file to an int.
func Dim(n int64) (int, error) {
	switch {
	case n < 0:
		return 0, fault.Damaged("a shape has the negative dimension %d", n)
	case n > math.MaxInt:
		return 0, fault.New(fault.ErrLimit, "the dimension %d is too large for this machine's int", n)
	}
	return int(n), nil
}

// New returns a view of s, having checked that it lies inside s.
func New(s *storage.Storage, l Layout) (*Array, error) {
	if err := s.Scope().Limits.CheckRank(len(l.Shape)); err != nil {
		return nil, err
	}
	if err := s.Scope().CheckAlloc(0); err != nil { // earlier arrays may have used up the budget; see Footprint
		return nil, err
	}
	count, err := Count(l.DType, l.Shape)
	if err != nil {
		return nil, err
	}
	if l.DType.IsBlock() {
		return newOfBlocks(s, l)
	}
	a := &Array{
		dtype: l.DType, shape: l.Shape, count: count,
		store: s, offset: l.Offset, strides: l.Strides, stored: l.DType, order: l.Order,
		fields: newFieldIndex(l.DType),
	}
	if count == 0 {
		a.offset, a.strides = 0, nil // files give empty tensors arbitrary offsets and strides
	}
	if a.strides == nil {
		a.strides = packedStrides(l.Shape, l.DType.Size(), l.Fortran)
	}
	return a, a.checkBounds()
}

func (a *Array) checkStrides() error {
	if len(a.strides) != len(a.shape) {
		return fault.Damaged("a tensor of shape %v has %d strides, not one for each axis", a.shape, len(a.strides))
	}
	negative := a.offset < 0
	for i, dim := range a.shape {
		if dim == 1 {
			a.strides[i] = 0
		}
		negative = negative || a.strides[i] < 0
	}
	if negative {
		return fault.Damaged("a tensor has a negative offset or stride")
	}
	return nil
}

func (a *Array) checkBounds() error {
	if err := a.checkStrides(); err != nil {
		return err
	}
	packed, size := true, int64(a.stored.Size())
	for i, dim := range slices.Backward(a.shape) {
		packed = packed && (dim == 1 || a.strides[i] == size)
		size *= int64(dim)
	}
	a.whole = packed && a.offset == 0 && size == a.store.Size() && size > 0
	if a.whole {
		return nil
	}
	if _, end := a.Span(); end > a.store.Size() {
		return fault.Damaged("a tensor of shape %v needs %d bytes, but its storage has only %d", a.shape, end, a.store.Size())
	}
	return nil
}

func packedStrides(shape []int, size int, fortran bool) []int64 {
	strides := make([]int64, len(shape))
	stride := int64(size)
	for i := range shape {
		if !fortran {
			i = len(shape) - 1 - i
		}
		if shape[i] != 1 {
			strides[i] = stride
		}
		stride *= int64(shape[i])
	}
	return strides
}

// rowMajor returns an array that has no storage yet. The caller has checked the shape.
func rowMajor(t dtype.Type, order dtype.Order, shape []int) *Array {
	a := &Array{dtype: t, stored: t, order: order, shape: shape, count: 1, strides: packedStrides(shape, t.Size(), false), fields: newFieldIndex(t)}
	for _, dim := range shape {
		a.count *= int64(dim)
	}
	a.whole = a.Size() > 0
	return a
}

// Wrap returns a row-major array over memory, which must have just the right size.
func Wrap(data []byte, t dtype.Type, order dtype.Order, shape []int) (*Array, error) {
	count, err := Count(t, shape)
	if err != nil {
		return nil, err
	}
	l := Layout{DType: t, Order: order, Shape: shape}
	need, err := l.Bytes()
	if err != nil {
		return nil, err
	}
	if need != int64(len(data)) {
		return nil, fault.Shape("the shape %v holds %d elements of %s (%d bytes), but the data has %d bytes",
			shape, count, t, need, len(data))
	}
	return New(storage.InMemory(data, scope.Default), l)
}

var (
	errMeta = fault.Type("a meta tensor has a shape and a dtype but no data")
	errZero = fault.Type("the tensor is nil, or was not made by tensor.New or a load")
)

// Meta returns a PyTorch meta tensor, which has a shape and a dtype but no data.
func Meta(t dtype.Type, shape []int) (*Array, error) { return Unreadable(t, shape, errMeta) }

// Unreadable returns an array that can be listed, but whose reads fail with why.
func Unreadable(t dtype.Type, shape []int, why error) (*Array, error) {
	count, err := Count(t, shape)
	if err != nil {
		return nil, err
	}
	return &Array{dtype: t, stored: t, shape: shape, count: count, strides: make([]int64, len(shape)), err: why, fields: newFieldIndex(t)}, nil
}

// Err returns why a cannot be read, if that is known without reading.
func (a *Array) Err() error {
	if a.store == nil && a.err == nil {
		return errZero
	}
	return a.err
}

// Broken returns an error if a has no shape or dtype, as when it is nil or failed to open.
func (a *Array) Broken() error {
	if a.dtype == "" {
		return a.Err()
	}
	return nil
}

// IsMeta reports whether a is a meta tensor or a view of one.
func (a *Array) IsMeta() bool { return a.err == errMeta } //nolint:errorlint // it is never wrapped

// DType returns the type of the elements that a read gives.
func (a *Array) DType() dtype.Type { return a.dtype }

// Shape returns the shape, which must not be changed.
func (a *Array) Shape() []int { return a.shape }

// Count returns the number of elements.
func (a *Array) Count() int64 { return a.count }

// Size returns the number of bytes that a read gives.
func (a *Array) Size() int64 { return a.dtype.SizeOf(a.count) }

// Storage returns the storage that a views, or nil if it has no data.
func (a *Array) Storage() *storage.Storage { return a.store }

// Strides returns the strides in bytes, which must not be changed. An axis of length 1 has 0.
func (a *Array) Strides() []int64 { return a.strides }

// Span returns the first byte of the storage that a views, and the one after the last.
func (a *Array) Span() (from, to int64) {
	if a.count == 0 {
		return 0, 0
	}
	to = saturate.Add(a.offset, int64(a.stored.Size()))
	for i, dim := range a.shape {
		to = saturate.Add(to, saturate.Mul(int64(dim-1), a.strides[i]))
	}
	return a.offset, to
}

// AsStored reports whether a's elements are the stored ones, byte order aside.
func (a *Array) AsStored() bool { return len(a.steps) == 0 && a.dtype == a.stored }

// Steps returns how many conversions, negations and conjugations a read applies.
func (a *Array) Steps() int { return len(a.steps) }

// Order returns the byte order of the stored elements.
func (a *Array) Order() dtype.Order { return a.order }

// Origin returns the note that a decoder left, so that its encoder can save a as the same Python class.
func (a *Array) Origin() any { return a.origin }

// SetOrigin may be called only by the decoder that is building a. Conversions
// inherit the note, and other views do not.
func (a *Array) SetOrigin(origin any) { a.origin = origin }

// At returns the array whose elements lie, without gaps, at offset in f.
func At(f *storage.File, offset int64, l Layout) (*Array, error) {
	size, err := l.Bytes()
	if err != nil {
		return nil, err
	}
	s, err := f.Stretch(offset, size)
	if err != nil {
		return nil, err
	}
	return New(s, l)
}
