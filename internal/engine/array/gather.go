package array

import (
	"cmp"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/parallel"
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
	gap := a.store.Scope().MaxGap
	if j := a.joined(); j != nil {
		if grid, ok := j.pieceSet.(*chunkGrid); ok {
			gap = min(gap, grid.chunkSize-1) // so that no chunk is read for nothing
		}
	}
	g.maxGap, g.maxRows = gap/max(g.row, a.strides[axis], 1), max(1, cacheTile/max(g.row, 1))
	d := &derived{inputs: []*Array{a}, gathers: true, start: func(p *Pass) (filler, error) {
		in := p.open(a, dtype.Native)
		return func(dst []byte, from int64) error { return g.fill(dst, from, in) }, nil
	}}
	if !a.store.IsMemory() && !a.store.IsMapped() { // each fill may go through all of a sheet
		d.tile = int64(len(indexes)) * g.row
	}
	v := derive(a.dtype, dtype.Native, shape, d)
	g.size = v.Size()
	return v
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
	row := int(g.row)
	for start := 0; len(dst) > 0; start += int(g.length) {
		for _, index := range indexes {
			dst = dst[copy(dst[:row], sheets[(start+index)*row:]):]
		}
	}
}

// gatherPlan groups some of the indexes into runs of rows that are each read at once.
type gatherPlan struct {
	first    int   // of the indexes
	order    []int // their positions from first on, by cluster
	clusters []cluster
}

type cluster struct {
	from, to   int64 // the rows
	start, end int   // in order
}

// plan sorts the indexes into buckets by counting. It sorts no further where a bucket is dense enough to be read whole.
func (g *gatherer) plan(first, count int) *gatherPlan {
	const minDense = 64
	indexes := g.indexes[first:][:count]
	least, most := slices.Min(indexes), slices.Max(indexes)
	shift := max(bits.Len64(uint64(g.maxRows))-1, bits.Len(uint((most-least)/count)))
	ends := make([]int, (most-least)>>shift+2)
	for _, index := range indexes {
		ends[(index-least)>>shift+1]++
	}
	for i := range ends[1:] {
		ends[i+1] += ends[i]
	}
	p := &gatherPlan{first: first, order: make([]int, count)}
	for position, index := range indexes {
		end := &ends[(index-least)>>shift]
		p.order[*end] = position
		*end++
	}
	start := 0
	for bucket, end := range ends[:len(ends)-1] {
		from, width := int64(least+bucket<<shift), int64(1)<<shift
		if n := int64(end - start); n >= minDense && width <= g.maxRows && width/n <= g.maxGap/4 && g.maxGap > 0 {
			p.clusters = append(p.clusters, cluster{from, min(from+width, int64(most)+1), start, end})
		} else {
			g.addSorted(p, indexes, start, end)
		}
		start = end
	}
	return p
}

func (g *gatherer) addSorted(p *gatherPlan, indexes []int, start, end int) {
	slices.SortFunc(p.order[start:end], func(a, b int) int { return cmp.Compare(indexes[a], indexes[b]) })
	for i := start; i < end; i++ {
		row := int64(indexes[p.order[i]])
		if last := len(p.clusters) - 1; last >= 0 && g.reaches(p.clusters[last].from, p.clusters[last].to, row, row+1) {
			p.clusters[last].to, p.clusters[last].end = row+1, i+1
		} else {
			p.clusters = append(p.clusters, cluster{row, row + 1, i, i + 1})
		}
	}
}

// reaches reports whether a read of the rows [from, to) should go on to those of [next, end).
func (g *gatherer) reaches(from, to, next, end int64) bool {
	return next-to <= g.maxGap && (end-from <= g.maxRows || end == to)
}

// gatherRead follows a plan through some sheets. Its clusters are numbered on from one sheet to the next.
type gatherRead struct {
	*gatherer
	*gatherPlan
	in    *source
	dst   []byte
	sheet int64 // the first
}

// window is one read: a cluster, or those of some small sheets.
type window struct {
	from, to   int64 // the rows, counted through all sheets
	start, end int   // the clusters
}

func (r *gatherRead) windows() (windows []window) {
	sheets := int64(len(r.dst)) / r.row / int64(len(r.order))
	number := 0
	for sheet := r.sheet; sheet < r.sheet+sheets; sheet++ {
		for _, c := range r.clusters {
			from, to := sheet*r.length+c.from, sheet*r.length+c.to
			if last := len(windows) - 1; last >= 0 && r.reaches(windows[last].from, windows[last].to, from, to) {
				windows[last].to, windows[last].end = to, number+1
			} else {
				windows = append(windows, window{from, to, number, number + 1})
			}
			number++
		}
	}
	return windows
}

// read cuts the windows into batches, and reads those side by side unless other tiles are being read too.
func (r *gatherRead) read() error {
	const minShared = 1 << 20 // of work, in bytes
	windows, sc, room := r.windows(), r.in.request.Scope, int64(r.in.bufferSize())
	goroutines := 1
	work := int64(len(r.dst)) + jobCost*int64(len(windows))
	if alone := int64(len(r.dst)) == r.size || len(r.dst) > remoteTile; alone && r.in.traits.Remote {
		goroutines = withRoomFor(sc, sc.InFlight(), int64(len(r.dst)), 3*room)
	} else if alone && (work > minShared || r.in.splits) {
		goroutines = sc.Parallelism()
	}
	most := (len(windows)-1)/goroutines + 1
	if r.in.traits.Remote {
		most = len(windows) // a batch has many requests in flight by itself
	}
	var batches [][]window
	for len(windows) > 0 {
		n := 1
		for used := r.buffered(windows[0]); n < min(len(windows), most) && used+r.buffered(windows[n]) <= room; n++ {
			used += r.buffered(windows[n])
		}
		batches, windows = append(batches, windows[:n]), windows[n:]
	}
	return parallel.Do(goroutines, len(batches), func(i int) error { return r.readBatch(batches[i]) })
}

// buffered returns the room that w needs. A single row goes straight to its first place in the result.
func (r *gatherRead) buffered(w window) int64 {
	if w.to-w.from == 1 {
		return 0
	}
	return (w.to - w.from) * r.row
}

func (r *gatherRead) readBatch(windows []window) error {
	size := int64(0)
	for _, w := range windows {
		size += r.buffered(w)
	}
	spare := spares.Get().(*buffer)
	defer spares.Put(spare)
	room, spans := spare.take(int(size)), make([]span, len(windows))
	for i, w := range windows {
		n := r.buffered(w)
		spans[i], room = span{room[:n], w.from * r.run}, room[n:]
		if n == 0 {
			c, dst, _ := r.cluster(w.start)
			spans[i].dst = dst[int64(r.order[c.start])*r.row:][:r.row]
		}
	}
	if err := r.in.read(spans...); err != nil {
		return err
	}
	indexes, row := r.indexes[r.first:], int(r.row)
	for i, w := range windows {
		for number := w.start; number < w.end; number++ {
			c, dst, firstRow := r.cluster(number)
			for _, position := range r.order[c.start:c.end] {
				copy(dst[position*row:][:row], spans[i].dst[int(firstRow+int64(indexes[position])-w.from)*row:])
			}
		}
	}
	return nil
}

// cluster returns a cluster by its number, with the result of its sheet and the first row of that.
func (r *gatherRead) cluster(number int) (c cluster, dst []byte, firstRow int64) {
	sheet := int64(number / len(r.clusters))
	return r.clusters[number%len(r.clusters)], r.dst[sheet*int64(len(r.order))*r.row:], (r.sheet + sheet) * r.length
}
