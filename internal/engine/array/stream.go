package array

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// streamChunk is the most that Stream hands over at once.
const streamChunk = 8 << 20

// Stream hands a's elements to emit in row-major order, in pieces that emit
// must neither keep nor change. A checksum's error comes after the last piece.
func (a *Array) Stream(order dtype.Order, emit func(piece []byte) error) error {
	if err := a.CheckExpansion(); err != nil {
		return err
	}
	return a.stream(forOneRead(a.readScope()), order, emit)
}

// StreamForSave is Stream, but also verifies each member that a is only a part
// of, since the saved file would hide its damage. The save's limit on memory applies too.
func (a *Array) StreamForSave(save *scope.Scope, order dtype.Order, emit func(piece []byte) error) error {
	if err := a.CheckExpansion(); err != nil {
		return err
	}
	sc := forOneRead(a.readScope())
	if save.Limits.Memory-save.Used() < sc.Limits.Memory-sc.Used() {
		sc.Limits.Memory = save.Limits.Memory
		sc.Release(sc.Used() - save.Used())
	}
	sc.Unverified = new(sync.Map)
	if err := a.stream(sc, order, emit); err != nil {
		return err
	}
	return storage.VerifyRead(sc)
}

func (a *Array) stream(sc *scope.Scope, order dtype.Order, emit func(piece []byte) error) error {
	if a.dtype.IsBlock() {
		blocks, err := a.untracked().Blocks()
		if err != nil {
			return err
		}
		a = blocks
	}
	var r reader
	r.init(a.unpacked().rejoined(), target{}, readMode{scope: sc, order: order, meter: sc.NewMeter(a.Size())}, wholeInOrder)
	defer r.release()
	if err := r.begin(nil); err != nil {
		return r.array.wrapErr(err)
	}
	size, each := int64(r.pipe.out), r.elementsPerChunk()
	asIs := r.memory != nil && len(r.pipe.stages) == 0 && r.box.contiguous(r.pipe.in)
	goroutines := sc.Parallelism()
	if r.array.store.Access() != storage.Scattered { // each may have a request in flight
		goroutines = min(goroutines, sc.InFlight())
	}
	if r.inOrder() {
		goroutines = 1
	}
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
		} else if err := r.fill(piece, from, goroutines); err != nil {
			return r.array.wrapErr(err)
		}
		if err := emit(piece); err != nil {
			return err
		}
	}
	return r.array.wrapErr(r.pass.Finish())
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
