package array

import (
	"context"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// slabSize is the most that a stream hands over at once.
const slabSize = 8 << 20

// Stream hands a's elements to emit in row-major order, in pieces that emit
// must neither keep nor change. A checksum's error may come after the last piece.
func (a *Array) Stream(order dtype.Order, emit func(piece []byte) error) error {
	return new(Queue).Stream(a, order, emit)
}

// Queue streams arrays one after another, in slabs. A slab is part of a large array
// or several small ones. From a remote file, many slabs are read at once.
type Queue struct {
	// Save is the scope of the save that streams, or nil. Its limit on memory applies too.
	// A save verifies each member that it reads a part of, since the new file would hide any damage.
	Save *scope.Scope

	scheduler *scheduler
	cancel    context.CancelFunc // set if slabs are read ahead
	arrays    []*Array           // the expected arrays, in order
	slabs     []*slab            // the planned slabs, in order
	maxSlabs  int
	maxArrays int // the most arrays in one slab

	planned int     // how many arrays are completely in slabs
	open    *source // the next array, if it is partly in slabs
	from    int64   // how many of its elements are in slabs
}

type slab struct {
	batch
	buffer *mem.Buffer
	pieces [][]byte // one for each array
	source *source  // set if the slab is part of an array
	more   bool     // that array goes on in the next slab

	ended    chan struct{} // nil unless a goroutine reads it ahead
	err      error
	panicked any
}

// Expect says which arrays Stream will be given next, in their order. Close must follow.
func (q *Queue) Expect(arrays []*Array, order dtype.Order) {
	q.Close()
	q.arrays = slices.DeleteFunc(slices.Clone(arrays), func(a *Array) bool {
		read, err := a.forStream()
		return err != nil || read.inMemoryAs(order)
	})
	if len(q.arrays) > 0 {
		q.start(order, len(q.arrays))
	}
}

// forStream checks that a can be streamed, and returns the array to read.
func (a *Array) forStream() (*Array, error) {
	if err := a.CheckExpansion(); err != nil {
		return nil, err
	}
	return a.asRead()
}

func (a *Array) inMemoryAs(order dtype.Order) bool { return a.store.IsMemory() && a.storedAs(order) }

// start makes the scheduler for q.arrays, under the tightest of their limits on memory and the save's.
func (q *Queue) start(order dtype.Order, maxArrays int) {
	free := func(sc *scope.Scope) int64 { return sc.Limits.Memory - sc.Used() }
	file, tightest, remote, stored := scope.Default, q.Save, false, int64(0)
	for _, a := range q.arrays {
		sc := a.store.Scope()
		firstRemote := !remote && a.store.Traits().Remote // its Requests must bound the stream
		if file == scope.Default || firstRemote {
			file = sc
		}
		if tightest == nil || free(sc) < free(tightest) {
			tightest = sc
		}
		remote = remote || firstRemote
		stored = min(stored+a.storedSize(), 1<<40)
	}
	call := q.arrays[0].call
	if q.Save != nil && q.Save.HasContext {
		call = q.Save
	}
	s := newScheduler(file, call, order, 0)
	for _, a := range q.arrays {
		s.boundBy(narrower(file, a.store))
	}
	sc := s.Scope
	sc.Limits.Memory = tightest.Limits.Memory
	sc.Release(sc.Used() - tightest.Used())
	q.scheduler, q.maxSlabs, q.maxArrays = s, 1, maxArrays
	if remote && sc.InFlight() > 1 {
		const each = 8 * slabSize // a slab, its request's buffer, and decoded chunks that reach past it
		q.maxSlabs = withRoomFor(sc, sc.InFlight()+1, 0, each)
		s.slots = make(chan struct{}, s.cores)
		s.stored = min(stored, int64(q.maxSlabs)*slabSize)
	}
	if q.maxSlabs > 1 && (len(q.arrays) > 1 || q.arrays[0].Size() > slabSize) {
		sc.Context, q.cancel = context.WithCancel(sc.Context)
	}
}

// Close ends the reads that are under way, and forgets the expected arrays.
func (q *Queue) Close() {
	if q.cancel != nil {
		q.cancel()
	}
	for _, s := range q.slabs {
		if s.ended != nil {
			<-s.ended
		}
	}
	for _, s := range q.slabs {
		s.buffer.Release()
		if s.source != nil {
			s.source.close()
		}
	}
	if q.open != nil {
		q.open.close()
	}
	*q = Queue{Save: q.Save}
}

// Stream is [Array.Stream]. An array that is not the next expected one is read by itself.
func (q *Queue) Stream(a *Array, order dtype.Order, emit func(piece []byte) error) error {
	read, err := a.forStream()
	if err != nil {
		return err
	}
	meter := a.store.Scope().NewMeter(a.Size())
	give := func(piece []byte) error {
		if len(piece) == 0 {
			return nil
		}
		meter.Add(len(piece))
		return emit(piece)
	}
	if read.inMemoryAs(order) {
		from, to := read.Span()
		size := max(read.dtype.Size(), 1)
		for piece := range slices.Chunk(read.store.Memory()[from:to], max(1, slabSize/size)*size) {
			if err := give(piece); err != nil {
				return err
			}
		}
		return nil
	}
	if len(q.arrays) == 0 || q.arrays[0] != a || q.scheduler.order.Big != order.Big || order.Fields != nil {
		if q.Save == nil && a.Size() <= maxSmall { // a queue would cost more than the read
			return streamSmall(read, a.call, order, give)
		}
		q = &Queue{Save: q.Save, arrays: []*Array{a}}
		q.start(order, 1)
		defer q.Close() // in case emit panics
	}
	err = q.next(give)
	if err != nil || len(q.arrays) == 0 {
		q.Close()
	}
	return err
}

func streamSmall(a *Array, call *scope.Scope, order dtype.Order, emit func(piece []byte) error) error {
	room := spares.Get().(*buffer)
	defer spares.Put(room)
	piece := room.take(int(a.Size()))
	s := newScheduler(a.store.Scope(), call, order, 0)
	s.boundBy(narrower(a.store.Scope(), a.store))
	if err := s.splitAndRun([]Read{{Array: a, Dst: piece}}); err != nil {
		return err
	}
	return emit(piece)
}

// next streams the first expected array.
func (q *Queue) next(emit func(piece []byte) error) error {
	for {
		for len(q.slabs) < q.maxSlabs && q.planned < len(q.arrays) {
			q.planSlab()
		}
		s := q.slabs[0]
		err := s.wait()
		if err == nil && s.source == nil {
			err = q.verify(s.scheduler)
		}
		if err != nil && len(s.pieces) > 1 {
			// The error may be a later array's. Smaller slabs find the one that fails.
			arrays, order, fewer := q.arrays, q.scheduler.order, max(1, len(s.pieces)/16)
			q.Close()
			q.arrays = arrays
			q.start(order, fewer)
			continue
		}
		if err != nil {
			return q.arrays[0].wrapErr(err)
		}
		if err := emit(s.pieces[0]); err != nil {
			return err
		}
		if s.pieces = s.pieces[1:]; len(s.pieces) == 0 {
			s.buffer.Release()
			q.slabs = slices.Delete(q.slabs, 0, 1)
		}
		if s.more {
			continue
		}
		q.arrays = q.arrays[1:]
		q.planned--
		if s.source == nil {
			return nil
		}
		if err := s.source.done(); err != nil {
			return err
		}
		return q.verify(s.scheduler)
	}
}

// verify checks the checksums of the members that s has read in part. Only a save does so.
func (q *Queue) verify(s *scheduler) error {
	if q.Save == nil {
		return nil
	}
	return s.VerifyRead()
}

// nextScheduler returns the scheduler for the next slab. In a save it notes the
// members to verify separately, so that damage is reported for the right array.
func (q *Queue) nextScheduler() *scheduler {
	if q.open != nil {
		return q.open.scheduler
	}
	if q.Save == nil {
		return q.scheduler
	}
	s := *q.scheduler
	s.Scope = s.Scope.Fresh()
	s.Scope.CountIn(&q.scheduler.Scope.Budget)
	s.Scope.Unverified = new(sync.Map)
	return &s
}

// planSlab plans the next slab and reads it, on another goroutine if slabs are read ahead.
func (q *Queue) planSlab() {
	s := &slab{batch: batch{scheduler: q.nextScheduler()}}
	if q.cancel != nil {
		s.after = func() error { return nil }
		if len(q.slabs) > 0 {
			s.after = q.slabs[len(q.slabs)-1].wait
		}
	}
	q.slabs = append(q.slabs, s)
	if q.arrays[q.planned].Size() > slabSize {
		s.err = q.addPart(s)
	} else {
		s.err = q.addSmall(s)
	}
	switch {
	case s.err != nil:
		q.maxSlabs = 0
	case q.cancel == nil:
		s.err = s.flush()
	default:
		s.ended = make(chan struct{})
		go func() {
			defer close(s.ended)
			defer func() { s.panicked = recover() }()
			s.err = s.flush()
			s.after = nil // or each slab would keep all the earlier ones alive
		}()
	}
}

// wait returns the outcome of the slab's read, or panics as the read did.
func (s *slab) wait() error {
	if s.ended != nil {
		<-s.ended
	}
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s.err
}

// addSmall fills s with as many whole arrays as fit.
func (q *Queue) addSmall(s *slab) error {
	const align, maxArrays = 16, 1 << 15
	most := int64(slabSize)
	if q.cancel == nil {
		most /= 2 // local bytes should still be in the processor's cache when they are written
	}
	arrays := q.arrays[q.planned:]
	arrays = arrays[:min(len(arrays), q.maxArrays, maxArrays)]
	size := int64(0)
	for ; s.asked < len(arrays) && (s.asked == 0 || size+arrays[s.asked].Size() <= most); s.asked++ {
		size += ceilDiv(arrays[s.asked].Size(), align) * align
	}
	q.planned += s.asked
	s.buffer = mem.TakeBuffer(int(size))
	s.pieces = make([][]byte, s.asked)
	s.rounds = [][]Read{make([]Read, 0, s.asked)}
	room := s.buffer.Bytes
	for i, a := range arrays[:s.asked] {
		s.pieces[i] = room[:a.Size()]
		room = room[ceilDiv(a.Size(), align)*align:]
		read, _ := a.asRead() // forStream has checked it
		if err := s.add(Read{Array: read, Dst: s.pieces[i]}); err != nil {
			return err
		}
	}
	return nil
}

// addPart fills s with the next elements of a large array. It takes whole rows,
// since part of a row of a transposed array costs as many reads as many whole rows do.
func (q *Queue) addPart(s *slab) error {
	if q.open == nil {
		read, _ := q.arrays[q.planned].asRead() // forStream has checked it
		q.open, q.from = s.open(read, allInOrder), 0
	}
	src, from := q.open, q.from
	count := max(1, int64(slabSize/src.pipe.out))
	if k := slices.IndexFunc(src.box.axes, func(x axis) bool { return x.dst <= count }); k >= 0 {
		count -= count % src.box.axes[k].dst
	}
	s.buffer = mem.TakeBuffer(int(count) * src.pipe.out)
	count = min(count, src.array.count-from)
	q.from += count
	s.pieces = [][]byte{s.buffer.Bytes[:int(count)*src.pipe.out]}
	s.source = src
	if s.more = q.from < src.array.count; !s.more {
		q.open = nil
		q.planned++
	}
	return src.addTo(&s.batch, span{s.pieces[0], from})
}
