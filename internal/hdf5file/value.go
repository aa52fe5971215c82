package hdf5file

import (
	"bytes"
	"cmp"
	"math"
	"math/big"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Inert returns the tree's placeholder for what has no value of its own, such as a reference.
func Inert(class string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: "HDF5", Name: class}, Args: args}
}

// style says whether single numbers and fixed-length strings become tensors or Go scalars.
type style bool

const (
	asTensors style = false
	asScalars style = true
)

// value returns the tree's value for elements that are in memory.
func (f *File) value(t *Datatype, shape []int, data []byte, how style) (any, error) {
	if t.unsupported != nil {
		return nil, t.unsupported
	}
	if t.class == arrayClass {
		return f.value(t.base, t.withAxes(shape), data, how)
	}
	if err := cmp.Or(f.budget.CheckRank(len(shape)), f.Reserve(budget.Value), f.budget.CountValues(1)); err != nil {
		return nil, err
	}
	switch {
	case !t.indirect && (t.class != stringClass || how == asTensors):
		return f.tensor(t, shape, data, how)
	case len(shape) == 0:
		return f.item(t, data)
	}
	if err := f.src.Context().Err(); err != nil {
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

// inMemory returns a tensor of a copy of data. That is tidied, unless its items have yet to be parsed.
func (f *File) inMemory(t *Datatype, shape []int, data []byte) (*tensor.Tensor, error) {
	if err := f.Reserve(budget.Tensor + int64(len(data))); err != nil {
		return nil, err
	}
	data = append(make([]byte, 0, roundUp(int64(len(data)), 8)), data...) // which aligns it for any element
	if !t.indirect {
		t.tidy(data)
	}
	x, err := tensor.FromBytes(t.DType, data, t.withAxes(shape)...)
	return x, asDamaged(err)
}

func (f *File) tensor(t *Datatype, shape []int, data []byte, how style) (any, error) {
	x, err := f.inMemory(t, shape, data)
	if err != nil {
		return nil, err
	}
	if len(shape) > 0 || how == asTensors || !isScalar(t.DType) {
		return f.src.Track(x), nil
	}
	switch t.DType.Kind() {
	case tensor.KindBool:
		return only[bool](x)
	case tensor.KindInt:
		return only[int64](x)
	case tensor.KindFloat:
		return only[float64](x)
	case tensor.KindComplex:
		return only[complex128](x)
	}
	n, err := only[uint64](x)
	if n > math.MaxInt64 {
		return new(big.Int).SetUint64(n), err
	}
	return int64(n), err
}

// isScalar reports whether the tree has a Go scalar for a single element.
func isScalar(d tensor.DType) bool { return d.Kind() <= tensor.KindComplex && d != tensor.Binary128 }

func only[T tensor.Element](x *tensor.Tensor) (element T, err error) {
	elements, err := tensor.Values[T](x)
	if err != nil {
		return element, err
	}
	return elements[0], nil
}

// variableString is the kind of variable-length item that is not a sequence.
const variableString = 1

// item returns one element that is a string, or that a tensor cannot hold.
func (f *File) item(t *Datatype, data []byte) (any, error) {
	c := f.cursor("an element", data)
	switch kind := t.flags & 0x0f; {
	case t.class == stringClass:
		data = bytes.Clone(data)
		t.tidy(data)
		return string(bytes.TrimRight(data, "\x00")), nil
	case t.class == compoundClass:
		return f.record(t, data)
	case t.class == referenceClass:
		return f.reference(kind, data)
	case kind == variableString:
		text, err := f.globalObject(c, c.uint32())
		return string(untilNUL(text)), err
	}
	shape, err := toInts(c.uint32())
	if err != nil {
		return nil, err
	}
	items, err := f.globalObject(c, t.base.bytesOf(shape))
	if err != nil {
		return nil, err
	}
	return f.value(t.base, shape, items, asTensors)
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
	c := o.require(datatypeMessage, "a datatype")
	return Inert("Datatype", bytes.Clone(bytes.TrimRight(c.rest, "\x00"))), c.err // old headers pad their messages
}
