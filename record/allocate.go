package record

import (
	"reflect"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// destination returns the memory to read into, and allocates it if needed. The fill must have at most one row.
func (f *fill) destination() []byte {
	switch {
	case f.made.IsValid():
		return allocateNumbers(f.made, f.shape)
	case f.rows == nil:
		f.rows = [][]byte{mem.Unzeroed(int(f.array.Size()))}
	}
	return f.rows[0]
}

// result returns what a fill has read into its new buffer.
func (f *fill) result(sc *scope.Scope) *array.Array {
	layout := array.Layout{DType: f.array.DType(), Order: dtype.Native, Shape: f.array.Shape()}
	a, _ := array.New(storage.InMemory(f.rows[0], sc.Detached()), layout) // the buffer has exactly that size
	a.SetOrigin(f.array.Origin())
	return a
}

// headerBytes returns the memory that a fill's new slices take besides their elements.
func (f *fill) headerBytes() int64 {
	if !f.made.IsValid() {
		return 0
	}
	return max(0, allocSize(f.made.Type(), f.shape)-f.array.Size())
}

// allocSize returns how many bytes allocate needs for a value of type t.
func allocSize(t reflect.Type, shape []int) (bytes int64) {
	count := int64(1)
	for _, dim := range shape {
		count = saturate.Mul(count, int64(dim))
		if t.Kind() == reflect.Slice {
			bytes = saturate.Add(bytes, saturate.Mul(count, int64(max(t.Elem().Size(), 1))))
		}
		t = t.Elem()
	}
	return bytes
}

// allocate gives the slices in v, which is zero, the lengths in shape. All slices of one level
// share a backing slice from makeSlice. It returns the innermost backing slice, if there is one.
func allocate(v reflect.Value, shape []int, makeSlice func(t reflect.Type, length, capacity int) reflect.Value) (backing reflect.Value) {
	count := 1
	t := v.Type()
	for axis, dim := range shape {
		if t.Kind() == reflect.Slice {
			backing = makeSlice(t, count*dim, count*dim)
			for i := range count {
				elementAt(v, shape[:axis], i).Set(backing.Slice3(i*dim, (i+1)*dim, (i+1)*dim))
			}
		}
		count *= dim
		t = t.Elem()
	}
	return backing
}

// allocateNumbers allocates slices of numbers, and returns their memory. It may not be zeroed, so the caller must fill it.
func allocateNumbers(v reflect.Value, shape []int) []byte {
	const large = 1 << 16
	backing := allocate(v, shape, func(t reflect.Type, count, _ int) reflect.Value {
		if count < large || isListType(t.Elem()) {
			return reflect.MakeSlice(t, count, count)
		}
		return sliceOver(t, count, mem.Unzeroed(count*int(t.Elem().Size())))
	})
	if !backing.IsValid() {
		return memoryOf(v)
	}
	data := mem.At(backing.UnsafePointer(), backing.Len()*int(backing.Type().Elem().Size()))
	mem.Advise(data)
	return data
}

// allocateOver makes the slices in v point into data. Only the headers of rows are new.
func allocateOver(v reflect.Value, shape []int, data []byte) {
	allocate(v, shape, func(t reflect.Type, count, _ int) reflect.Value {
		if _, rank := prepare.Element(t); hasSlice(t.Elem(), rank-1) {
			return reflect.MakeSlice(t, count, count)
		}
		return sliceOver(t, count, data)
	})
}

func sliceOver(t reflect.Type, count int, data []byte) reflect.Value {
	return reflect.SliceAt(t.Elem(), reflect.ValueOf(data).UnsafePointer(), count).Convert(t)
}

// elementAt returns element i, in row-major order, of slices and arrays that have the given shape.
func elementAt(v reflect.Value, shape []int, i int) reflect.Value {
	if len(shape) == 0 {
		return v
	}
	last := len(shape) - 1
	return elementAt(v, shape[:last], i/shape[last]).Index(i % shape[last])
}

// memoryOf returns the bytes of an addressable value that holds no pointer.
func memoryOf(v reflect.Value) []byte { return mem.At(v.Addr().UnsafePointer(), int(v.Type().Size())) }
