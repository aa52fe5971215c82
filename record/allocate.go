package record

import (
	"reflect"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// allocSize returns the bytes that allocate takes for a t.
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

// allocate gives the slices in v, which is zero, the lengths in shape. Each
// level has one backing array. If the elements are numbers, it returns their
// memory, which the caller must fill.
func allocate(v reflect.Value, shape []int, numbers bool) []byte {
	backing := carve(v, shape, func(t reflect.Type, count int) reflect.Value { return makeSlice(t, count, numbers) })
	switch {
	case !numbers:
		return nil
	case !backing.IsValid():
		return memoryOf(v)
	}
	data := mem.At(backing.UnsafePointer(), backing.Len()*int(backing.Type().Elem().Size()))
	mem.Advise(data)
	return data
}

// carve gives the slices in v the lengths in shape, each level out of one slice
// from backingFor. It returns that of the last level, if there is any.
func carve(v reflect.Value, shape []int, backingFor func(t reflect.Type, count int) reflect.Value) reflect.Value {
	level := v // what holds the slices of the next level
	count := 1
	depth := 0 // of arrays between those and the slices
	var backing reflect.Value
	t := v.Type()
	for _, dim := range shape {
		count *= dim
		depth++
		if t.Kind() == reflect.Slice {
			backing = backingFor(t, count)
			next := 0
			forEachAtDepth(level, depth-1, func(row reflect.Value) {
				row.Set(backing.Slice3(next, next+dim, next+dim))
				next += dim
			})
			level = backing
			depth = 1
		}
		t = t.Elem()
	}
	return backing
}

func makeSlice(t reflect.Type, count int, numbers bool) reflect.Value {
	const large = 1 << 16
	if element := t.Elem(); numbers && count >= large && element.Kind() != reflect.Slice && element.Kind() != reflect.Array {
		data := mem.Unzeroed(count * int(element.Size()))
		return reflect.SliceAt(element, reflect.ValueOf(data).UnsafePointer(), count).Convert(t)
	}
	return reflect.MakeSlice(t, count, count)
}

// forEachAtDepth calls fn for each value that lies depth levels inside v.
func forEachAtDepth(v reflect.Value, depth int, fn func(reflect.Value)) {
	if depth == 0 {
		fn(v)
		return
	}
	for i := range v.Len() {
		forEachAtDepth(v.Index(i), depth-1, fn)
	}
}
