package array

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// selection is the part of a joined array that a read wants: a run along each axis.
type selection []run

// run is the indexes start, start+step, ... along one axis.
type run struct {
	start, step, count int
	dst                int64 // the stride in the result, in elements
	axis               int   // of the view, if the count exceeds 1
}

// selection maps a view of a joined array back to that array's own axes. It
// works for slices and permutations, and for a reshape that only adds or drops
// axes of length 1. The view's elements go to the given strides of a result.
func (a *Array) selection(dst []int64) (*joined, selection, bool) {
	j, ok := a.store.Backing().(*joined)
	if !ok || a.stored != j.dtype || a.Size() == 0 || a.stored.Swaps(a.order, dtype.Native) != nil {
		return nil, nil, false
	}
	size := int64(a.stored.Size())
	s := make(selection, len(j.shape))
	for k, stride := range j.strides {
		s[k] = run{step: 1, count: 1}
		if stride > 0 {
			s[k].start = int(a.offset / size / stride % int64(j.shape[k]))
		}
	}
	if dst == nil {
		dst = packedStrides(a.shape, 1, false)
	}
	for i, count := range a.shape {
		if count == 1 {
			continue
		}
		stride := a.strides[i] / size
		k := slices.IndexFunc(j.strides, func(own int64) bool { return own > 0 && own <= stride })
		if k < 0 || s[k].count > 1 || stride%j.strides[k] != 0 {
			return nil, nil, false
		}
		step := stride / j.strides[k]
		if int64(s[k].start)+int64(count-1)*step >= int64(j.shape[k]) {
			return nil, nil, false
		}
		s[k] = run{start: s[k].start, step: int(step), count: count, dst: dst[i], axis: i}
	}
	return j, s, true
}

// part is what a selection takes from one piece.
type part struct {
	piece Piece
	view  *Array
	first int64   // the place of the view's first element in the result
	dst   []int64 // the view's strides in the result
}

// each visits the parts of the pieces that s touches.
func (s selection) each(j *joined, sc *scope.Scope, visit func(part) error) error {
	return s.eachNear(s, j, sc, visit)
}

// eachNear is each, but may leave out the pieces that near does not touch.
func (s selection) eachNear(near selection, j *joined, sc *scope.Scope, visit func(part) error) error {
	from, to, dst := make([]int, len(s)), make([]int, len(s)), make([]int64, len(s))
	for k, r := range near {
		from[k] = r.start
		to[k] = r.start + (r.count-1)*r.step + 1
		dst[k] = r.dst
	}
	return j.pieces.Each(sc, from, to, func(p Piece) error {
		a := p.Array
		shape, strides := make([]int, len(s)), make([]int64, len(s))
		offset, first := a.offset, int64(0)
		for k, r := range s {
			skipped := r.before(p.Start[k])
			shape[k] = r.before(p.Start[k]+a.shape[k]) - skipped
			if shape[k] == 0 {
				return nil
			}
			strides[k] = a.strides[k] * int64(r.step)
			offset += a.strides[k] * int64(r.start+skipped*r.step-p.Start[k])
			first += int64(skipped) * r.dst
		}
		if err := a.Err(); err != nil {
			return err
		}
		return visit(part{piece: p, view: a.view(shape, strides, offset), first: first, dst: dst})
	})
}

// before returns how many of the run's indexes are below index.
func (r run) before(index int) int {
	return int(min(ceilDiv(max(int64(index)-int64(r.start), 0), int64(r.step)), int64(r.count)))
}

// rejoined returns a view of a joined array as a joined array of its own, whose
// pieces are the parts that the view takes. A stream of that goes through each
// piece in long runs, and knows when it is done with one. Any other array is returned as it is.
func (a *Array) rejoined() *Array {
	if a.whole || a.store == nil {
		return a
	}
	j, s, ok := a.selection(nil)
	if !ok {
		return a
	}
	own := &joined{pieces: selected{j, s}, dtype: j.dtype, shape: a.shape, strides: packedStrides(a.shape, 1, false)}
	v := *a
	v.tracker = nil
	v.store = storage.New(own, a.count*int64(a.stored.Size()), a.store.Scope())
	v.offset = 0
	v.strides = packedStrides(a.shape, a.stored.Size(), false)
	v.whole = true
	return &v
}

// selected is the parts of a selection, on the axes of the view that it came from.
type selected struct {
	from      *joined
	selection selection
}

func (s selected) Stored() int64 { return s.from.Traits().Stored }

func (s selected) Held() int64 { return s.from.pieces.Held() }

func (s selected) WrapErr(err error) error { return s.from.WrapErr(err) }

func (s selected) Each(sc *scope.Scope, from, to []int, visit func(Piece) error) error {
	near := slices.Clone(s.selection)
	for k, r := range near {
		if r.count > 1 {
			near[k].start += from[r.axis] * r.step
			near[k].count = to[r.axis] - from[r.axis]
		}
	}
	return s.selection.eachNear(near, s.from, sc, func(p part) error {
		start, shape, strides := make([]int, len(from)), slices.Repeat([]int{1}, len(from)), make([]int64, len(from))
		for k, r := range s.selection {
			if r.count > 1 {
				start[r.axis] = r.before(p.piece.Start[k])
				shape[r.axis] = p.view.shape[k]
				strides[r.axis] = p.view.strides[k]
			}
		}
		p.view.shape = shape
		p.view.strides = strides
		return visit(Piece{ID: p.piece.ID, Start: start, Array: p.view})
	})
}

// split gives add the reads that r comes to: one for each piece that it
// touches, if it is a selection of a joined array, and otherwise r itself.
func (r Read) split(sc *scope.Scope, add func(Read) error) error {
	a := r.Array.unpacked()
	if r.target.strides != nil && a != r.Array { // the strides are of another shape than a's
		return add(r)
	}
	j, s, ok := a.selection(r.target.strides)
	if !ok {
		return add(r)
	}
	if r.target.shape == nil {
		r.target.shape = r.Array.shape
	}
	return s.each(j, sc, func(p part) error {
		p.view.dtype = a.dtype
		p.view.steps = slices.Concat(p.view.steps, a.steps)
		return Read{
			Array:  p.view,
			Dst:    r.Dst[p.first*int64(a.dtype.Size()):],
			Key:    r.Key,
			target: target{shape: r.target.shape, first: r.target.first + p.first, strides: p.dst},
		}.split(sc, add)
	})
}
