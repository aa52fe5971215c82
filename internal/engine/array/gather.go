package array

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// gatherer computes the result of a Take. It sees the input as sheets, one for each index of
// the axes before the taken one. A sheet has a row for each index of that axis.
type gatherer struct {
	input   *Array
	indexes []int
	length  int64 // the rows of a sheet
	run     int64 // the elements of a row
	row     int64 // its bytes
	size    int64 // of the result

	maxGap  int64 // the most unwanted rows that a read goes across
	maxRows int64 // of a read that has several
	last    atomic.Pointer[gatherPlan]

	// In a grid, a band is the chunks at one index of the first axis.
	band, bandSize int64 // in the input's elements, and in decoded bytes; 0 if there is no grid
}

// gathered returns the given indexes along an axis of a, whose elements are as they are stored.
func gathered(a *Array, axis int, indexes []int) *Array {
	shape := slices.Clone(a.shape)
	shape[axis] = len(indexes)
	g := &gatherer{input: a, indexes: indexes, length: int64(a.shape[axis]), run: 1}
	for _, dim := range shape[axis+1:] {
		g.run *= int64(dim)
	}
	g.row = g.run * int64(a.dtype.Size())
	g.maxGap = a.store.Scope().MaxGap / max(g.row, a.strides[axis], 1)
	g.maxRows = max(1, cacheTile/max(g.row, 1))
	if a.store.Traits().Access == storage.Bulk {
		g.maxRows = max(1, remoteTile/max(g.row, 1))
	}
	d := &derived{inputs: []*Array{a}, gathers: true, start: func(p *Pass) (filler, error) {
		in := p.open(a, dtype.Native)
		return func(dst []byte, from int64) error { return g.fill(dst, from, in) }, nil
	}}
	g.size = int64(len(indexes)) * g.row
	if !a.store.IsMemory() && !a.store.IsMapped() { // each fill may go through all of a sheet
		d.tile = g.size
	}
	for _, dim := range shape[:axis] {
		g.size *= int64(dim)
	}
	if j := a.joined(); j != nil && g.fitChunks(j, axis) {
		d.tile = g.size
	}
	return derive(a.dtype, dtype.Native, shape, d)
}

// fitChunks reports whether j is a grid. A read then goes across any gap that is short, or cannot hold a whole chunk.
func (g *gatherer) fitChunks(j *joined, axis int) bool {
	grid, ok := j.pieceSet.(*chunkGrid)
	if !ok {
		return false
	}
	a, chunk := g.input, grid.grid.Chunk.Shape
	stride := a.strides[axis] / int64(a.dtype.Size())
	if k := slices.IndexFunc(j.strides, func(own int64) bool { return own > 0 && own <= stride }); k >= 0 {
		g.maxGap = int64(chunk[k]-1) / ceilDiv(stride, j.strides[k])
	}
	if !a.store.Traits().Remote {
		const readCost = 16 << 10 // planning a read takes about as long as decoding this many bytes
		g.maxGap = max(g.maxGap, readCost/max(g.row, 1))
	}
	if len(chunk) > 0 {
		g.band, g.bandSize = saturate.Mul(a.count/int64(a.shape[0]), int64(chunk[0])), grid.held()
	}
	return true
}

func (g *gatherer) fill(dst []byte, from int64, in *source) error {
	taken, size := int64(len(g.indexes)), g.row/g.run
	for len(dst) > 0 {
		sheet, first, skipped := from/g.run/taken, from/g.run%taken, from%g.run
		rows := int64(len(dst)) / g.row
		var n int64
		var err error
		if skipped > 0 || rows == 0 {
			n = min((g.run-skipped)*size, int64(len(dst)))
			err = in.fill(dst[:n], (sheet*g.length+int64(g.indexes[first]))*g.run+skipped)
		} else {
			count := min(rows, taken-first)
			if n = count * g.row; count == taken {
				n *= rows / taken
			}
			err = g.readRows(dst[:n], sheet, int(first), int(count), in)
		}
		if err != nil {
			return err
		}
		dst = dst[n:]
		from += n / size
	}
	return nil
}

// readRows fills dst with count of the indexes, from one sheet after another.
func (g *gatherer) readRows(dst []byte, sheet int64, first, count int, in *source) error {
	a := g.input
	if !in.splits && a.storedAs(dtype.Native) {
		if err := cmp.Or(in.request.Scope.Canceled(), in.begin()); err != nil {
			return a.wrapErr(err)
		}
		copyRows := func(all []byte) {
			g.copyRows(dst, all[a.offset-in.base+sheet*g.length*g.row:], g.indexes[first:][:count])
		}
		if mapped, ok := in.pass.(storage.Mapped); ok && in.store.IsMapped() {
			return a.wrapErr(mapped.WithMapping(copyRows))
		} else if in.memory != nil {
			copyRows(in.memory)
			return nil
		}
	}
	plan := g.last.Load()
	if plan == nil || plan.first != first || len(plan.order) != count {
		plan = g.plan(first, count)
		g.last.Store(plan)
	}
	r := gatherRead{gatherer: g, gatherPlan: plan, in: in, dst: dst, sheet: sheet}
	return r.read()
}

func (g *gatherer) copyRows(dst, sheets []byte, indexes []int) {
	for start := 0; len(dst) > 0; start += int(g.length) {
		kernel.Gather(dst, sheets, int(g.row), indexes, nil, start)
		dst = dst[len(indexes)*int(g.row):]
	}
}
