package array

import "slices"

// selection is the part of a joined array that a read wants: a run along each axis.
type selection []run

// run is the indexes start, start+step, ... along one axis.
type run struct {
	start, step, count int
	dst                int64 // the stride in the result, in elements
}

// joined returns a's backing if that is a join and a does not reinterpret its elements. Otherwise it returns nil.
func (a *Array) joined() *joined {
	j, ok := a.store.Backing().(*joined)
	if !ok || a.stored != j.dtype || a.Size() == 0 || a.stored.Swaps(a.order, j.order) != nil {
		return nil
	}
	return j
}

// selection maps a view of a joined array back to that array's own axes. It
// works for slices and permutations, and for a reshape that only adds or drops
// axes of length 1. dst is the result's strides; nil means row-major.
func (a *Array) selection(dst []int64) (selection, bool) {
	j, size := a.joined(), int64(a.stored.Size())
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
			return nil, false
		}
		step := stride / j.strides[k]
		if int64(s[k].start)+int64(count-1)*step >= int64(j.shape[k]) {
			return nil, false
		}
		s[k] = run{start: s[k].start, step: int(step), count: count, dst: dst[i]}
	}
	return s, true
}

// all selects every element of j, in row-major order.
func (j *joined) all() selection {
	s := make(selection, len(j.shape))
	for k, count := range j.shape {
		s[k] = run{step: 1, count: count, dst: j.strides[k]}
	}
	return s
}

// bounds returns the first index of s, and the one after its last.
func (s selection) bounds() (from, to []int) {
	for _, r := range s {
		from = append(from, r.start)
		to = append(to, r.start+(r.count-1)*r.step+1)
	}
	return from, to
}

// strides returns the strides in the result.
func (s selection) strides() []int64 {
	strides := make([]int64, len(s))
	for k, r := range s {
		strides[k] = r.dst
	}
	return strides
}

// of returns the part of p that s selects, and the index of its first element in the result.
// The view is nil if s misses p.
func (s selection) of(p Piece) (view *Array, first int64) {
	a := p.Array
	shape, strides, offset := make([]int, len(s)), make([]int64, len(s)), a.offset
	for k, r := range s {
		skipped := r.before(p.Start[k])
		shape[k] = r.before(p.Start[k]+a.shape[k]) - skipped
		if shape[k] == 0 {
			return nil, 0
		}
		strides[k] = a.strides[k] * int64(r.step)
		offset += a.strides[k] * int64(r.start+skipped*r.step-p.Start[k])
		first += int64(skipped) * r.dst
	}
	return a.untracked().view(shape, strides, offset), first
}

// before returns how many of the run's indexes are below index.
func (r run) before(index int) int {
	return int(min(ceilDiv(max(int64(index)-int64(r.start), 0), int64(r.step)), int64(r.count)))
}
