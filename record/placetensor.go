package record

import (
	"cmp"
	"math/big"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/tensor"
)

// tensorPlacer plans the reads of tensors, into fields of any type.
type tensorPlacer struct {
	*plan
	meter  *meter
	custom *customTypes

	castFloats         dtype.Type
	exactDTypes, share bool
	closes             bool // the file will be closed, so no result may depend on it
}

// tensor puts a tensor into a Tensor, a *Tensor or an interface.
func (p *tensorPlacer) tensor(n *node, s slot) error {
	a, err := p.arrayAt(n)
	if err == nil {
		a, err = applyLayout(a, s.layout)
	}
	if err != nil {
		return err
	}
	var old *array.Array
	if v := reflect.Indirect(s.v); v.Kind() == reflect.Struct {
		old = (*array.Array)(v.Addr().Interface().(*tensor.Tensor)).Resolve()
	}
	return p.assign(&assignment{site: site{n, s.at}, array: a, dst: s.v, old: old})
}

// assign adds an assignment to the plan, with CastFloats applied.
func (p *tensorPlacer) assign(to *assignment) (err error) {
	p.assignments = append(p.assignments, to)
	if p.castFloats != "" {
		if err := stored.CheckCast(to.array); err != nil {
			return err
		}
	}
	if to.cast = p.castFloats != "" && to.array.DType().ReadsAsFloat(); !to.cast {
		return nil
	}
	a, err := to.array.Convert(p.castFloats)
	if err == nil && a != to.array && a.Sparse() != nil {
		a, err = array.NewSparse(*a.Sparse(), a.Shape()) // rebuilt, so that its dense form reads the converted values
	}
	if err == nil {
		to.array = a
	}
	return err
}

// castTree returns a copy of a tree with a placeholder for each floating tensor. The commit puts the cast tensor there.
func (p *tensorPlacer) castTree(tree any, at site) (any, error) {
	var castErr error
	replace := func(t *tensor.Tensor) *tensor.Tensor {
		a := (*array.Array)(t).ResolveDuring(p.meter.scope)
		if !a.DType().ReadsAsFloat() {
			return t
		}
		placeholder := tensor.Scalar(false)
		castErr = cmp.Or(castErr, p.assign(&assignment{site: at, array: a, dst: reflect.ValueOf(placeholder).Elem()}))
		return placeholder
	}
	tree, _, err := prepare.Tree(tree, p.meter.scope, prepare.Rules{Tensor: replace})
	return tree, cmp.Or(err, castErr)
}

// fillTensorsInPlace changes an assignment into a fill if the field already has a tensor that owns its memory.
// It runs after the matching, since a tensor that two fields hold must be replaced instead.
func (p *tensorPlacer) fillTensorsInPlace() (failures []failure) {
	holders := map[*storage.Storage]int{}
	for _, to := range p.assignments {
		if to.old != nil {
			holders[to.old.Storage()]++
		}
	}
	p.assignments = slices.DeleteFunc(p.assignments, func(to *assignment) bool {
		if to.old == nil || holders[to.old.Storage()] > 1 {
			return false
		}
		memory, ok := ownMemory(to.old)
		if !ok {
			return false
		}
		a, wanted := to.array, to.old.DType()
		var err error
		switch {
		case !slices.Equal(a.Shape(), to.old.Shape()):
			err = wrongShape(a.Shape(), to.old.Shape())
		case to.cast && a.DType() != wanted:
			return false
		case p.exactDTypes && a.DType() != wanted:
			err = errInexact(a.DType(), wanted)
		default:
			a, err = convertForGo(a, wanted)
		}
		if err != nil {
			failures = append(failures, failure{to.site, err})
		} else {
			p.fills = append(p.fills, &fill{site: to.site, array: a, rows: [][]byte{memory}})
		}
		return true
	})
	return failures
}

// ownMemory returns the elements of a plain tensor that covers its whole
// storage and shares it with no other.
func ownMemory(a *array.Array) ([]byte, bool) {
	s := a.Storage()
	if s == nil || !s.IsMemory() || s.Shared() || a.Quantization() != nil {
		return nil, false
	}
	memory, err := a.Direct()
	return memory, err == nil && int64(len(memory)) == s.Size()
}

// arrayAt returns the tensor at n, or one made of the numbers there.
func (p *tensorPlacer) arrayAt(n *node) (*array.Array, error) {
	if a := n.Array(); a != nil {
		return a, a.Broken()
	}
	if n.Tensors > 0 && !n.Scalar() {
		return nil, errMismatch
	}
	size := int64(0)
	for leaf := range n.All() {
		size += budget.Item + copyBytes(leaf.Value)
	}
	if err := p.meter.reserveCopy(size); err != nil {
		return nil, err
	}
	v, err := n.Value()
	if err != nil || v == nil {
		return nil, cmp.Or(err, errMismatch)
	}
	data, isBytes := v.([]byte)
	if isBytes {
		v = slices.Clone(data)
	}
	a, ok, err := prepare.ArrayOf(reflect.ValueOf(v))
	if !ok {
		return arrayFromLists(v)
	}
	if err == nil && !isBytes && len(a.Shape()) > 0 {
		a.Storage().Share() // it wraps a slice of the tree
	}
	return a, err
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
		}
		if len(shape) > maxRank {
			return nil, errMismatch
		}
	}
	count, widest := 0, 0
	err := eachItem(tree, shape, 0, func(v any) error {
		kind := numberKind(v)
		if kind < 0 {
			return errMismatch
		}
		count++
		widest = max(widest, kind)
		return nil
	})
	if err != nil {
		return nil, err
	}
	element := numberTypes[widest]
	if count == 0 {
		element = reflect.TypeFor[float64]()
	}
	values := reflect.MakeSlice(reflect.SliceOf(element), count, count)
	next := -1
	err = eachItem(tree, shape, 0, func(v any) error {
		next++
		return setScalar(values.Index(next), v)
	})
	if err != nil {
		return nil, err
	}
	t, _, _ := prepare.DTypeOf(element)
	return array.Wrap(mem.At(values.UnsafePointer(), count*t.Size()), t, dtype.Native, shape)
}

// numberKind returns the index in numberTypes of the type that holds v, or -1.
func numberKind(v any) int {
	if _, isBig := v.(*big.Int); !isBig && v != nil {
		v, _ = prepare.Scalar(reflect.ValueOf(v))
	}
	if _, isBig := v.(*big.Int); isBig {
		v = uint64(0)
	}
	return slices.Index(numberTypes, reflect.TypeOf(v))
}

// eachItem visits the innermost items of nested lists, which must have the shape from axis on.
func eachItem(tree any, shape []int, axis int, visit func(any) error) error {
	if axis == len(shape) {
		return visit(tree)
	}
	items, ok := nested.Items(tree)
	if !ok || len(items) != shape[axis] {
		return fault.Shape("the lists differ in length, so they do not form a tensor of shape %v", shape)
	}
	for _, item := range items {
		if err := eachItem(item, shape, axis+1, visit); err != nil {
			return err
		}
	}
	return nil
}
