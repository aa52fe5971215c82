package array

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// scheduler runs every read of one call. It cuts reads into jobs and merges
// neighbouring jobs into groups (see plan.go). Then a goroutine fetches a
// group's bytes in one request, and decodes and places its jobs' tiles.
type scheduler struct {
	storage.Request
	order dtype.Order // the byte order of the results
	meter *scope.Meter
	cores int

	// A stream sets these, since it runs several batches at once.
	slots  chan struct{} // bounds the goroutines that compute at once
	stored int64         // the bytes that those batches fetch together
}

// newScheduler returns the scheduler for one call, whose result has the given size. file is
// the scope of the open. Each call starts from the budget that the open used, so calls do not add up.
func newScheduler(file, call *scope.Scope, order dtype.Order, result int64) *scheduler {
	sc := file.During(call).Fresh()
	_ = sc.Reserve(file.Used()) // if this is over the limit, the read's own reservations will fail
	return &scheduler{Request: storage.NewRequest(sc, call != nil, result), order: order, cores: sc.Parallelism()}
}

// narrower returns the scope of a remote file behind s that allows fewer requests
// in flight than sc, or else sc. A nil sc allows any number.
func narrower(sc *scope.Scope, s *storage.Storage) *scope.Scope {
	if s.Scope() == sc && !s.IsComputed() {
		return sc
	}
	t := s.Traits()
	if own := cmp.Or(t.Narrowest, s.Scope()); t.Remote && (sc == nil || own.InFlight() < sc.InFlight()) {
		return own
	}
	return sc
}

// boundBy makes s keep to the bound on requests of file, whose reader may not be safe for concurrent use.
func (s *scheduler) boundBy(file *scope.Scope) {
	if file.InFlight() < s.Scope.InFlight() {
		s.Scope.Requests, s.Scope.Workers = file.Requests, file.Workers
		s.cores = s.Scope.Parallelism()
	}
}

// requestFor adapts r for a read of s. In a join of several files, each is read
// under its own context, unless the call has one.
func requestFor(r storage.Request, s *storage.Storage) storage.Request {
	if own := s.Scope(); !r.CallContext && own.Origin != r.Scope.Origin {
		r.Scope = r.Scope.During(own)
	}
	return r
}

// run plans and runs reads that need no splitting.
func (s *scheduler) run(reads []Read) error {
	if len(reads) == 0 {
		return nil
	}
	p := s.plan(reads)
	defer p.release()
	if p.inFlight > 0 {
		p.slots = s.slots
		if p.slots == nil {
			p.slots = make(chan struct{}, s.cores)
		}
	}
	if len(p.groups) == 1 && len(p.covered) == 0 {
		return p.runGroup(&p.groups[0])
	}
	do := parallel.Do
	if p.inFlight == 0 {
		do = parallel.DoInRuns // which keeps the system's read-ahead working
	}
	stopPrefault := func() {}
	defer func() { stopPrefault() }()
	if p.bypassesCache {
		p.readHeaders()
	}
	goroutines := p.goroutines()
	prefaults := p.inFlight > 0 && !p.bypassesCache && s.cores > 1 && p.result > maxRequest
	err := do(goroutines, len(p.groups), func(i int) error {
		if prefaults && i == min(p.inFlight, len(p.groups))-1 { // the first requests are under way
			stopPrefault = prefault(reads, p.slots)
		}
		return p.runGroup(&p.groups[i])
	})
	if err != nil {
		return err
	}
	// Verify the members that were read in parts, as a recurrent layer's weights often are.
	return parallel.Do(goroutines, len(p.covered), func(i int) error {
		return p.covered[i].ReadWhole(nil, requestFor(s.Request, p.covered[i]))
	})
}

// readHeaders opens the members that are read in place. Otherwise each one's
// header would wait behind all the large requests.
func (p *plan) readHeaders() {
	_ = parallel.Do(p.inFlight, len(p.groups), func(i int) error { // the reader keeps the error
		if g := &p.groups[i]; g.inPlace {
			return g.jobs[0].task.reader.begin()
		}
		return nil
	})
}

