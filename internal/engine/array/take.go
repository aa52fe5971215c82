package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
)

// Take selects the given indexes along an axis, in the given order. It keeps indexes without copying it.
func (a *Array) Take(axis int, indexes []int) (*Array, error) {
	if err := a.Broken(); err != nil {
		return nil, err
	}
	if axis < 0 || axis >= len(a.shape) {
		return nil, fault.Shape("the shape %v has no axis %d", a.shape, axis)
	}
	for _, index := range indexes {
		if index < 0 || index >= a.shape[axis] {
			return nil, fault.Shape("the index %d is outside axis %d of the shape %v", index, axis, a.shape)
		}
	}
	shape := slices.Clone(a.shape)
	shape[axis] = len(indexes)
	if _, err := Count(a.dtype, shape); err != nil {
		return nil, err
	}
	if err := a.Err(); err != nil {
		return Unreadable(a.dtype, shape, err)
	}
	return a.take(axis, indexes).trackedWith(a), nil
}

// take gathers in one pass. Joining slices would inflate a compressed storage,
// or read a matrix whose columns are taken, again for each index.
func (a *Array) take(axis int, indexes []int) *Array {
	shape := slices.Clone(a.shape)
	shape[axis] = len(indexes)
	if a.dtype.IsBlock() {
		if blocks, err := a.Blocks(); err == nil && axis < len(shape)-1 {
			return fromBlocks(blocks.take(axis, indexes), a.dtype, shape)
		}
		v := a.decoded().take(axis, indexes)
		v.dtype = a.dtype
		return v
	}
	g := taker{indexes: indexes, length: int64(a.shape[axis]), run: 1, size: int64(a.dtype.Size())}
	for _, dim := range shape[axis+1:] {
		g.run *= int64(dim)
	}
	if axis > 0 {
		g.maxGap = a.store.Scope().MaxGap
	}
	v := derive(a.dtype, dtype.Native, shape, &derived{
		inputs: []*Array{a}, gathers: true,
		start: func(p *Pass) (filler, error) {
			in := p.open(a, dtype.Native)
			return func(dst []byte, from int64) error { return g.fill(dst, from, in) }, nil
		},
	})
	v.quant = a.quant
	if q := a.quant; q.perChannel() && q.Axis == axis {
		v.quant = &Quantization{q.Scales.take(0, indexes), q.ZeroPoints.take(0, indexes), axis}
	}
	return v
}

// taker computes the result of a Take.
type taker struct {
	indexes []int
	length  int64 // the length of the input's axis
	run     int64 // the elements that one index selects together
	size    int64 // the bytes of an element
	maxGap  int64 // the widest gap that one read may span, in bytes
}

// segment is a range of elements that is contiguous in both the input and the result.
type segment struct {
	from, to int64 // in the input
	dst      []byte
	src      []byte // its place in a merged read; nil if it is read straight into dst
}

func (g *taker) fill(dst []byte, from int64, in *source) error {
	const maxSegments = 1 << 14
	taken := int64(len(g.indexes))
	segments := make([]segment, 0, min(int64(len(dst))/g.size/g.run+2, maxSegments))
	for len(dst) > 0 {
		row, skipped := from/g.run, from%g.run
		start := (row/taken*g.length+int64(g.indexes[row%taken]))*g.run + skipped
		count := min(g.run-skipped, int64(len(dst))/g.size)
		segments = append(segments, segment{from: start, to: start + count, dst: dst[:count*g.size]})
		dst = dst[count*g.size:]
		from += count
		if len(segments) == maxSegments || len(dst) == 0 {
			if err := g.read(segments, in); err != nil {
				return err
			}
			segments = segments[:0]
		}
	}
	return nil
}

// read fills the segments in the input's order. It merges neighbours, and asks
// for as many spans together as its buffer holds.
func (g *taker) read(segments []segment, in *source) error {
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.from, b.from) })
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	var spans []span
	for len(segments) > 0 {
		var n int
		spans, n = g.merge(spans[:0], segments, room.take(in.bufferSize()))
		if err := in.read(spans...); err != nil {
			return err
		}
		for _, s := range segments[:n] {
			copy(s.dst, s.src)
		}
		segments = segments[n:]
	}
	return nil
}

// merge appends spans that cover the first n segments. A span of several segments
// is read into room, and merging stops when that is full.
func (g *taker) merge(spans []span, segments []segment, room []byte) (_ []span, n int) {
	for n < len(segments) {
		from, to, end := segments[n].from, segments[n].to, n+1
		for end < len(segments) && (segments[end].from-to)*g.size <= g.maxGap && (max(to, segments[end].to)-from)*g.size <= cacheTile {
			to = max(to, segments[end].to)
			end++
		}
		dst := segments[n].dst
		if size := int((to - from) * g.size); end-n > 1 {
			if size > len(room) {
				break
			}
			dst, room = room[:size], room[size:]
			for i := n; i < end; i++ {
				segments[i].src = dst[(segments[i].from-from)*g.size:]
			}
		}
		spans = append(spans, span{dst, from})
		n = end
	}
	return spans, n
}
