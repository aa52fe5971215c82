package array

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/kernel"
	"github.com/tensorio/tensorio/internal/engine/parallel"
)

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

// read goes through a grid in stages, since an open input keeps each chunk that it has decoded.
func (r *gatherRead) read() error {
	const stageSize = 64 << 20
	windows := r.windows()
	if r.band == 0 || int64(len(r.dst)) != r.size {
		return r.readStage(windows)
	}
	whole := r.in
	bands := max(1, min(stageSize, whole.request.Room()/4)/r.bandSize)
	for len(windows) > 0 {
		n := 1
		for left := bands; n < len(windows); n++ {
			if left -= min(1, windows[n].from*r.run/r.band-windows[n-1].from*r.run/r.band); left == 0 {
				break
			}
		}
		r.in = openFor(whole.request, r.input, dtype.Native, someAnyOrder)
		if err := r.readStage(windows[:n]); err != nil {
			r.in.close()
			return err
		}
		if err := r.in.done(); err != nil {
			return err
		}
		windows = windows[n:]
	}
	return nil
}

// readStage cuts windows into batches, and reads those side by side unless other tiles are being read too.
func (r *gatherRead) readStage(windows []window) error {
	const minShared = 1 << 20 // of work, in bytes
	sc, room := r.in.request.Scope, int64(r.in.bufferSize())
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
	// In runs, since goroutines that took turns would wait for the same chunks.
	return parallel.DoInRuns(goroutines, len(batches), func(i int) error { return r.readBatch(batches[i]) })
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
	for i, w := range windows {
		for number := w.start; number < w.end; number++ {
			c, dst, firstRow := r.cluster(number)
			kernel.Gather(dst, spans[i].dst, int(r.row), r.indexes[r.first:], r.order[c.start:c.end], int(firstRow-w.from))
		}
	}
	return nil
}

// cluster returns a cluster by its number, with the result of its sheet and the first row of that.
func (r *gatherRead) cluster(number int) (c cluster, dst []byte, firstRow int64) {
	sheet := int64(number / len(r.clusters))
	return r.clusters[number%len(r.clusters)], r.dst[sheet*int64(len(r.order))*r.row:], (r.sheet + sheet) * r.length
}
