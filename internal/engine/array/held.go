package array

import (
	"math"

	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// This file keeps what one read holds of decompressed data within Limits.Memory.

// forOneRead returns sc with a budget of its own, which starts at what sc has
// used. So the buffers of one read add up, and those of different reads do not.
func forOneRead(sc *scope.Scope) *scope.Scope {
	read := sc.Fresh()
	_ = read.Reserve(sc.Used()) // past the limit, the read's own reservations fail
	return read
}

// holds returns the memory that r keeps from begin to release.
func (r *reader) holds() int64 {
	s := r.array.store
	switch {
	case r.inflatesFirst():
		from, to := r.array.Span()
		return to - from
	case s.IsComputed() || r.isPiece:
		return s.Held()
	}
	return 0 // one inflater is not counted, as a tile's buffer is not
}

// withRoomFor returns how many goroutines may each take some bytes beside the result. That is at least one.
func withRoomFor(sc *scope.Scope, goroutines int, result, each int64) int {
	for goroutines > 1 && sc.CheckAlloc(saturate.Add(result, saturate.Mul(int64(goroutines), each))) != nil {
		goroutines /= 2
	}
	return goroutines
}

// whileOpening returns the most memory that a reader takes, given what it holds.
func whileOpening(held int64) int64 { return saturate.Mul(held, 3) }

// minStreamed is the size from which a compressed piece takes less memory as an open inflater than inflated.
const minStreamed = 1 << 20

// heldOutOfOrder returns about what a stream of a keeps at once if many
// goroutines share it. It is unbounded for a large compressed member.
func (a *Array) heldOutOfOrder() int64 {
	if j, ok := a.store.Backing().(*joined); ok {
		return j.pieces.Held()
	}
	if a.store.Access() != storage.Sequential {
		return a.store.Held()
	}
	if from, to := a.Span(); to-from < minStreamed {
		return to - from
	}
	return math.MaxInt64
}

// inOrder reports whether r is to fill from one goroutine, front to back, to save
// memory. A joined array then need not inflate its pieces before it reads them.
func (r *reader) inOrder() bool {
	a := r.array
	if j, ok := a.store.Backing().(*joined); ok && j.dtype != a.stored {
		return false // two fills could share one of j's elements
	}
	return r.access == wholeInOrder && a.heldOutOfOrder() > r.scope.Limits.Memory/8 && r.movesForward()
}
