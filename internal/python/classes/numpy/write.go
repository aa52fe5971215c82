package numpy

import (
	"io"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/classes/numpy/descr"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Writer turns tree values into NumPy's calls.
type Writer struct {
	checkpoint bool
	payload    func(*array.Array) pickler.Payload
	dtypes     map[dtype.Type]*nested.Object
}

// NewWriter returns a writer for a checkpoint or a plain pickle. Stream writes an array's little-endian bytes.
func NewWriter(checkpoint bool, stream func(io.Writer, *array.Array) error) *Writer {
	return &Writer{checkpoint, func(a *array.Array) pickler.Payload {
		return pickler.Payload{Size: a.Size(), WriteTo: func(w io.Writer) error { return stream(w, a) }}
	}, map[dtype.Type]*nested.Object{}}
}

// Reduce is a pickler.Reducer.
func (w *Writer) Reduce(v any) (any, error) {
	switch v := v.(type) {
	case *tensor.Tensor:
		return w.array(v)
	case *nested.List:
		if shape, items, ok := asObjectArray(v, w.checkpoint); ok {
			return reconstruct(isFromNumPy2(v), v.Origin.Args[1], shape, v.Origin.Args[3], false, nested.NewList(items...)), nil
		}
	case *nested.Object:
		if v.Class == maskedArray && v.Construction == nested.Called && len(v.Args) == 0 {
			return w.masked(v)
		}
	}
	return nil, nil
}

// The arguments of _reconstruct that NumPy ignores. A string is shorter than bytes in protocol 2.
var dummyShape, dummyType = nested.Tuple{int64(0)}, "b"

func reconstruct(numpy2 bool, class, shape, descr any, fortran bool, data any) *nested.Object {
	call := pickler.Call(multiarrayOf(numpy2), "_reconstruct", class, dummyShape, dummyType)
	call.State = nested.Tuple{int64(1), shape, descr, fortran, data}
	return call
}

// keepsMLDType reports whether a still has the ml_dtypes type that it was loaded with.
// Only then can the program that reads it be expected to have that library.
func keepsMLDType(a *array.Array) bool {
	o, ok := a.Origin().(*origin)
	return ok && o.dtype == a.DType() && slices.Contains(mlDTypes, o.dtype)
}

// CanWrite reports whether a can be written as an array.
func CanWrite(a *array.Array) bool {
	_, err := descr.Format(a.DType())
	return err == nil || keepsMLDType(a)
}

func (w *Writer) dense(t *tensor.Tensor) (*array.Array, *nested.Object, error) {
	a, err := prepare.Dense(t, "a NumPy array")
	if err != nil {
		return nil, nil, err
	}
	if keepsMLDType(a) {
		const extensionFlags = 64
		size := int64(a.DType().Size())
		return a, newDType(pickler.Name("ml_dtypes", string(a.DType())), "<", size, size, extensionFlags), nil
	}
	pickledType, err := w.dtype(a.DType())
	return a, pickledType, err
}

func (w *Writer) array(t *tensor.Tensor) (any, error) {
	a, pickledType, err := w.dense(t)
	if err != nil {
		return nil, err
	}
	o := &origin{class: ndarray}
	if CameFrom(a, w.checkpoint) {
		o = a.Origin().(*origin)
	}
	if o.class == (nested.Global{}) {
		return pickler.Call(multiarrayOf(o.numpy2), "scalar", pickledType, w.payload(a)), nil
	}
	class := pickler.Name(o.class.Module, o.class.Name)
	call := reconstruct(o.numpy2, class, pickler.Ints(a.Shape()), pickledType, o.fortran, w.payload(inOrder(a, o.fortran)))
	if o.wrapper != nil {
		call = o.wrap(call)
	}
	return call, nil
}

// wasFortran reports whether a was loaded in Fortran order. A save keeps that order, since compiled code may need it.
func (w *Writer) wasFortran(a *array.Array) bool {
	return CameFrom(a, w.checkpoint) && a.Origin().(*origin).fortran
}

// inOrder returns the view whose row-major elements are a's in C or Fortran order.
func inOrder(a *array.Array, fortran bool) *array.Array {
	if !fortran {
		return a
	}
	axes := make([]int, len(a.Shape()))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	if reversed, err := a.Permute(axes); err == nil {
		return reversed
	}
	return a // it is broken, and the read will return its error
}

func (w *Writer) masked(o *nested.Object) (any, error) {
	part := func(name string) *tensor.Tensor { return unpickle.Field[*tensor.Tensor](o.State, name) }
	mask := (*array.Array)(part("mask")).Resolve()
	data, pickledType, err := w.dense(part("data"))
	if err != nil {
		return nil, err
	} else if mask.DType() != dtype.Bool || !slices.Equal(mask.Shape(), data.Shape()) {
		return nil, fault.Type("a masked array needs a mask of bools with the shape of its data")
	}
	fill := unpickle.Field[any](o.State, "fill_value")
	if t, ok := fill.(*tensor.Tensor); ok { // a NumPy array even in a checkpoint
		fill, err = w.array(t)
		if err != nil {
			return nil, err
		}
	}
	call := pickler.Call("numpy.ma.core", "_mareconstruct",
		pickler.Name(maskedArray.Module, maskedArray.Name), pickler.Name(ndarray.Module, ndarray.Name), dummyShape, dummyType)
	fortran := w.wasFortran(data)
	call.State = nested.Tuple{
		int64(1), pickler.Ints(data.Shape()), pickledType, fortran, w.payload(inOrder(data, fortran)), w.payload(inOrder(mask, fortran)), fill,
	}
	return call, nil
}

// The flags in a dtype's state.
const (
	textFlags   = 8
	recordFlags = 16
	objectFlags = 63
)

// The indexes into a dtype's state.
const (
	versionAt, subarrayAt, namesAt, fieldsAt, flagsAt = 0, 2, 3, 4, 7
)

func newDType(code any, order string, size, alignment, flags int64) *nested.Object {
	o := pickler.Call("numpy", "dtype", code, false, true)
	o.State = nested.Tuple{int64(3), order, nil, nil, nil, size, alignment, flags}
	return o
}

func stateOf(descr *nested.Object) nested.Tuple { return descr.State.(nested.Tuple) }

func (w *Writer) dtype(t dtype.Type) (*nested.Object, error) {
	if known := w.dtypes[t]; known != nil {
		return known, nil
	}
	typeString, err := descr.Format(t)
	if err != nil {
		return nil, err
	}
	order := typeString[:1]
	code := typeString[1:]
	size := int64(t.Size())
	o := newDType(code, order, -1, -1, 0)
	switch kind := t.Kind(); {
	case kind == dtype.Record:
		o, err = w.record(t, code)
	case kind == dtype.Text:
		o = newDType(code, "<", size, 4, textFlags)
	case code[0] == 'S' || code[0] == 'V':
		o = newDType(code, order, size, 1, 0)
	case kind == dtype.DateTime || kind == dtype.TimeDelta:
		count, unit := t.Tick()
		if unit == "" {
			unit = "generic"
		}
		o.Args[0] = code[:2]
		stateOf(o)[versionAt] = int64(4)
		o.State = append(stateOf(o), nested.Tuple{nil, nested.Tuple{[]byte(unit), count, int64(1), int64(1)}})
	}
	if err == nil {
		w.dtypes[t] = o
	}
	return o, err
}

func (w *Writer) record(t dtype.Type, code string) (*nested.Object, error) {
	var names nested.Tuple
	fields := new(nested.Dict)
	flags := int64(recordFlags)
	for _, f := range t.Fields() {
		described, err := w.dtype(f.Type)
		if err != nil {
			return nil, err
		}
		inherited := stateOf(described)[flagsAt].(int64)
		flags |= inherited
		if f.Shape != nil {
			size := int64(f.Count() * f.Type.Size())
			subarray := newDType("V"+nested.Repr(size), "|", size, 1, inherited)
			stateOf(subarray)[subarrayAt] = nested.Tuple{described, pickler.Ints(f.Shape)}
			described = subarray
		}
		entry := nested.Tuple{described, int64(f.Offset)}
		if f.Title != "" {
			entry = append(entry, f.Title)
		}
		fields.Set(f.Name, entry)
		if f.Title != "" {
			fields.Set(f.Title, entry)
		}
		names = append(names, f.Name)
	}
	o := newDType(code, "|", int64(t.Size()), 1, flags)
	stateOf(o)[namesAt], stateOf(o)[fieldsAt] = names, fields
	return o, nil
}
