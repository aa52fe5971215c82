package array

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Read asks for all of an array's elements, in row-major order.
type Read struct {
	Array *Array
	Dst   []byte // must have the array's Size, and not overlap its storage
	Key   string // for errors; may be empty

	// The other fields are set when a read is split into parts.
	target    target
	reader    *reader // shared with other parts; nil if this is the only read of its array
	continues bool    // an earlier part has already started the reader's decoder
	complete  bool    // the call reads all of the joined array, so its chunks need no caching
}

// target places a part of a read in the whole result.
type target struct {
	shape   []int   // of the whole result; nil if the read is not a part
	first   int64   // the index of the part's first element in the result
	strides []int64 // in elements; nil means row-major
}

// ReadAll runs the reads as one batch, with the options of the first array that
// has a file. Call CheckAlloc before allocating their buffers.
func ReadAll(reads []Read, order dtype.Order) error {
	if len(reads) == 0 {
		return nil
	}
	sc, total := scope.Default, int64(0)
	for _, r := range reads {
		if err := r.Array.Err(); err != nil {
			return fault.AtKey(err, r.Key)
		}
		if int64(len(r.Dst)) != r.Array.Size() {
			return fault.AtKey(fault.Shape("the shape %v does not fill %d bytes", r.Array.shape, len(r.Dst)), r.Key)
		}
		total += int64(len(r.Dst))
		if sc == scope.Default {
			sc = r.Array.store.Scope()
		}
	}
	s := newScheduler(sc, reads[len(reads)-1].Array.call, order, total)
	for _, r := range reads {
		s.boundBy(narrower(sc, r.Array.store))
	}
	s.meter = sc.NewMeter(total)
	return s.splitAndRun(reads)
}

// splitAndRun splits reads of joined arrays into their pieces, and runs all the reads.
func (s *scheduler) splitAndRun(reads []Read) error {
	if !slices.ContainsFunc(reads, func(r Read) bool { return r.Array.store.IsComputed() || r.Array.dtype.IsBlock() }) {
		return s.run(reads)
	}
	b := batch{scheduler: s, asked: len(reads)}
	for _, r := range reads {
		a, err := r.Array.asRead()
		if err == nil {
			err = b.add(Read{Array: a, Dst: r.Dst, Key: r.Key})
		}
		if err != nil {
			return fault.AtKey(r.Array.wrapErr(err), r.Key)
		}
	}
	return b.flush()
}

// batch splits reads of joined arrays into reads of their pieces, and collects
// them for the scheduler. Parts that must not run together go into separate rounds.
type batch struct {
	*scheduler
	after  func() error // waits for the previous batch of a stream, if that may still be running
	asked  int          // the number of reads before splitting
	parts  int
	rounds [][]Read
	latest map[*reader]int // for each reader that decodes, the round that its next part must come after
}

// maxParts bounds the memory of a batch, since an array can have millions of pieces.
const maxParts = 8192

func (b *batch) add(r Read) error {
	a := r.Array
	j := a.joined()
	if j == nil || r.reader != nil && !r.reader.splits {
		return b.enqueue(r)
	}
	if r.target.shape == nil {
		r.target.shape = a.shape
		r.complete = a.Covers()
	}
	if s, ok := a.selection(r.target.strides); ok {
		return b.addPieces(r, j, s)
	}
	if r.target.strides == nil && a.Contiguous() { // a reshaped view
		return b.addRun(r, j.box(), a.offset/int64(a.stored.Size()), a.count)
	}
	return b.enqueue(r)
}

// addRun adds a read of count elements of whole, starting at index from, into the start of r.Dst.
func (b *batch) addRun(r Read, whole box, from, count int64) error {
	size := int64(r.Array.dtype.Size())
	for _, cut := range whole.cut(nil, from, from+count) {
		part := r
		part.Array = r.Array.viewOf(cut)
		part.Dst = r.Dst[(cut.first-from)*size:][:part.Array.Size()]
		part.target.first += cut.first - from
		if err := b.add(part); err != nil {
			return err
		}
	}
	return nil
}

// addPieces adds a read for each piece of j that s overlaps.
func (b *batch) addPieces(r Read, j *joined, s selection) error {
	a, strides := r.Array, s.strides()
	from, to := s.bounds()
	return j.Each(requestFor(b.Request, a.store).Scope, from, to, func(p Piece) error {
		view, first := s.of(p)
		if view == nil {
			return nil
		}
		if err := view.Err(); err != nil {
			return err
		}
		view.dtype = a.dtype
		view.steps = slices.Concat(view.steps, a.steps)
		part := Read{Array: view, Dst: r.Dst[first*int64(a.dtype.Size()):], Key: r.Key, complete: r.complete}
		part.target = target{shape: r.target.shape, first: r.target.first + first, strides: strides}
		if r.reader != nil && !view.store.IsMemory() {
			part.reader = r.reader.piece(p, view.count)
		}
		if part.reader == nil {
			return b.add(part)
		}
		return cmp.Or(b.add(part), part.reader.done())
	})
}

func (b *batch) enqueue(r Read) error {
	round := 0
	if r.reader != nil {
		r.reader.users.Add(1)
		if r.reader.decodes() {
			r.continues = r.reader.planned.Swap(true)
			round = b.roundOf(r)
		}
	}
	for len(b.rounds) <= round {
		b.rounds = append(b.rounds, nil)
	}
	b.rounds[round] = append(b.rounds[round], r)
	b.parts++
	if b.parts < b.asked+maxParts {
		return nil
	}
	return b.flush()
}

// roundOf returns the round for a part whose reader decodes. Only the first part
// of a chunk fetches it, and the parts of a compressed stream must run in order.
func (b *batch) roundOf(r Read) int {
	round, seen := b.latest[r.reader]
	switch {
	case seen && !r.reader.sequential:
		return round + 1
	case seen:
		round++
	case b.after != nil && r.continues:
		round = 1 // the previous batch must be done with the reader
	case b.after == nil && !r.continues:
		round = 1 // so that old chunks are freed before new ones are decoded
	}
	if b.latest == nil {
		b.latest = map[*reader]int{}
	}
	b.latest[r.reader] = round
	return round
}

// flush runs the reads that have been added.
func (b *batch) flush() error {
	rounds := b.rounds
	if len(rounds) == 0 {
		rounds = append(rounds, nil) // the previous batch must still be awaited
	}
	b.rounds, b.latest, b.parts = nil, nil, 0
	for i, reads := range rounds {
		err := b.run(reads)
		if i == 0 && b.after != nil {
			err = cmp.Or(b.after(), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
