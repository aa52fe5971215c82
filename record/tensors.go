package record

import (
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/tensor"
)

// assignment is a planned assignment of a tensor to a Tensor or *Tensor field.
type assignment struct {
	array *array.Array // nil once it is known to be read into old
	old   *array.Array // what the field holds now, or nil
	cast  bool
	node  *node
	at    *place
}

func (p *planner) decodeTensor(n *node, s slot) {
	a, err := p.arrayAt(n)
	if a == nil && err == nil {
		p.mismatch(n, s)
		return
	}
	if err == nil {
		a, err = applyLayout(a, s.layout)
	}
	if err == nil {
		err = p.assign(a, n, s)
	}
	if err != nil {
		p.reject(n, s, err)
		return
	}
	p.markAllUsed(n, s, false)
}

// assign plans to put a, which is at or below n, into s.
func (p *planner) assign(a *array.Array, n *node, s slot) (err error) {
	h := &assignment{node: n, at: s.at}
	h.cast = p.castFloats != "" && a.DType().ReadsAsFloat()
	if h.cast {
		a, err = cast(a, p.castFloats)
	}
	if err != nil {
		return err
	}
	dst := s.v
	h.array = a
	switch {
	case dst.Kind() == reflect.Struct:
		h.old = bridge.Array(dst.Addr().Interface().(*tensor.Tensor))
	case dst.Kind() == reflect.Pointer && !dst.IsNil():
		h.old = bridge.Array(dst.Interface().(*tensor.Tensor))
	}
	p.tensors = append(p.tensors, h)
	p.sets = append(p.sets, func() {
		if v := reflect.ValueOf(bridge.Tensor(h.array)); h.array != nil && dst.Kind() == reflect.Struct {
			dst.Set(v.Elem())
		} else if h.array != nil {
			dst.Set(v)
		}
	})
	return nil
}

// cast rebuilds a sparse array, so that its dense form is made of the values that get loaded.
func cast(a *array.Array, to dtype.Type) (*array.Array, error) {
	converted, err := a.Convert(to)
	if err != nil || converted == a || converted.Sparse() == nil {
		return converted, err
	}
	return array.NewSparse(*converted.Sparse(), a.Shape())
}

// castTree returns a copy of the tree at n whose floating tensors the commit will convert.
func (p *planner) castTree(tree any, n *node, s slot) (any, error) {
	replace := func(t *tensor.Tensor) *tensor.Tensor {
		a := (*array.Array)(t).ResolveDuring(p.scope)
		if !a.DType().ReadsAsFloat() {
			return t
		}
		var converted *tensor.Tensor
		if err := p.assign(a, n, slot{v: reflect.ValueOf(&converted).Elem(), at: s.at}); err != nil {
			p.reject(n, s, err)
		}
		placeholder := tensor.Scalar(false)
		p.sets = append(p.sets, func() { reflect.ValueOf(placeholder).Elem().Set(reflect.ValueOf(converted).Elem()) })
		return placeholder
	}
	tree, _, err := prepare.Tree(tree, p.scope, prepare.Rules{Tensor: replace})
	return tree, err
}

// placeTensors turns into fills the assignments whose fields have memory of their own.
func (p *planner) placeTensors() {
	owners := map[*storage.Storage]int{}
	for _, h := range p.tensors {
		if h.old != nil {
			owners[h.old.Storage()]++
		}
	}
	p.tensors = slices.DeleteFunc(p.tensors, func(h *assignment) bool {
		if h.old == nil || owners[h.old.Storage()] > 1 {
			return false
		}
		memory, ok := ownMemory(h.old)
		if !ok {
			return false
		}
		a := h.array
		to := h.old.DType()
		var err error
		switch {
		case !slices.Equal(a.Shape(), h.old.Shape()):
			err = wrongShape(a.Shape(), h.old.Shape())
		case h.cast && a.DType() != to:
			return false
		case p.exactDTypes && a.DType() != to:
			err = errInexact(a.DType(), to)
		default:
			a, err = a.ForGo(to)
			if err == nil {
				err = a.CheckExpansion()
			}
		}
		h.array = nil
		if err != nil {
			p.reject(h.node, slot{at: h.at}, err)
		} else {
			p.fills = append(p.fills, &fill{array: a, node: h.node, at: h.at, rows: [][]byte{memory}})
		}
		return true
	})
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

// groupByStorage gives one array to the assignments that are the same view, and returns
// the arrays of each storage in the order in which they are met.
func groupByStorage(assignments []*assignment) (groups [][]*array.Array) {
	groupOf := make(map[*storage.Storage]int, len(assignments))
	same := map[array.Identity]*array.Array{}
	for _, h := range assignments {
		s := h.array.Storage()
		i, seen := groupOf[s]
		if s == nil {
			continue
		} else if !seen {
			groupOf[s] = len(groups)
			groups = append(groups, []*array.Array{h.array})
			continue
		}
		if len(groups[i]) == 1 {
			same[groups[i][0].Identity()] = groups[i][0]
		}
		s.Share()
		id := h.array.Identity()
		if first, ok := same[id]; ok && (first.Sparse() == nil) == (h.array.Sparse() == nil) {
			h.array = first
		} else {
			same[id] = h.array
			groups[i] = append(groups[i], h.array)
		}
	}
	return groups
}
