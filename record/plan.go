package record

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// plan is the steps that the placer has listed for the commit.
// It only grows during the matching, so restoring a copy undoes a trial.
type plan struct {
	fills       []*fill
	assignments []*assignment
	kept        []any                     // trees that go to the caller
	records     map[*storage.Storage]bool // the storages of structured arrays that are read by column
	claims      []claim
	calls       []lateCall // run once the tensors are read, and may fail
	sets        []func()   // run last, inner values first, and cannot fail
}

// fill is a read of one tensor into Go's memory. With neither rows nor made, it reads into a new buffer.
type fill struct {
	site
	array *array.Array // of the destination's dtype and shape

	rows  [][]byte      // the destination's own memory, if it is filled in place
	made  reflect.Value // otherwise the new value, which replaces the destination's
	shape []int         // one length for each level of slices and arrays in made

	view    []byte // with Share, the tensor's own memory, which made will point to
	viewErr error  // with Share, why made is a copy instead
}

// assignment puts a tensor into a Tensor, a *Tensor or an interface.
type assignment struct {
	site
	array *array.Array
	dst   reflect.Value
	old   *array.Array // what dst holds before the load, or nil
	cast  bool         // CastFloats chose the dtype
}

// lateCall is work that needs the tensors, such as a user's converter.
type lateCall struct {
	site
	run func() error
}

// claim records that a field writes through an existing pointer or map. Two claims on one target are an overlap.
type claim struct {
	target
	at *fieldPath
}

type target struct {
	address uintptr
	t       reflect.Type
}

// set assigns v to s: at once if s is not yet part of the destination, and otherwise
// at the commit. It may copy v now, so any part that is filled later must be behind a pointer, slice or map.
func (p *plan) set(s slot, v reflect.Value) {
	if s.fresh {
		s.v.Set(v)
	} else {
		p.setLater(s.v, v)
	}
}

// setLater copies v to dst at the commit, after all the steps that were planned before.
func (p *plan) setLater(dst, v reflect.Value) { p.atCommit(func() { dst.Set(v) }) }

func (p *plan) atCommit(set func()) { p.sets = append(p.sets, set) }

func (p *plan) afterReads(at site, run func() error) { p.calls = append(p.calls, lateCall{at, run}) }

// claim records a write through v, which is a pointer or a map and is not nil.
func (p *plan) claim(v reflect.Value, at *fieldPath) {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Size() > 0 {
		p.claims = append(p.claims, claim{target{v.Pointer(), t}, at})
	}
}

// span is memory of the destination that a fill will overwrite.
type span struct {
	from, to uintptr
	fill     *fill
}

// spans returns the memory that is filled in place, sorted by address.
func (p *plan) spans() (spans []span) {
	for _, f := range p.fills {
		for _, row := range f.rows {
			from := mem.Address(row)
			if last := len(spans) - 1; last >= 0 && spans[last].fill == f && spans[last].to == from {
				spans[last].to += uintptr(len(row))
			} else if len(row) > 0 {
				spans = append(spans, span{from, from + uintptr(len(row)), f})
			}
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	return spans
}

// overlaps finds the fields whose values would overwrite another's.
func (p *plan) overlaps() (failures []failure) {
	overlapped := map[*fill]*fill{}
	var furthest span
	for _, s := range p.spans() {
		if s.from < furthest.to {
			overlapped[s.fill] = furthest.fill
		}
		if s.to > furthest.to {
			furthest = s
		}
	}
	for _, f := range p.fills {
		if other := overlapped[f]; other == f {
			failures = append(failures, failure{f.site, fault.Shape("the field's rows overlap")})
		} else if other != nil {
			failures = append(failures, failure{f.site, fault.Shape("the field's memory overlaps that of %v", other.at)})
		}
	}
	claimed := map[target]*fieldPath{}
	for _, c := range p.claims {
		if other, ok := claimed[c.target]; ok {
			failures = append(failures, failure{site{at: c.at}, fault.Shape("the field overlaps %v, which points to the same %v", other, c.t)})
		}
		claimed[c.target] = c.at
	}
	return failures
}
