package record

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// span is memory of the destination that a fill will overwrite.
type span struct {
	from, to uintptr
	fill     *fill
}

func (p *planner) spans() (spans []span) {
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

// checkOverlaps refuses destinations in which one value would overwrite another.
func (p *planner) checkOverlaps() {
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
		if other, ok := overlapped[f]; ok && other == f {
			p.reject(f.node, slot{at: f.at}, fault.Shape("the field's rows overlap"))
		} else if ok {
			p.reject(f.node, slot{at: f.at}, fault.Shape("the field's memory overlaps that of %v", other.at))
		}
	}
	first := map[target]*place{}
	for _, c := range p.claims {
		if other, ok := first[c.target]; ok {
			err := fault.Shape("the field overlaps %v, which points to the same %v", other, c.t)
			p.problems = append(p.problems, problem{Problem: Problem{Kind: WrongShape, Field: c.at.String(), Err: err}})
		}
		first[c.target] = c.at
	}
}

// target is a variable or a map that the destination already refers to.
type target struct {
	address uintptr
	t       reflect.Type
}

// claim says that a field will write to a target.
type claim struct {
	target
	at *place
}

// claim takes a pointer or a map that is not nil.
func (p *planner) claim(v reflect.Value, at *place) {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Size() > 0 {
		p.claims = append(p.claims, claim{target{v.Pointer(), t}, at})
	}
}

// copyOverlapping copies the sources that lie in memory which is about to be overwritten.
func (p *planner) copyOverlapping() error {
	if p.owned != nil {
		return nil // the file's memory is new
	}
	spans := p.spans()
	for _, f := range p.fills {
		if len(spans) == 0 || !slices.ContainsFunc(array.Sources(f.array), func(s *storage.Storage) bool { return mayOverlap(s, spans) }) {
			continue
		}
		data, err := f.array.Bytes(dtype.Native)
		if err == nil {
			f.array, err = array.Wrap(data, f.array.DType(), dtype.Native, f.array.Shape())
		}
		if err != nil {
			return fault.AtKey(err, fileKey(f.node))
		}
	}
	return nil
}

func mayOverlap(s *storage.Storage, spans []span) bool {
	if !s.IsMemory() {
		return s.IsComputed()
	}
	from := mem.Address(s.Memory())
	i, _ := slices.BinarySearchFunc(spans, from+1, func(s span, at uintptr) int { return cmp.Compare(s.to, at) })
	return i < len(spans) && spans[i].from < from+uintptr(s.Size())
}
