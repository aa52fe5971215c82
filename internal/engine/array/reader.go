package array

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/parallel"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// access is the way in which a reader will go through its array.
type access uint8

const (
	wholeAtOnce     access = iota // one box
	wholeInOrder                  // all of it, in row-major order
	wholeConcurrent               // all of it, from many goroutines
	partsConcurrent               // parts, from many goroutines
)

// readMode is what the reads of one call share.
type readMode struct {
	scope *scope.Scope
	order dtype.Order // of the result
	meter *scope.Meter

	fetcher     *storage.Fetcher // of a batch of far reads, or nil
	requestSize int64            // in such a batch
	readsGaps   bool             // ignores MaxGap, since other reads of that batch want the bytes in the gaps
}

// target places the elements of a piece in the result of a read of a joined
// array. The zero value is for an array that is the whole result.
type target struct {
	shape   []int   // of the whole result
	first   int64   // the index there of the piece's first element
	strides []int64 // in elements
}

// reader is one read of an array.
type reader struct {
	readMode
	array  *Array
	target target
	box    box
	pipe   pipeline
	access access
	pass   storage.Pass

	isPiece  bool  // of a joined array, which may have many open
	reserved int64 // bytes, in the scope

	memory   []byte // the storage from memoryAt on, if it is at hand
	memoryAt int64
	inflated *mem.Buffer // behind memory, if inflatesFirst
	room     [2]axis
}

// init does no I/O.
func (r *reader) init(a *Array, to target, mode readMode, how access) {
	*r = reader{readMode: mode, array: a, target: to, access: how, pipe: a.pipeline(mode.order)}
	r.box = a.box(r.room[:], to.strides)
}

// begin starts the pass, which release must end.
func (r *reader) begin(window *storage.Window) error {
	a, s := r.array, r.array.store
	r.memory = s.Memory()
	whole := r.access != partsConcurrent && a.Covers()
	if r.reserved = r.holds(); r.reserved > 0 {
		if err := r.scope.Reserve(r.reserved); err != nil {
			return err
		}
	}
	pass, err := s.Backing().Open(storage.Request{Scope: r.scope, Whole: whole, InOrder: r.inOrder(), Window: window, Fetcher: r.fetcher})
	if err != nil {
		return err
	}
	r.pass = pass
	if holder, ok := pass.(storage.Holder); ok {
		r.memory = holder.Bytes()
	}
	if !r.inflatesFirst() {
		return nil
	}
	from, to := a.Span()
	if err := checkAllocBytes(s.Scope(), to-from, s.Stored()); err != nil {
		return err
	}
	r.inflated = mem.TakeBuffer(int(to - from))
	r.memory, r.memoryAt = r.inflated.Bytes, from
	if err := pass.Fill(r.memory, from); err != nil {
		return err
	}
	if err := pass.Finish(); err != nil {
		return err
	}
	pass.Release()
	r.pass, err = storage.InMemory(r.memory, r.scope).Backing().Open(storage.Request{})
	return err
}

// inflatesFirst reports whether all that the array spans must be in memory, since a decompressor cannot step back.
func (r *reader) inflatesFirst() bool {
	return r.array.store.Access() == storage.Sequential && !r.movesForward()
}

func (r *reader) movesForward() bool {
	switch r.access {
	case wholeAtOnce:
		return forward(bySource(r.box.axes), r.pipe.in)
	case wholeInOrder:
		return forward(r.box.axes, r.pipe.in)
	}
	return false
}

func (r *reader) release() {
	if r.pass != nil {
		r.pass.Release()
		r.pass = nil
	}
	if r.inflated != nil {
		r.inflated.Release()
		r.inflated = nil
	}
	if r.reserved > 0 {
		r.scope.Release(r.reserved)
		r.reserved = 0
	}
}

// fill reads the elements from number from on into dst.
func (r *reader) fill(dst []byte, from int64, goroutines int) error {
	if len(dst) == 0 {
		return nil
	}
	size := int64(r.pipe.out)
	for _, b := range r.box.cut(nil, from, from+int64(len(dst))/size) {
		if err := r.fillBox(b, dst[(b.first-from)*size:], goroutines); err != nil {
			return err
		}
	}
	return nil
}

// fillBox reads b into dst, which starts at the place of b's first element.
func (r *reader) fillBox(b box, dst []byte, goroutines int) error {
	var t tiling
	t.init(r, b, dst)
	each := t.tilesPerJob(jobSize(t.tiles*t.bytes, goroutines))
	return parallel.Do(withinScratch(goroutines, t.scratch()), int(ceilDiv(t.tiles, each)), func(i int) error {
		w := workers.Get().(*worker)
		defer workers.Put(w)
		return t.readTiles(w, int64(i)*each, each)
	})
}

// jobSize returns the bytes of a result that one goroutine takes at a time.
// Large jobs keep two goroutines from faulting in the same huge page.
func jobSize(total int64, goroutines int) int64 {
	return min(max(total/int64(goroutines)/4, 1<<20), 8<<20)
}

// withinScratch bounds the goroutines so that their buffers stay small together.
func withinScratch(goroutines int, each int64) int {
	const allScratch = 16 << 20
	return int(min(int64(goroutines), max(2, allScratch/max(each, 1))))
}

// isOneJob reports whether goroutines cannot share r, or would keep its buffer waiting for them.
func (r *reader) isOneJob() bool {
	traits := r.array.store.Backing().Traits()
	return traits.Access == storage.Sequential || traits.Held > 0 && r.access == wholeAtOnce
}

func (t *tiling) tilesPerJob(bytes int64) int64 {
	if t.reader.isOneJob() {
		return t.tiles
	}
	return max(1, bytes/max(t.bytes, 1))
}

// readTiles reads up to n tiles, from number first on.
func (t *tiling) readTiles(w *worker, first, n int64) error {
	if len(t.dst) == 0 {
		return nil
	}
	for i := first; i < min(first+n, t.tiles); i++ {
		if err := t.read(w, i); err != nil {
			return err
		}
	}
	return nil
}

// misfitError names the element with the given row-major index.
func (r *reader) misfitError(flat int64, bad *misfit) error {
	if r.target.shape != nil {
		return misfitAt(r.target.shape, flat+r.target.first, bad)
	}
	return misfitAt(r.array.shape, flat, bad)
}

func misfitAt(shape []int, flat int64, bad *misfit) error {
	index := make([]int64, len(shape))
	for i, dim := range slices.Backward(shape) {
		index[i] = flat % int64(dim)
		flat /= int64(dim)
	}
	return fault.Type("element %v is %s, which %s cannot hold", index, bad.value, bad.to)
}