func (p *plan) runGroup(g *group) error {
	if err := p.Scope.Canceled(); err != nil {
		return fault.AtKey(g.jobs[0].read.Array.wrapErr(err), g.jobs[0].read.Key)
	}
	if g.extent.Size() == 0 {
		return p.runJobs(g, p.Request)
	}
	return requestFor(p.Request, g.jobs[0].read.Array.store).WithFetched(g.extent, p.largest, func(fetched storage.Request) error {
		fetched.Scope = p.Scope // each job applies the context of its own file
		return p.runJobs(g, fetched)
	})
}

func (p *plan) runJobs(g *group, r storage.Request) error {
	if p.slots != nil && !g.waits() {
		p.slots <- struct{}{}
		defer func() { <-p.slots }()
	}
	w := workers.Get().(*worker)
	defer workers.Put(w)
	defer func() { w.task = task{} }()
	for i := range g.jobs {
		j := &g.jobs[i]
		if err := p.runJob(j, r, w); err != nil {
			return fault.AtKey(j.read.Array.wrapErr(err), j.read.Key)
		}
	}
	return nil
}

func (p *plan) runJob(j *job, r storage.Request, w *worker) error {
	if j.task != nil {
		return j.task.run(w, j.first, j.tiles)
	}
	// There can be millions of small reads, so they allocate no task.
	if a := j.read.Array; a.whole && a.storedAs(p.order) {
		if err := a.store.ReadWhole(j.read.Dst, requestFor(r, a.store)); err != nil {
			return err
		}
		p.meter.Add(len(j.read.Dst))
		return nil
	}
	w.task = task{}
	p.start(&w.task, j.read, r)
	w.task.jobs.Store(1)
	return w.task.run(w, 0, w.task.tiles)
}

// task is a Read in progress, which several jobs may share.
type task struct {
	tiling
	own  reader       // used unless the Read has a reader
	jobs atomic.Int64 // the jobs that have not finished
}

// start prepares t for r, without any I/O.
func (p *plan) start(t *task, r *Read, request storage.Request) {
	a := r.Array
	t.reader = r.reader
	if t.reader == nil {
		t.reader = &t.own
		t.own.init(request, a, r.target.strides, allAtOnce, r.complete)
	}
	t.pipe = a.pipeline(p.order)
	t.target = r.target
	if t.target.shape == nil {
		t.target.shape = a.shape
	}
	t.meter = p.meter
	t.request = p.tile
	t.readsGaps = p.inFlight > 0 && a.hasGaps() && p.wanted[a.store] >= a.store.Size()
	t.init(a.box(t.axisRoom[:], r.target.strides), r.Dst)
}

// run reads up to n tiles, starting at first. The last job to finish closes the reader.
func (t *task) run(w *worker, first, n int64) error {
	if err := t.reader.begin(); err != nil {
		return err
	}
	if err := t.readTiles(w, first, n); err != nil || t.jobs.Add(-1) > 0 {
		return err
	}
	return t.reader.done()
}

// withRoomFor lowers goroutines until the result, plus each bytes for every goroutine, fits Limits.Memory.
// It returns at least 1.
func withRoomFor(sc *scope.Scope, goroutines int, result, each int64) int {
	for goroutines > 1 && each > 0 && sc.CheckAlloc(saturate.Add(result, saturate.Mul(int64(goroutines), each))) != nil {
		goroutines /= 2
	}
	return goroutines
}

// prefault has idle cores fault in the results' pages while requests are in
// flight, until stop is called. Page faults are most of the cost of a copy.
func prefault(reads []Read, slots chan struct{}) (stop func()) {
	var parts [][]byte
	for _, r := range reads {
		if r.target.strides == nil && len(r.Dst) >= minRequest {
			parts = slices.AppendSeq(parts, slices.Chunk(r.Dst, maxRequest))
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = parallel.Do(cap(slots), len(parts), func(i int) error { // fails only when stopped
			slots <- struct{}{}
			defer func() { <-slots }()
			mem.Prefault(parts[i])
			return ctx.Err()
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}
