package array

import (
	"slices"
	"sync"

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

// reader is one read of an array.
type reader struct {
	array  *Array
	box    box
	pipe   pipeline
	access access
	meter  *scope.Meter
	pass   storage.Pass

	memory   []byte // the storage from memoryAt on, if it is at hand
	memoryAt int64
	room     [2]axis
}

// init does no I/O.
func (r *reader) init(a *Array, order dtype.Order, how access, meter *scope.Meter) {
	a = a.unpacked()
	r.array, r.access, r.meter = a, how, meter
	r.box, r.pipe = a.box(r.room[:]), a.pipeline(order)
}

// begin starts the pass, which release must end.
func (r *reader) begin(window *storage.Window) error {
	a, s := r.array, r.array.store
	if s.IsMemory() {
		r.memory = s.Memory()
	}
	if err := r.pass.Begin(s, r.access != partsConcurrent && a.Covers(), window); err != nil {
		return err
	}
	if !s.Sequential() || r.movesForward() {
		return nil
	}
	// A decompressor cannot step back, so all that the array spans is inflated first.
	from, to := a.Span()
	if err := affordBytes(s.Scope(), to-from, s.Stored()); err != nil {
		return err
	}
	r.memory, r.memoryAt = mem.Unzeroed(int(to-from)), from
	cursor := r.pass.Cursor()
	err := cursor.Fill(r.memory, from)
	if err == nil {
		err = r.pass.Finish()
	}
	r.release()
	r.pass = storage.Pass{}
	if err != nil {
		return err
	}
	return r.pass.Begin(storage.InMemory(r.memory, s.Scope()), false, nil)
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

func (r *reader) release() { r.pass.Release() }

// fill reads the elements from number from on into dst.
func (r *reader) fill(dst []byte, from int64, goroutines int) error {
	if len(dst) == 0 {
		return nil
	}
	size := int64(r.pipe.out)
	for _, b := range r.box.cut(nil, from, from+int64(len(dst))/size) {
		var t tiling
		t.init(r, b, dst[(b.first-from)*size:][:b.count()*size])
		each := t.tilesPerJob(jobSize(int64(len(t.dst)), goroutines))
		err := parallel.Do(withinScratch(goroutines, t.scratch()), int(ceilDiv(t.tiles, each)), func(i int) error {
			w := workers.Get().(*worker)
			defer workers.Put(w)
			return t.readTiles(w, int64(i)*each, each)
		})
		if err != nil {
			return err
		}
	}
	return nil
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

func (t *tiling) tilesPerJob(bytes int64) int64 {
	if t.reader.array.store.Sequential() {
		return t.tiles
	}
	return max(1, bytes/max(t.bytes, 1))
}

// readTiles reads up to n tiles, from number first on.
func (t *tiling) readTiles(w *worker, first, n int64) error {
	if len(t.dst) == 0 {
		return nil
	}
	w.cursor = t.reader.pass.Cursor()
	defer func() { w.cursor = storage.Cursor{} }() // a pooled worker must not keep the file alive
	for i := first; i < min(first+n, t.tiles); i++ {
		if err := t.read(w, i); err != nil {
			return err
		}
	}
	w.cursor.Flush()
	return nil
}

func (a *Array) misfitError(flat int64, bad *misfit) error {
	index := make([]int64, len(a.shape))
	for i, dim := range slices.Backward(a.shape) {
		index[i], flat = flat%int64(dim), flat/int64(dim)
	}
	return fault.Type("element %v is %s, which %s cannot hold", index, bad.value, bad.to)
}

// streamChunk is the most that Stream hands over at once.
const streamChunk = 8 << 20

// Stream hands a's elements to emit in row-major order, in pieces that emit
// must neither keep nor change. A checksum's error comes after the last piece.
func (a *Array) Stream(order dtype.Order, emit func(piece []byte) error) error {
	if err := a.CheckExpansion(); err != nil {
		return err
	}
	sc := a.store.Scope()
	var r reader
	r.init(a, order, wholeInOrder, sc.NewMeter(a.Size()))
	defer r.release()
	if err := r.begin(nil); err != nil {
		return r.array.locate(err)
	}
	size, each := int64(r.pipe.out), r.elementsPerChunk()
	asIs := r.memory != nil && len(r.pipe.stages) == 0 && r.box.contiguous(r.pipe.in)
	var room []byte
	if !asIs {
		chunk := chunks.Get().(*buffer)
		defer chunks.Put(chunk)
		room = chunk.take(int(min(each, a.count) * size))
	}
	for from := int64(0); from < a.count && size > 0; from += each {
		piece := room
		if asIs {
			piece = r.memory[r.box.offset-r.memoryAt+from*size:]
		}
		piece = piece[:min(each, a.count-from)*size]
		if asIs {
			r.meter.Add(len(piece))
		} else if err := r.fill(piece, from, sc.Parallelism()); err != nil {
			return r.array.locate(err)
		}
		if err := emit(piece); err != nil {
			return err
		}
	}
	return r.array.locate(r.pass.Finish())
}

var chunks = sync.Pool{New: func() any { return new(buffer) }}

// elementsPerChunk keeps chunks to whole rows, since part of a row of a
// transposed array costs as many reads as many whole rows do.
func (r *reader) elementsPerChunk() int64 {
	most := max(1, streamChunk/int64(max(r.pipe.out, 1)))
	for _, x := range r.box.axes {
		if x.dst <= most {
			return most / x.dst * x.dst
		}
	}
	return most
}
