package hdf5

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math/big"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/hdf5write"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// data returns v as the elements of one dataset or attribute. It returns nil for a container that is no array.
func (e *encoder) data(v any) (*hdf5write.Data, error) {
	if err := e.count(v); err != nil {
		return nil, err
	}
	data, err := e.elements(v)
	if data == nil || err != nil {
		return nil, err
	}
	// Many tensors can share the dtype of a wide record, which each describes again.
	return data, cmp.Or(e.dst.Budget().Reserve(int64(len(data.Type))), e.count(string(data.Type)))
}

func (e *encoder) elements(v any) (*hdf5write.Data, error) {
	switch v := v.(type) {
	case nil:
		typ, err := hdf5write.TypeOf(tensor.Float32)
		return &hdf5write.Data{Type: typ}, err
	case string:
		return &hdf5write.Data{Type: hdf5write.String(), Items: itemsOf(v)}, nil
	case *nested.Dict:
		return nil, nil
	case *nested.List, nested.Tuple:
		return e.array(v)
	}
	t, err := tensorOf(v)
	if err != nil {
		return nil, err
	}
	return tensorData(t)
}

func tensorOf(v any) (*tensor.Tensor, error) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v, nil
	case []byte:
		return tensor.New(v)
	case bool:
		return tensor.Scalar(v), nil
	case int64:
		return tensor.Scalar(v), nil
	case float64:
		return tensor.Scalar(v), nil
	case complex128:
		return tensor.Scalar(v), nil
	case *big.Int:
		if v.IsUint64() {
			return tensor.Scalar(v.Uint64()), nil
		}
		return nil, codec.Errorf(codec.ErrType, "HDF5 cannot hold an integer of more than 64 bits; save it as a string")
	}
	return nil, codec.Errorf(codec.ErrType, "%s cannot be saved as HDF5; remove it, or keep only the tensors with %w", nested.Describe(v), codec.Cure("codec.TensorsOnly"))
}

func tensorData(t *tensor.Tensor) (*hdf5write.Data, error) {
	if err := cmp.Or(t.Err(), codec.CheckDense(t, "HDF5")); err != nil {
		return nil, err
	}
	shape := t.Shape()
	if len(shape) > hdf5write.MaxRank {
		return nil, codec.Errorf(codec.ErrType, "HDF5 holds at most %d axes, not %d; reshape it", hdf5write.MaxRank, len(shape))
	}
	if t.DType().Kind() == tensor.KindText {
		return &hdf5write.Data{Type: hdf5write.String(), Shape: shape, Items: textOf(t)}, nil
	}
	typ, err := hdf5write.TypeOf(t.DType())
	return &hdf5write.Data{Type: typ, Shape: shape, Tensor: t}, err
}

// textOf reads the strings of a tensor of text, a part at a time.
func textOf(t *tensor.Tensor) iter.Seq2[any, error] {
	const partBytes = 4 << 20
	return func(yield func(any, error) bool) {
		flat, err := t.Reshape(int(t.Len()))
		step := max(1, partBytes/max(1, t.DType().Size()))
		for first := 0; first < int(t.Len()) && err == nil; first += step {
			var part *tensor.Tensor
			var texts []string
			if part, err = flat.Slice(0, first, min(first+step, int(t.Len()))); err == nil {
				texts, err = tensor.Strings(part)
			}
			for _, text := range texts {
				if !yield(text, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// itemsOf yields what nested lists hold, in row-major order. Any other value is its own only item.
func itemsOf(v any) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) { eachItem(v, yield) }
}

func eachItem(v any, yield func(any, error) bool) bool {
	items, isList := nested.Items(v)
	for _, item := range items {
		if !eachItem(item, yield) {
			return false
		}
	}
	return isList || yield(v, nil)
}

// array returns nested lists as one array, if their rows are of one length and their items of one type.
func (e *encoder) array(list any) (*hdf5write.Data, error) {
	var shape []int
	first := list
	for items, ok := nested.Items(first); ok; items, ok = nested.Items(first) {
		if shape = append(shape, len(items)); len(shape) > hdf5write.MaxRank {
			return nil, nil
		}
		first = "" // the type of an empty array, which is read as a list again
		if len(items) > 0 {
			first = items[0]
		}
	}
	want := itemTypeOf(first)
	if want == (itemType{}) {
		return nil, nil
	}
	if uniform, err := e.isUniform(list, shape, want); !uniform {
		return nil, err
	}
	switch {
	case want.text:
		return &hdf5write.Data{Type: hdf5write.String(), Shape: shape, Items: itemsOf(list)}, nil
	case want.vector:
		typ, err := hdf5write.TypeOf(want.dtype)
		return &hdf5write.Data{Type: hdf5write.SequenceOf(typ), Shape: shape, Items: itemsOf(list)}, err
	}
	return e.numbers(list, shape, want.dtype)
}

// itemType is the type of an item of a list. The zero value means that no array can hold it.
type itemType struct {
	dtype        tensor.DType
	text, vector bool
}

// maxVectorBytes bounds a variable-length item, which is neither sliced nor compressed, and is read whole.
const maxVectorBytes = 16 << 20

func itemTypeOf(v any) itemType {
	switch v := v.(type) {
	case string:
		return itemType{text: true}
	case bool:
		return itemType{dtype: tensor.Bool}
	case int64:
		return itemType{dtype: tensor.Int64}
	case float64:
		return itemType{dtype: tensor.Float64}
	case complex128:
		return itemType{dtype: tensor.Complex128}
	case *tensor.Tensor:
		d := v.DType()
		if len(v.Shape()) == 1 && d.Kind() != tensor.KindText && v.Len()*int64(d.Size()) <= maxVectorBytes && codec.CheckDense(v, "") == nil {
			return itemType{dtype: d, vector: true}
		}
	}
	return itemType{}
}

// isUniform reports whether a list has the shape, and only items of the wanted type.
func (e *encoder) isUniform(list any, shape []int, want itemType) (bool, error) {
	items, isList := nested.Items(list)
	if len(shape) == 0 {
		return itemTypeOf(list) == want, nil
	}
	if !isList || len(items) != shape[0] {
		return false, nil
	}
	for _, item := range items {
		if err := e.count(item); err != nil {
			return false, err
		}
		if uniform, err := e.isUniform(item, shape[1:], want); !uniform {
			return false, err
		}
	}
	return true, nil
}

func (e *encoder) numbers(list any, shape []int, d tensor.DType) (*hdf5write.Data, error) {
	size := int64(d.Size())
	for _, n := range shape {
		size *= int64(n)
	}
	if err := e.dst.Budget().Reserve(size); err != nil {
		return nil, err
	}
	elements := make([]byte, 0, size)
	for item := range itemsOf(list) {
		elements, _ = binary.Append(elements, binary.LittleEndian, item) // only another type is an error
	}
	t, err := tensor.FromBytes(d, elements, shape...)
	if err != nil {
		return nil, err
	}
	return tensorData(t)
}
