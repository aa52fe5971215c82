package prepare

import (
	"math/bits"
	"reflect"

	"github.com/x448/float16"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/tensor"
)

var (
	halfType  = reflect.TypeFor[float16.Float16]()
	brainType = reflect.TypeFor[tensor.BFloat16]()
)

var dtypeOfKind = map[reflect.Kind]dtype.Type{
	reflect.Bool: dtype.Bool,
	reflect.Int8: dtype.Int8, reflect.Int16: dtype.Int16, reflect.Int32: dtype.Int32, reflect.Int64: dtype.Int64,
	reflect.Uint8: dtype.Uint8, reflect.Uint16: dtype.Uint16, reflect.Uint32: dtype.Uint32, reflect.Uint64: dtype.Uint64,
	reflect.Int: dtype.Int64, reflect.Uint: dtype.Uint64,
	reflect.Float32: dtype.Float32, reflect.Float64: dtype.Float64,
	reflect.Complex64: dtype.Complex64, reflect.Complex128: dtype.Complex128,
}

// DTypeOf returns the dtype that a Go number type has in memory, and the one it
// is saved as. They differ where an int has 32 bits.
func DTypeOf(t reflect.Type) (inMemory, saved dtype.Type, ok bool) {
	switch kind := t.Kind(); {
	case t == halfType:
		return dtype.Float16, dtype.Float16, true
	case t == brainType:
		return dtype.BFloat16, dtype.BFloat16, true
	case kind == reflect.Int && bits.UintSize == 32:
		return dtype.Int32, dtype.Int64, true
	case kind == reflect.Uint && bits.UintSize == 32:
		return dtype.Uint32, dtype.Uint64, true
	}
	saved, ok = dtypeOfKind[t.Kind()]
	return saved, saved, ok
}

// maxRank stops Element on a recursive type such as "type T []T".
const maxRank = 64

// Element strips the slices and arrays off t, and returns what is left and how many there were.
func Element(t reflect.Type) (element reflect.Type, rank int) {
	for ; rank < maxRank && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array); rank++ {
		t = t.Elem()
	}
	return t, rank
}

// ArrayOf returns v as an array if it is a number, or nested slices and arrays of numbers
// whose rows have equal lengths. The array shares the memory of slices.
func ArrayOf(v reflect.Value) (a *array.Array, ok bool, err error) {
	element, rank := Element(v.Type())
	inMemory, saved, ok := DTypeOf(element)
	if !ok {
		return nil, false, nil
	}
	shape, rows, ok := Rows(v, rank)
	if !ok {
		return nil, false, nil
	}
	a, err = array.WrapRows(rows, inMemory, shape)
	if err == nil {
		a, err = a.Convert(saved)
	}
	return a, true, err
}

// Rows returns the shape of v, which is numbers nested in rank levels of slices and arrays.
// It also returns their memory in row-major order, as pieces of equal length. The pieces are
// v's own memory, unless v is an array or a number that cannot be addressed.
// It reports false if rows differ in length.
func Rows(v reflect.Value, rank int) (shape []int, rows [][]byte, ok bool) {
	if !v.CanAddr() && v.Kind() != reflect.Slice {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	shape = make([]int, rank)
	lastSlice := -1 // the innermost axis that is a slice; from there on, memory is contiguous
	for axis, t, first := 0, v.Type(), v; axis < rank; axis, t = axis+1, t.Elem() {
		if t.Kind() == reflect.Slice {
			lastSlice = axis
		}
		shape[axis] = first.Len()
		if shape[axis] > 0 {
			first = first.Index(0)
		} else {
			first = reflect.Zero(t.Elem())
		}
	}
	if lastSlice < 0 {
		return shape, [][]byte{mem.At(v.Addr().UnsafePointer(), int(v.Type().Size()))}, true
	}
	var collect func(v reflect.Value, axis int) bool
	collect = func(v reflect.Value, axis int) bool {
		ok := v.Len() == shape[axis]
		if axis == lastSlice {
			rows = append(rows, mem.At(v.UnsafePointer(), v.Len()*int(v.Type().Elem().Size())))
			return ok
		}
		for i := 0; ok && i < v.Len(); i++ {
			ok = collect(v.Index(i), axis+1)
		}
		return ok
	}
	ok = collect(v, 0)
	return shape, rows, ok
}
