package record

import (
	"reflect"

	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// decodeAnew has decode fill a new value, which then replaces what s holds.
func (p *planner) decodeAnew(s slot, decode func(made slot)) {
	made := s.inside(reflect.New(s.v.Type()).Elem(), true)
	decode(made)
	p.setLater(s.v, made.v)
}

// wouldWriteToView reports whether filling v from n would change the elements
// of a view. It goes by addresses alone, since the view's file may be closed.
func (p *planner) wouldWriteToView(n *node, v reflect.Value) bool {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	element, rank := prepare.Element(t)
	if _, _, numeric := prepare.DTypeOf(element); !numeric {
		return false
	}
	if v.Kind() == reflect.Pointer {
		return !hasSlice(t, rank) && mem.IsView(v.Pointer())
	}
	// A list of tensors fills each row by itself, and the rows that it lacks must stay.
	byRows := rank > 1 && hasSlice(t.Elem(), rank-1) && !n.Scalar() && t.PkgPath() == "" && p.bestFit(t) < customFit
	return !byRows && holdsView(v, rank)
}

// holdsView reports whether v, which is numbers under rank slices and arrays, has a row that is a view.
func holdsView(v reflect.Value, rank int) bool {
	if rank == 0 {
		return false
	}
	if !hasSlice(v.Type().Elem(), rank-1) {
		return v.Kind() == reflect.Slice && v.Cap() > 0 && mem.IsView(v.Pointer())
	}
	for i := range v.Len() {
		if holdsView(v.Index(i), rank-1) {
			return true
		}
	}
	return false
}
