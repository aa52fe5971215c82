package array

import (
	"context"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// A far file, such as one in an object store, is fast only with many large
// requests in flight, and so is a disk with no page cache in front of it. Their
// jobs are therefore grouped by the bytes that they need. A group fetches those
// in one request, and only then waits for a core.

// The sizes of a request, and the number in flight for a disk.
const (
	minRequest    = 1 << 20
	maxRequest    = 8 << 20
	directRequest = 4 << 20
	diskInFlight  = 8
	headerRoom    = 64 << 10 // by which the headers between members may lengthen a request
)

// group is jobs whose bytes lie together.
type group struct {
	jobs    []job
	extent  storage.Extent // zero if the jobs make their own requests
	busy    bool           // the jobs need a core
	inPlace bool
}

func extentOf(a *Array) storage.Extent { return a.store.Extent(a.Span()) }

// readFar is read for reads of which some are far. The extent is one of those.
func (b batch) readFar(reads []Read, far storage.Extent) error {
	inFlight, cores := b.scope.InFlight(), b.scope.Parallelism()
	stored, result := int64(0), int64(0)
	for _, r := range reads {
		stored += min(extentOf(r.Array).Size(), r.Array.Size())
		result += r.Array.Size()
	}
	b.requestSize = min(max(stored/int64(inFlight), minRequest), maxRequest)
	joined := evenRequests(stored, inFlight)
	if far.BypassesCache() {
		b.requestSize = directRequest
		joined = directRequest
		if b.scope.Requests <= 0 {
			inFlight = min(inFlight, diskInFlight)
		}
	}
	jobs, scratch := b.planFar(reads)
	groups, largest := groupJobs(jobs, joined)

	// While some goroutines compute, the others keep the requests in flight.
	goroutines := inFlight + cores
	if inFlight == 1 && cores == 1 {
		goroutines = 1
	}
	b.fetcher = storage.NewFetcher(b.scope, inFlight, largest)
	for i := range jobs {
		if t := jobs[i].task; t != nil {
			t.reader.fetcher = b.fetcher
		}
	}
	if far.BypassesCache() {
		readHeaders(groups, inFlight)
	}
	slots := make(chan struct{}, cores)
	prefaults := cores > 1 && result > maxRequest && !far.BypassesCache()
	stopPrefault := func() {}
	defer func() { stopPrefault() }()
	err := parallel.Do(withRoomFor(b.scope, goroutines, result, saturate.Add(largest, scratch)), len(groups), func(i int) error {
		if prefaults && i == min(inFlight, len(groups))-1 { // the first requests are under way
			stopPrefault = prefault(reads, slots)
		}
		return b.runGroup(groups[i], slots)
	})
	if err != nil {
		return err
	}
	b.fetcher = storage.NewFetcher(b.scope, inFlight, 0) // lets the buffers go, since a checksum reads ahead into its own
	return b.verifyPieced(reads, withRoomFor(b.scope, goroutines, result, maxRequest))
}

// evenRequests returns the size up to which neighbours are joined, so that the last round of requests is as full as the others.
func evenRequests(stored int64, inFlight int) int64 {
	rounds := max(1, ceilDiv(stored/int64(inFlight), maxRequest+headerRoom))
	return min(max(stored/int64(inFlight)/rounds, minRequest), maxRequest)
}

// planFar returns a job for each small read and each tile, in file order, and the most scratch memory that one needs.
func (b batch) planFar(reads []Read) (jobs []job, scratch int64) {
	wanted := map[*storage.Storage]int64{}
	for _, r := range reads {
		if a := r.Array; !isSmall(a) {
			wanted[a.store] += a.count * int64(a.stored.Size())
		}
	}
	for i, r := range reads {
		if isSmall(r.Array) {
			s := r.Array.store
			jobs = append(jobs, job{small: reads[i : i+1], extent: s.Extent(0, s.Size())})
			continue
		}
		t := new(task)
		b.readsGaps = r.Array.hasGaps() && wanted[r.Array.store] >= r.Array.store.Size()
		b.start(t, r)
		scratch = max(scratch, saturate.Add(t.tiling.scratch(), whileOpening(t.reader.holds())))
		if t.reader.isOneJob() {
			t.left.Store(1)
			jobs = append(jobs, job{task: t, tiles: t.tiling.tiles, extent: t.reader.array.wantedWhole()})
			continue
		}
		t.left.Store(t.tiling.tiles)
		for tile := range t.tiling.tiles {
			jobs = append(jobs, job{task: t, first: tile, tiles: 1, extent: t.tiling.extent(tile)})
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return a.extent.Compare(b.extent) })
	return jobs, scratch
}

// hasGaps reports whether a views fewer bytes than it spans, as some columns of a matrix do.
func (a *Array) hasGaps() bool {
	from, to := a.Span()
	return a.count*int64(a.stored.Size()) < to-from
}

// wantedWhole returns the extent of a compressed array, unless a read of it stops early.
func (a *Array) wantedWhole() storage.Extent {
	if _, end := a.Span(); end < a.store.Size()/2 && !a.store.IsComputed() {
		return storage.Extent{}
	}
	return extentOf(a)
}

// groupJobs joins neighbouring jobs up to a size, and returns that of the largest extent to be fetched.
func groupJobs(jobs []job, size int64) (groups []group, largest int64) {
	for i, j := range jobs {
		if !j.extent.Far() || j.extent.Size() > maxRequest+headerRoom {
			groups = append(groups, group{jobs: jobs[i : i+1], busy: j.task == nil || j.task.reader.array.store.Access() != storage.Bulk})
			continue
		}
		most := size
		if j.task != nil && j.task.reader.readsGaps { // jobs in different requests would each fetch the same rows
			most = maxRequest
		}
		if last := len(groups) - 1; last >= 0 {
			if both, ok := groups[last].extent.Join(j.extent, most+headerRoom); ok {
				groups[last].extent = both
				groups[last].jobs = groups[last].jobs[:len(groups[last].jobs)+1]
				continue
			}
		}
		groups = append(groups, group{jobs: jobs[i : i+1], extent: j.extent, busy: true})
	}
	for i, g := range groups {
		if g.landsInPlace() {
			groups[i] = group{jobs: g.jobs, inPlace: true}
		}
		largest = max(largest, groups[i].extent.Size())
	}
	return groups, largest
}

// readHeaders begins the reads that land in place, since the header of each would otherwise wait behind all the large requests.
func readHeaders(groups []group, inFlight int) {
	_ = parallel.Do(inFlight, len(groups), func(i int) error { // the task keeps the error
		if g := groups[i]; g.inPlace {
			return g.jobs[0].task.begin(nil)
		}
		return nil
	})
}

// landsInPlace reports whether g is just one tile of a result, so that its request needs no buffer.
func (g group) landsInPlace() bool {
	t := g.jobs[0].task
	if len(g.jobs) > 1 || t == nil || !g.extent.Far() {
		return false
	}
	s := t.reader.array.store
	headerCostsTrip := s.Extent(0, s.Size()).Size() != s.Size() && !g.extent.BypassesCache()
	return t.tiling.inPlace() && !s.IsComputed() && !headerCostsTrip && s.Access() == storage.Bulk
}

func (b batch) runGroup(g group, cores chan struct{}) error {
	run := func() error {
		if g.busy {
			cores <- struct{}{}
			defer func() { <-cores }()
		}
		for i := range g.jobs {
			if err := b.run(&g.jobs[i]); err != nil {
				return err
			}
		}
		return nil
	}
	if g.extent.Size() == 0 {
		return run()
	}
	return b.fetcher.With(g.extent, run)
}

// prefault has idle cores back the results with memory, in the time that the
// requests take. That is most of the work of a copy. It goes on until stop.
func prefault(reads []Read, cores chan struct{}) (stop func()) {
	var parts [][]byte
	for _, r := range reads {
		if r.target.strides == nil && len(r.Dst) >= minRequest {
			parts = slices.AppendSeq(parts, slices.Chunk(r.Dst, maxRequest))
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = parallel.Do(cap(cores), len(parts), func(i int) error { // fails only when stopped
			cores <- struct{}{}
			defer func() { <-cores }()
			mem.Prefault(parts[i])
			return ctx.Err()
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}
