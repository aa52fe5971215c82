package numpy

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/nested"
)

// An object array loads as nested lists. The outermost has a marker as its Origin:
// the global ndarray, with the arguments (checkpoint, class, shape, dtype). Its
// State is whether the file has NumPy 2's names.

// objectArray takes the items in row-major order.
func (r *reader) objectArray(class nested.Global, shape []int, descr, data any) (any, error) {
	count, err := array.Count(dtype.Uint8, shape)
	list, ok := data.(*nested.List)
	if err != nil || !ok || int64(len(list.Items)) != count {
		return nil, fault.Damaged("an object array of shape %v does not have a list of that many items", shape)
	}
	if len(shape) == 0 {
		return list.Items[0], nil
	}
	lists := int64(0) // can be many even with no items
	for axis, rows := 0, int64(1); axis < len(shape); axis++ {
		lists = saturate.Add(lists, rows)
		rows = saturate.Mul(rows, int64(shape[axis]))
	}
	if err := r.CountWork(saturate.Add(count, saturate.Mul(lists, budget.ItemWork))); err != nil {
		return nil, err
	}
	if err := r.Scope().CountValues(lists + count); err != nil {
		return nil, err
	}
	root := nest(slices.Clone(list.Items), shape)
	root.Origin = objectMarker(r.Checkpoint, class, shape, descr)
	root.Origin.State = r.numpy2
	return root, nil
}

func isFromNumPy2(l *nested.List) bool { return l.Origin != nil && l.Origin.State == true }

// ObjectRank returns how many axes the object array had that l came from, or 0.
func ObjectRank(l *nested.List) int {
	if l.Origin == nil || l.Origin.Class != ndarray || len(l.Origin.Args) != 4 {
		return 0
	}
	shape, _ := l.Origin.Args[2].(nested.Tuple)
	return len(shape)
}

func objectMarker(checkpoint bool, class nested.Global, shape []int, descr any) *nested.Object {
	args := nested.Tuple{checkpoint, pickler.Name(class.Module, class.Name), pickler.Ints(shape), descr}
	return &nested.Object{Class: ndarray, Construction: nested.Named, Args: args}
}

func nest(items []any, shape []int) *nested.List {
	if len(shape) == 1 {
		return nested.NewList(slices.Clip(items)...)
	}
	rows := make([]any, shape[0])
	for i := range rows {
		rowSize := len(items) / len(rows)
		rows[i] = nest(items[i*rowSize:][:rowSize], shape[1:])
	}
	return nested.NewList(rows...)
}

// asObjectArray returns the shape and the items of a list that came from an
// object array in the same kind of file. If its rows have changed length, the shape has one axis.
func asObjectArray(l *nested.List, checkpoint bool) (shape nested.Tuple, items []any, ok bool) {
	marker := l.Origin
	if marker == nil || marker.Construction != nested.Named || marker.Class != ndarray || len(marker.Args) != 4 || marker.Args[0] != any(checkpoint) {
		return nil, nil, false
	}
	shape, _ = marker.Args[2].(nested.Tuple)
	vector := nested.Tuple{int64(len(l.Items))}
	if len(shape) < 2 {
		return vector, l.Items, true
	}
	items = l.Items
	for _, dim := range shape[1:] {
		var inner []any
		for _, item := range items {
			row, ok := item.(*nested.List)
			if !ok || dim != any(int64(len(row.Items))) {
				return vector, l.Items, true
			}
			inner = append(inner, row.Items...)
		}
		items = inner
	}
	return append(vector, shape[1:]...), items, true
}

// ObjectArray returns a prepared tree as the array of objects that numpy.save
// would make of it, and that array's shape. Only a list has axes; it is marked in place.
func ObjectArray(tree any) (any, []int) {
	objects := newDType("O8", "|", -1, -1, objectFlags)
	list, ok := tree.(*nested.List)
	if !ok || list.Origin != nil && list.Origin.Construction != nested.Named {
		return reconstruct(false, pickler.Name(ndarray.Module, ndarray.Name), nested.Tuple{}, objects, false, nested.NewList(tree)), []int{}
	}
	dims, _, ok := asObjectArray(list, false)
	if ok {
		// The header will say that these are plain objects, but NumPy goes by the pickle.
		if descr, _ := list.Origin.Args[3].(*nested.Object); descr != nil {
			objects = descr
		}
	} else {
		dims = nested.Tuple{int64(len(list.Items))}
	}
	shape := make([]int, len(dims))
	for i, dim := range dims {
		length, _ := dim.(int64)
		shape[i] = int(length)
	}
	numpy2 := isFromNumPy2(list)
	list.Origin = objectMarker(false, ndarray, shape, objects)
	list.Origin.State = numpy2
	return list, shape
}
