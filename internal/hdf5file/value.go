package hdf5file

import (
	"bytes"
	"math"
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/nested"
)

// Inert returns a value of the tree for what is only described, such as a reference.
func Inert(class string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: "HDF5", Name: class}, Args: args}
}

// style says what becomes of single numbers, and of strings of fixed length.
type style bool

const (
	asTensors style = false
	asScalars style = true
)

// About the memory that a value of the tree takes.
const (
	valueBytes  = 64
	tensorBytes = 512
)

func byteCount(t *Datatype, shape []int) int64 {
	size := t.size
	for _, n := range shape {
		size = saturate.Mul(size, int64(n))
	}
	return size
}

// value returns the tree's value for elements that are in memory.
func (f *File) value(t *Datatype, shape []int, data []byte, how style) (any, error) {
	if t.unsupported != nil {
		return nil, t.unsupported
	}
	if t.class == arrayClass {
		return f.value(t.base, slices.Concat(shape, t.axes), data, how)
	}
	if err := f.scope.Limits.CheckRank(len(shape)); err != nil {
		return nil, err
	}
	if err := f.Reserve(valueBytes); err != nil {
		return nil, err
	}
	if err := f.scope.CountValues(1); err != nil {
		return nil, err
	}
	switch {
	case !t.indirect && (t.class != stringClass || how == asTensors):
		return f.tensor(t, shape, data, how)
	case len(shape) == 0:
		return f.item(t, data)
	}
	if err := f.scope.Canceled(); err != nil {
		return nil, err
	}
	items := make([]any, 0, min(shape[0], len(data)))
	for i := range shape[0] {
		size := len(data) / shape[0]
		item, err := f.value(t, shape[1:], data[i*size:][:size], how)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return nested.NewList(items...), nil
}

// inMemory returns an array of a copy of data.
func (f *File) inMemory(t *Datatype, shape []int, data []byte) (*array.Array, error) {
	if err := f.Reserve(tensorBytes + int64(len(data))); err != nil {
		return nil, err
	}
	own := mem.Alloc(len(data))
	copy(own, data)
	t.clearPadding(own)
	a, err := array.New(storage.InMemory(own, f.scope), t.layout(shape))
	return a, fault.AsDamaged(err)
}

func (t *Datatype) layout(shape []int) array.Layout {
	return array.Layout{DType: t.DType, Order: t.order, Shape: slices.Concat(shape, t.axes)}
}

func (f *File) tensor(t *Datatype, shape []int, data []byte, how style) (any, error) {
	a, err := f.inMemory(t, shape, data)
	if err != nil {
		return nil, err
	}
	if len(shape) == 0 && how == asScalars && a.DType().IsNumber() && t.DType != dtype.Binary128 {
		return number(a)
	}
	if a.DType().Swaps(t.order, dtype.Native) != nil {
		err = array.Load([]*array.Array{a})
	}
	return bridge.Tensor(a), err
}

func number(a *array.Array) (any, error) {
	switch a.DType().Kind() {
	case dtype.Boolean:
		return only[bool](a, dtype.Bool)
	case dtype.Signed:
		return only[int64](a, dtype.Int64)
	case dtype.Float:
		return only[float64](a, dtype.Float64)
	case dtype.Complex:
		return only[complex128](a, dtype.Complex128)
	}
	n, err := only[uint64](a, dtype.Uint64)
	if n > math.MaxInt64 {
		return new(big.Int).SetUint64(n), err
	}
	return int64(n), err
}

func only[T any](a *array.Array, t dtype.Type) (element T, err error) {
	elements, err := array.Elements[T](a, t)
	if err != nil {
		return element, err
	}
	return elements[0], nil
}

// item returns one element that is a string, or has what a tensor cannot hold.
func (f *File) item(t *Datatype, data []byte) (any, error) {
	const variableString = 1
	c := f.cursor("an element", data)
	switch kind := t.flags & 0x0f; {
	case t.class == stringClass:
		data = bytes.Clone(data)
		t.clearPadding(data)
		return string(bytes.TrimRight(data, "\x00")), nil
	case t.class == compoundClass:
		return f.record(t, data)
	case t.class == referenceClass:
		return f.reference(kind, data)
	case kind == variableString:
		text, err := f.globalObject(c, c.uint32())
		return beforeNUL(text), err
	}
	count, err := array.Dim(c.uint32())
	if err != nil {
		return nil, err
	}
	items, err := f.globalObject(c, int64(count)*t.base.size)
	if err != nil {
		return nil, err
	}
	return f.value(t.base, []int{count}, items, asTensors)
}

func (f *File) record(t *Datatype, data []byte) (*nested.Dict, error) {
	fields := new(nested.Dict)
	for _, m := range t.members {
		v, err := f.value(m.typ, nil, data[m.offset:][:m.typ.size], asScalars)
		if err != nil {
			return nil, err
		}
		fields.Set(m.name, v)
	}
	return fields, nil
}

// NamedDatatype returns the value for an object that IsDatatype. It holds the type as the file encodes it.
func (o *Object) NamedDatatype() (*nested.Object, error) {
	c, err := o.require(datatypeMessage, "a datatype")
	if err != nil {
		return nil, err
	}
	return Inert("Datatype", bytes.Clone(bytes.TrimRight(c.rest, "\x00"))), nil // old headers pad their messages
}

// Release drops what only the parsing needs. The file's arrays can still be read.
func (f *File) Release() {
	f.objects = nil
	f.collections = nil
	f.shared = nil
	f.references = nil
}
