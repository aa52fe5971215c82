package array

import (
	"math"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// medium holds the sizes that tune a plan for memory, a disk or a network.
// One more is the file's MaxGap: the widest gap that a request reads across.
type medium struct {
	request  int64 // neighbours are merged into requests of up to this size
	buffer   int64 // a job that needs more than this makes its own requests
	tile     int64 // the size of a request that goes straight into the result; 0 if requests are cheap
	work     int64 // the most bytes of result in one group
	inFlight int   // the most concurrent requests; 0 if requests are cheap

	bypassesCache bool
}

const (
	localRequest  = storage.MaxWindow
	minRequest    = 1 << 20 // for a remote file
	maxRequest    = 8 << 20
	directRequest = 4 << 20 // for a read that bypasses the page cache
	diskInFlight  = 8
	headerRoom    = 64 << 10 // extra bytes in a request, for the headers between members

	maxSmall   = localRequest / 4 // the largest read that is not cut into tiles
	jobCost    = 2 << 10          // a job's overhead, in bytes of work
	minCold    = 16 << 20         // smaller reads do not check whether the file is in the page cache
	allScratch = 16 << 20         // bounds the tile buffers of all goroutines together
)

func (s *scheduler) mediumOf(reads []Read, result int64) medium {
	i := slices.IndexFunc(reads, func(r Read) bool { return r.Array.store.Traits().Remote })
	if i < 0 {
		// Large jobs keep two goroutines from faulting in the same huge page.
		return medium{request: localRequest, buffer: localRequest, work: min(max(result/int64(s.cores)/4, 1<<20), 8<<20)}
	}
	m := medium{buffer: maxRequest + headerRoom, work: math.MaxInt64, inFlight: s.Scope.InFlight()}
	if m.bypassesCache = reads[i].Array.extent().BypassesCache(); m.bypassesCache {
		m.request, m.tile = directRequest+headerRoom, directRequest
		if s.Scope.Requests <= 0 {
			m.inFlight = min(m.inFlight, diskInFlight)
		}
		return m
	}
	stored := int64(0)
	for _, r := range reads {
		stored += r.Array.storedSize()
	}
	each := max(stored, s.stored) / int64(m.inFlight)
	m.tile = min(max(each, minRequest), maxRequest)
	if s.stored == 0 { // so that the last wave of requests is as full as the others
		each /= max(1, ceilDiv(each, m.buffer))
	}
	m.request = min(max(each, minRequest), maxRequest) + headerRoom
	return m
}

func (a *Array) extent() storage.Extent { return a.store.Extent(a.Span()) }

// storedSize returns about how many bytes a read of a takes from its file.
func (a *Array) storedSize() int64 { return min(a.viewedSize(), a.store.Stored()) }

// job is some tiles of a task, or all of a small read.
type job struct {
	read         *Read
	task         *task // nil for a small read
	first, tiles int64
	work         int64
	extent       storage.Extent // the bytes to fetch; if empty, the job makes its own requests, and this only sorts it
}

// group is neighbouring jobs, which one goroutine runs.
type group struct {
	jobs    []job
	work    int64
	extent  storage.Extent // is fetched before the jobs run, unless it is empty
	inPlace bool           // it is one tile, which is fetched straight into the result
}

// plan is a batch of reads, cut into jobs and merged into groups.
type plan struct {
	*scheduler
	medium
	groups []group
	slots  chan struct{} // bounds the goroutines that compute at once; nil if all may

	wanted  map[*storage.Storage]int64 // the bytes that partial reads take from each storage
	covered []*storage.Storage         // storages with a checksum that partial reads cover together

	jobs                   int
	result                 int64 // bytes, of all reads together
	largest, scratch, held int64 // the most memory that one fetch, one tile and one reader need

	oneJob   [1]job // so that a single small read allocates no slices
	oneGroup [1]group
}

// plans are reused, since a program may make millions of small reads, one call each.
var plans = sync.Pool{New: func() any { return new(plan) }}

func (p *plan) release() {
	*p = plan{}
	plans.Put(p)
}

func (s *scheduler) plan(reads []Read) *plan {
	p := plans.Get().(*plan)
	p.scheduler = s
	for _, r := range reads {
		p.result += r.Array.Size()
		if a := r.Array; r.reader == nil && !a.whole && !a.store.IsMemory() && !a.store.IsComputed() && !a.Covers() {
			p.notePart(a)
		}
	}
	p.medium = s.mediumOf(reads, p.result)
	p.groups = p.oneGroup[:0]
	jobs := slices.Grow(p.oneJob[:0], len(reads))
	for i := range reads {
		jobs = p.cut(jobs, &reads[i])
	}
	inFileOrder := func(a, b job) int { return a.extent.Compare(b.extent) }
	if !slices.IsSortedFunc(jobs, inFileOrder) {
		slices.SortStableFunc(jobs, inFileOrder)
	}
	p.merge(jobs)
	return p
}

// notePart counts a read of part of a storage.
func (p *plan) notePart(a *Array) {
	if p.wanted == nil {
		p.wanted = map[*storage.Storage]int64{}
	}
	s, before := a.store, p.wanted[a.store]
	p.wanted[s] += min(a.viewedSize(), s.Size())
	if before < s.Size() && p.wanted[s] >= s.Size() && s.Checksummed() {
		p.covered = append(p.covered, s)
	}
}

// cut cuts r into jobs, and appends them.
func (p *plan) cut(jobs []job, r *Read) []job {
	a, size := r.Array, r.Array.Size()
	if r.reader == nil && size <= maxSmall && 4*size >= a.store.Size() { // a small read fetches its whole storage, so it must want much of it
		return append(jobs, job{read: r, work: size, extent: a.store.Extent(0, a.store.Size())})
	}
	t := new(task)
	p.start(t, r, p.Request)
	p.scratch = max(p.scratch, t.scratch())
	p.held = max(p.held, t.reader.held)
	// A compressed read is one job: more goroutines would only wait for its decompressor.
	if t.reader.sequential || t.reader.decodes() && !r.continues {
		j := job{read: r, task: t, tiles: t.tiles, work: size, extent: t.reader.store.Extent(a.Span())}
		_, end := a.Span()
		if !t.reader.traits.Remote || t.reader.sequential && (r.reader != nil || end < a.store.Size()/2) {
			j.extent = j.extent.Start() // a decompressor that may stop early reads ahead by itself
		}
		t.jobs.Store(1)
		return append(jobs, j)
	}
	each := int64(1)
	if p.inFlight == 0 {
		each = max(1, p.work/max(t.bytes, 1))
	}
	for first := int64(0); first < t.tiles; first += each {
		j := job{read: r, task: t, first: first, tiles: each, work: each * t.bytes, extent: t.extent(first)}
		if !t.reader.traits.Remote || r.continues {
			j.extent = j.extent.Start()
		}
		jobs = append(jobs, j)
		t.jobs.Add(1)
	}
	return jobs
}

// merge groups jobs, which are in file order.
func (p *plan) merge(jobs []job) {
	p.jobs = len(jobs)
	for i := range jobs {
		j := &jobs[i]
		if j.extent.Size() > p.buffer {
			j.extent = j.extent.Start()
		}
		if len(p.groups) == 0 || !p.extend(&p.groups[len(p.groups)-1], j) {
			p.groups = append(p.groups, group{jobs: jobs[i : i+1], work: j.work + jobCost, extent: j.extent})
		}
	}
	for i := range p.groups {
		g := &p.groups[i]
		if g.needsNoBuffer(p.order) {
			g.extent = g.extent.Start()
			g.inPlace = g.jobs[0].task != nil
		}
		p.largest = max(p.largest, g.extent.Size())
	}
}

// extend adds j, which follows g's jobs, to g if it fits.
func (p *plan) extend(g *group, j *job) bool {
	most := p.request
	if j.task != nil && j.task.readsGaps { // jobs in different requests would each fetch the same rows
		most = p.buffer
	}
	both, fits := g.extent.Join(j.extent, most)
	if j.task == nil && j.extent.Size() == 0 { // nothing to fetch: it is in memory, or empty
		fits = g.jobs[0].task == nil && (p.inFlight == 0 || j.work == 0)
	}
	if !fits || g.work >= p.work {
		return false
	}
	g.jobs = g.jobs[:len(g.jobs)+1]
	g.work += j.work + jobCost
	g.extent = both
	return true
}

// needsNoBuffer reports whether g is one job that can be fetched straight into the result.
func (g *group) needsNoBuffer(order dtype.Order) bool {
	a, t := g.jobs[0].read.Array, g.jobs[0].task
	s := a.store
	if len(g.jobs) > 1 || g.extent.Size() == 0 || s.IsComputed() || s.Access() == storage.Sequential {
		return false
	}
	if s.Extent(0, s.Size()).Size() != s.Size() && !g.extent.BypassesCache() {
		return false // the member's header would cost a second request
	}
	if t == nil {
		return a.whole && a.storedAs(order)
	}
	return t.inPlace()
}

// waits reports whether g mostly waits for its own remote requests, and so needs no core.
func (g *group) waits() bool {
	t := g.jobs[0].read.Array.store.Traits()
	return g.extent.Size() == 0 && t.Remote && t.Access != storage.Sequential
}

// goroutines returns how many goroutines run the groups.
func (p *plan) goroutines() int {
	n, each := p.cores, saturate.Mul(p.held, 3) // a decoded chunk, and the decoder's two buffers
	switch {
	case p.inFlight == 1 && n == 1, p.inFlight == 0 && p.result < localRequest && p.jobs < 512:
		return 1
	case p.inFlight > 0:
		n += p.inFlight // while some compute, the others keep the requests in flight
		each = saturate.Add(each, p.largest+p.scratch)
		if len(p.covered) > 0 {
			each = max(each, maxRequest) // a checksum reads ahead
		}
	default:
		if p.result >= minCold && p.groups[len(p.groups)/2].extent.PrepareIfCold() && p.Scope.Workers <= 0 {
			n = max(n, diskInFlight) // most will be waiting for the disk
		}
		n = int(min(int64(n), max(2, allScratch/max(p.scratch, 1))))
	}
	return withRoomFor(p.Scope, n, p.result, each)
}
