package record

import (
	"math/big"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/tensor"
)

func tensorAt(n *node) (*array.Array, bool) {
	if n.Leaf == nil || !n.Leaf.IsTensor() {
		return nil, false
	}
	return bridge.Array(n.Leaf.Value.(*tensor.Tensor)), true
}

// arrayAt returns the tensor at n, or one made of its numbers. It returns nil,
// and no error, if n has anything else.
func (p *planner) arrayAt(n *node) (*array.Array, error) {
	if a, ok := tensorAt(n); ok {
		return a, a.Broken()
	}
	if n.Tensors > 0 && !n.Scalar() {
		return nil, nil
	}
	bytes := int64(0)
	for leaf := range n.All() {
		bytes += numberBytes + copyBytes(leaf.Value)
	}
	if !p.reserveCopy(bytes) {
		return nil, p.stop
	}
	v, err := n.Value()
	if err != nil || v == nil {
		return nil, err
	}
	data, isBytes := v.([]byte)
	if isBytes {
		v = slices.Clone(data)
	}
	if a, ok, err := prepare.ArrayOf(reflect.ValueOf(v)); ok {
		if err == nil && !isBytes && len(a.Shape()) > 0 {
			a.Storage().Share() // it wraps a slice of the tree
		}
		return a, err
	}
	return arrayFromLists(v)
}

// applyLayout permutes a's axes as a tag says, and checks its shape.
func applyLayout(a *array.Array, layout *fields.Layout) (*array.Array, error) {
	if layout == nil {
		return a, nil
	}
	stored := a.Shape()
	if layout.Axes != nil {
		if len(layout.Axes) != len(stored) {
			return nil, fault.Shape("the shape is %v, but the tag reorders %d axes", stored, len(layout.Axes))
		}
		var err error
		a, err = a.Permute(layout.Axes)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case layout.Fits(a.Shape()):
		return a, nil
	case layout.Axes != nil:
		return nil, fault.Shape("the shape is %v, reordered to %v, but the tag says %s", stored, a.Shape(), layout.Pattern())
	}
	return nil, fault.Shape("the shape is %v, but the tag says %s", stored, layout.Pattern())
}

// checkNoLayout returns an error for a layout tag on a value that is not a tensor, where it would be ignored.
func checkNoLayout(layout *fields.Layout, holdsTensors bool) error {
	if layout == nil || layout.Axes == nil && !holdsTensors {
		return nil
	}
	return fault.Type("transpose, permute and shape are for a tensor; put them in the tag of the tensor's own field")
}

// rejectLayout reports, as a problem, a tag on a field that takes n as a group of values.
func (p *planner) rejectLayout(n *node, s slot) bool {
	err := checkNoLayout(s.layout, n.Tensors > 0)
	if err != nil {
		p.reject(n, s, err)
	}
	return err != nil
}

// numberTypes are the element types that arrayFromLists chooses from, narrowest first.
var numberTypes = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[int64](), reflect.TypeFor[uint64](), reflect.TypeFor[float64](), reflect.TypeFor[complex128](),
}

// arrayFromLists makes a tensor of nested lists of numbers, with the dtype that NumPy would choose.
func arrayFromLists(tree any) (*array.Array, error) {
	const maxRank = 64
	var shape []int
	for items, ok := nested.Items(tree); ok; items, ok = nested.Items(items[0]) {
		shape = append(shape, len(items))
		if len(items) == 0 {
			break
		} else if len(shape) > maxRank {
			return nil, nil
		}
	}
	count, widest := 0, 0
	ragged := false
	ok := eachNumber(tree, shape, &ragged, func(v any) bool {
		kind := numberKind(v)
		count++
		widest = max(widest, kind)
		return kind >= 0
	})
	if ragged {
		return nil, fault.Shape("the lists differ in length, so they do not form a tensor of shape %v", shape)
	} else if !ok {
		return nil, nil
	}
	element := numberTypes[widest]
	if count == 0 {
		element = reflect.TypeFor[float64]()
	}
	values := reflect.MakeSlice(reflect.SliceOf(element), count, count)
	var err error
	i := 0
	if !eachNumber(tree, shape, &ragged, func(v any) (ok bool) {
		ok, err = setScalar(values.Index(i), v)
		i++
		return ok && err == nil
	}) {
		return nil, err
	}
	t, _, _ := prepare.DTypeOf(element)
	return array.Wrap(mem.At(values.UnsafePointer(), count*t.Size()), t, dtype.Native, shape)
}

func numberKind(v any) int {
	if v == nil {
		return -1
	} else if _, ok := v.(*big.Int); !ok {
		v, _ = prepare.Scalar(reflect.ValueOf(v))
	}
	if _, ok := v.(*big.Int); ok {
		v = uint64(0)
	}
	return slices.Index(numberTypes, reflect.TypeOf(v))
}

func eachNumber(tree any, shape []int, ragged *bool, visit func(any) bool) bool {
	if len(shape) == 0 {
		return visit(tree)
	}
	items, ok := nested.Items(tree)
	if !ok || len(items) != shape[0] {
		*ragged = true
		return false
	}
	for _, item := range items {
		if !eachNumber(item, shape[1:], ragged, visit) {
			return false
		}
	}
	return true
}
