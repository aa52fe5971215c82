package array

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Read asks for all of an array's elements, in row-major order.
type Read struct {
	Array *Array
	Dst   []byte // of the array's Size, not overlapping its storage
	Key   string // for errors; may be empty

	target target
}

// task is a Read in progress, which several jobs may share.
type task struct {
	reader reader
	tiling tiling
	key    string
	begun  sync.Once
	err    error        // from beginning
	left   atomic.Int64 // jobs
}

// job is some tiles of one task, or several small reads whole.
type job struct {
	task         *task
	first, tiles int64

	small  []Read
	bytes  int64
	window storage.Window

	extent storage.Extent // that it needs, in a batch of far reads
}

// batch runs reads together.
type batch struct{ readMode }

// ReadAll does the reads together, spread over the cores, under the options
// of the first that has a file. Call CheckAlloc before allocating for them.
func ReadAll(reads []Read, order dtype.Order) error {
	var call *scope.Scope // see Array.Under
	if len(reads) > 0 {
		call = reads[len(reads)-1].Array.call
	}
	reads, err := readsOfBlocks(reads)
	if err != nil {
		return err
	}
	sc, total := scope.Default, int64(0)
	for i, r := range reads {
		if err := r.Array.Err(); err != nil {
			return fault.AtKey(err, r.Key)
		}
		if int64(len(r.Dst)) != r.Array.Size() {
			return fault.AtKey(fault.Shape("the shape %v does not fill %d bytes", r.Array.shape, len(r.Dst)), r.Key)
		}
		total += int64(len(r.Dst))
		if i == 0 || sc == scope.Default {
			sc = r.Array.store.Scope()
		}
	}
	return batch{readMode{scope: forOneRead(sc.During(call)), order: order, meter: sc.NewMeter(total)}}.splitAndRead(reads)
}

// splitAndRead replaces the reads of joined arrays with those of their pieces.
// There can be millions of pieces, so it does them in rounds.
func (b batch) splitAndRead(reads []Read) error {
	if !slices.ContainsFunc(reads, func(r Read) bool { return r.Array.store.IsComputed() }) {
		return b.read(reads)
	}
	most := len(reads) + 8192
	var round []Read
	add := func(r Read) error {
		round = append(round, r)
		if len(round) < most {
			return nil
		}
		full := round
		round = round[:0]
		return b.read(full)
	}
	for _, r := range reads {
		if err := r.split(b.scope, add); err != nil {
			return fault.AtKey(r.Array.wrapErr(err), r.Key)
		}
	}
	return b.read(round)
}

func (b batch) read(reads []Read) error {
	sc := b.scope
	total, inOrder := int64(0), true
	var last storage.Extent
	for _, r := range reads {
		extent := extentOf(r.Array)
		if extent.Far() {
			return b.readFar(reads, extent)
		}
		total += r.Array.Size()
		inOrder = inOrder && last.Compare(extent) <= 0
		last = extent
	}
	if !inOrder { // which a cold disk needs
		reads = slices.Clone(reads)
		slices.SortStableFunc(reads, func(a, b Read) int { return extentOf(a.Array).Compare(extentOf(b.Array)) })
	}
	jobs, scratch, held := b.plan(reads, jobSize(total, sc.Parallelism()))
	goroutines := sc.Parallelism()
	if total >= minCold && extentOf(reads[len(reads)/2].Array).PrepareIfCold() && sc.Workers <= 0 {
		goroutines = max(goroutines, diskInFlight) // most of them will be waiting
	}
	goroutines = withinScratch(goroutines, scratch)
	if held > 0 {
		goroutines = withRoomFor(sc, goroutines, total, whileOpening(held))
	}
	if total < storage.MaxWindow && len(reads) < maxGroup {
		goroutines = 1
	}
	if err := parallel.DoInRuns(goroutines, len(jobs), func(i int) error { return b.run(&jobs[i]) }); err != nil {
		return err
	}
	return b.verifyPieced(reads, goroutines)
}

// minCold is the least that is worth asking whether it is in the page cache.
const minCold = 16 << 20

// maxGroup is the most small reads in one job.
const maxGroup = 512

