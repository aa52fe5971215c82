package record

import (
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// decodeElements puts a tensor into Go's slices, arrays and scalars. It reports
// false if n is not to be treated as a tensor, or s is none of those.
func (p *planner) decodeElements(n *node, s slot) bool {
	element, rank := prepare.Element(s.v.Type())
	to, saved, numeric := prepare.DTypeOf(element)
	_, isTensor := tensorAt(n)
	if !isTensor && (!numeric || !needsTensor(n, s, element, rank)) {
		return false
	}
	a, err := p.arrayAt(n)
	if a == nil && err == nil {
		return false
	}
	var each elementReader
	if err == nil {
		each = p.elementReader(a.DType(), element)
		if each == nil && !numeric {
			return rank > 0 && p.decodeTextAsList(n, s, a)
		}
		a, err = applyLayout(a, s.layout)
	}
	switch {
	case err != nil:
	case each != nil:
		err = p.planEach(n, s, a, each)
	case a.DType().IsBlock() && to == dtype.Uint8:
		err = fault.Type("%s does not go into %v; for its bytes, load a *tensor.Tensor and call Blocks", a.DType(), s.v.Type())
	case looksLikeHalf(a.DType(), to):
		if p.decodeByDefault(n, s) {
			return true
		}
		err = fault.Type("%s does not go into %v, which may be meant to hold bits; use float16.Float16, "+
			"tensor.BFloat16 or a record.Converter%s", a.DType(), s.v.Type(), p.registered())
	case isTensor && p.exactDTypes && a.DType() != saved:
		err = errInexact(a.DType(), saved)
	default:
		a, err = a.ForGo(to)
		if err == nil {
			err = p.planFill(n, s, a, !isTensor)
		}
	}
	if err != nil {
		p.reject(n, s, err)
	} else {
		p.markAllUsed(n, s, false)
	}
	return true
}

func errInexact(from, to dtype.Type) error {
	return fault.Type("the dtype is %s, but the field's is %s, and record.ExactDTypes forbids converting", from, to)
}

// needsTensor reports whether plain numbers must first become a tensor:
// for a tag, to be flattened, or because they are bytes or a Go slice.
func needsTensor(n *node, s slot, element reflect.Type, rank int) bool {
	if n.Tensors > 0 {
		return false
	}
	if n.Scalar() {
		if _, isBytes := n.Leaf.Value.([]byte); isBytes {
			return rank == 1 && element.Kind() == reflect.Uint8
		}
		_, depth := prepare.Element(reflect.TypeOf(n.Leaf.Value))
		return depth > 0 || s.layout != nil
	}
	return n.IsList() && (s.layout != nil || rank == 1 && len(n.Children) > 0 && n.Children[0].IsList())
}

// fill is a read of one tensor into Go's memory.
type fill struct {
	array *array.Array // of the destination's dtype and shape
	node  *node
	at    *place

	// With neither rows nor made, the elements go to new memory; see result.
	rows  [][]byte      // the destination's own memory, if it is filled in place
	made  reflect.Value // or else what will be copied to the destination,
	shape []int         // with one length for each level of slices and arrays
	view  []byte        // the tensor's own elements, if made is to be a view of them
}

// planFill fills s in place if it can, unless a config's list is to replace it.
func (p *planner) planFill(n *node, s slot, a *array.Array, replace bool) error {
	if err := a.CheckExpansion(); err != nil {
		return err
	}
	have := s.v
	if replace {
		have = reflect.New(have.Type()).Elem()
	}
	shape, inPlace, err := fit(have, a)
	if err != nil {
		return err
	}
	f := &fill{array: a, node: n, at: s.at, shape: shape}
	if p.share && !replace && hasSlice(s.v.Type(), len(shape)) {
		inPlace = false // what the field holds may be a view of another tree
		p.planView(f, s)
	}
	if inPlace && !replace {
		_, f.rows, _ = prepare.Rows(s.v, len(shape))
	} else {
		f.made = reflect.New(s.v.Type()).Elem()
		p.setLater(s.v, f.made)
	}
	p.fills = append(p.fills, f)
	return nil
}

// fit returns the lengths that the levels of v take from a, and whether v has
// the memory for them already. One level takes any shape, flattened.
func fit(v reflect.Value, a *array.Array) (shape []int, inPlace bool, err error) {
	t := v.Type()
	_, rank := prepare.Element(t)
	if err := limit.CheckAddressable(a.Count()); err != nil {
		return nil, false, err
	}
	shape = a.Shape()
	switch {
	case rank == 0 && a.Count() != 1:
		return nil, false, fault.Shape("the shape is %v, but %v holds one element", shape, t)
	case rank == 0:
		return nil, false, nil
	case rank == 1:
		shape = []int{int(a.Count())}
	case rank != len(shape):
		return nil, false, fault.Shape("the shape is %v, but %v has %d axes", shape, t, rank)
	}
	have := make([]int, rank)
	wrong := false
	for axis, first := 0, v; axis < rank; axis, t = axis+1, t.Elem() {
		have[axis] = first.Len()
		wrong = wrong || have[axis] != shape[axis] && (have[axis] > 0 || t.Kind() == reflect.Array)
		if have[axis] > 0 {
			first = first.Index(0)
		} else {
			first = reflect.Zero(t.Elem())
		}
	}
	switch {
	case !rectangular(v, have):
		return nil, false, fault.Shape("the shape is %v, but the field's rows differ in length", a.Shape())
	case wrong:
		return nil, false, wrongShape(a.Shape(), have)
	}
	return shape, !slices.Contains(have, 0), nil
}

func rectangular(v reflect.Value, shape []int) bool {
	ok := v.Len() == shape[0]
	for i := 0; ok && len(shape) > 1 && i < shape[0]; i++ {
		ok = rectangular(v.Index(i), shape[1:])
	}
	return ok
}

func wrongShape(file, field []int) error {
	if len(file) == 2 && slices.Equal(field, []int{file[1], file[0]}) {
		return fault.Shape("the shape is %v, but the field's is %v; the tag option transpose swaps the axes", file, field)
	}
	return fault.Shape("the shape is %v, but the field's is %v", file, field)
}