func (b batch) start(t *task, r Read) {
	t.key = r.Key
	a := r.Array
	if r.target.strides == nil {
		a = a.unpacked()
	}
	t.reader.init(a, r.target, b.readMode, wholeAtOnce)
	t.tiling.init(&t.reader, t.reader.box, r.Dst)
}

// isSmall reports whether a is read through a window. That takes the whole
// storage, so it is only for those who want most of it.
func isSmall(a *Array) bool {
	bytes := a.Size()
	return bytes <= storage.MaxWindow/4 && 4*bytes >= a.store.Size()
}

// plan returns jobs of about the given size, and the most memory that one needs for tiles and for its reader.
func (b batch) plan(reads []Read, size int64) (jobs []job, scratch, held int64) {
	var group *job // the last job, if more small reads may join it
	for i, r := range reads {
		s, bytes := r.Array.store, r.Array.Size()
		if isSmall(r.Array) {
			if group != nil && len(group.small) < maxGroup && group.bytes < size && group.window.Add(s) {
				group.small = group.small[:len(group.small)+1]
				group.bytes += bytes
				continue
			}
			jobs = append(jobs, job{small: reads[i : i+1], bytes: bytes})
			group = &jobs[len(jobs)-1]
			group.window.Add(s)
			continue
		}
		t := new(task)
		b.start(t, r)
		scratch = max(scratch, t.tiling.scratch())
		held = max(held, t.reader.holds())
		group = nil
		each := t.tiling.tilesPerJob(size)
		for first := int64(0); first < t.tiling.tiles; first += each {
			jobs = append(jobs, job{task: t, first: first, tiles: each})
			t.left.Add(1)
		}
	}
	return jobs, scratch, held
}

func (b batch) run(j *job) error {
	w := workers.Get().(*worker)
	defer workers.Put(w)
	if j.task != nil {
		return j.task.wrapErr(j.work(j.task, w))
	}
	if err := j.window.Load(w.window.take(int(j.window.Size())), b.scope); err != nil {
		return err
	}
	t := &w.task // there can be millions of these
	defer func() { *t = task{} }()
	for _, r := range j.small {
		*t = task{}
		if a := r.Array; a.whole && a.AsStored() && a.stored.Swaps(a.order, b.order) == nil {
			if err := a.store.ReadWhole(r.Dst, storage.Request{Scope: b.scope, Window: &j.window, Fetcher: b.fetcher}); err != nil {
				return fault.AtKey(err, r.Key)
			}
			b.meter.Add(len(r.Dst))
			continue
		}
		b.start(t, r)
		t.left.Store(1)
		j.tiles = t.tiling.tiles
		if err := j.work(t, w); err != nil {
			return t.wrapErr(err)
		}
	}
	return nil
}

func (t *task) wrapErr(err error) error { return fault.AtKey(t.reader.array.wrapErr(err), t.key) }

func (t *task) begin(window *storage.Window) error {
	t.begun.Do(func() { t.err = t.reader.begin(window) })
	return t.err
}

func (j *job) work(t *task, w *worker) error {
	if err := t.begin(&j.window); err != nil {
		return err
	}
	if err := t.tiling.readTiles(w, j.first, j.tiles); err != nil || t.left.Add(-1) > 0 {
		return err
	}
	defer t.reader.release()
	t.reader.memory = nil
	return t.reader.pass.Finish()
}

// verifyPieced checks the storages that the reads cover together but no one
// of them does alone, as the weights of a recurrent layer often do.
func (b batch) verifyPieced(reads []Read, goroutines int) error {
	var pieced []*storage.Storage
	read := map[*storage.Storage]int64{}
	for _, r := range reads {
		a, s := r.Array, r.Array.store
		if !s.Checksummed() || read[s] >= s.Size() || a.Covers() {
			continue
		}
		read[s] += min(a.count*int64(a.stored.Size()), s.Size())
		if read[s] >= s.Size() {
			pieced = append(pieced, s)
		}
	}
	request := storage.Request{Scope: b.scope, Fetcher: b.fetcher}
	return parallel.Do(goroutines, len(pieced), func(i int) error { return pieced[i].ReadWhole(nil, request) })
}
