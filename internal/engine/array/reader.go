package array

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/engine/storage"
)

// access is the way in which a reader's array will be read.
type access uint8

const (
	allAtOnce    access = iota // by one task
	allInOrder                 // in parts, in the order of the result
	allAnyOrder                // in parts, from many goroutines
	someAnyOrder               // only some parts, from many goroutines
)

// reader keeps an array open for the tasks that read it: a running checksum, a
// decompressor or a decoded chunk. It closes when its last user is done.
type reader struct {
	request    storage.Request
	array      *Array
	store      *storage.Storage // the array's storage, or the inflated bytes of its span
	base       int64            // where store starts in the array's storage
	traits     storage.Traits
	access     access
	complete   bool  // see Read
	sequential bool  // only one goroutine may read, from front to back
	held       int64 // the memory that begin reserves

	users   atomic.Int64
	planned atomic.Bool // some batch has already taken a part
	begun   sync.Once
	err     error
	pass    storage.Pass
	memory  []byte // all of store, if it is in memory

	// If splits is set, the array is joined and has no pass: each piece gets a reader of its own.
	splits    bool
	selection selection // covers every element that will be read
	mu        sync.Mutex
	pieces    map[int64]*reader
	unread    int64 // the elements not yet planned, if the array is a piece
}

// init prepares r without any I/O, and makes the caller its first user. strides are those of the result.
func (r *reader) init(request storage.Request, a *Array, strides []int64, how access, complete bool) {
	r.request = requestFor(request, a.store)
	r.request.Whole = how != someAnyOrder && a.Covers()
	r.request.Cache = !complete && (how != allAtOnce || !r.request.Whole)
	r.request.InOrder = false
	r.request.From, r.request.To = 0, 0
	if how != someAnyOrder {
		r.request.From, r.request.To = a.Span()
	}
	r.array, r.store, r.traits = a, a.store, a.store.Traits()
	r.access, r.complete = how, complete
	r.users.Store(1)
	switch j := a.joined(); {
	case j != nil && how != allAtOnce:
		r.selection, r.splits = a.selection(strides)
		if !r.splits && strides == nil && a.Contiguous() {
			r.selection, r.splits = j.all(), true
		}
		// Reading in order avoids holding large compressed pieces in memory.
		r.sequential = !r.splits && r.movesForward(strides) && slices.ContainsFunc(Sources(a), func(s *storage.Storage) bool {
			return s.Access() == storage.Sequential || s.Size() > request.Scope.Limits.Memory/8
		})
		r.request.InOrder = r.sequential
	case r.traits.Access != storage.Sequential:
	case r.movesForward(strides):
		r.sequential = true
	default: // a decompressor cannot seek backwards, so inflate the span first
		from, to := a.Span()
		r.store, r.base = a.store.Inflated(from, to), from
		r.traits = r.store.Traits()
	}
	if r.store.IsComputed() { // a single inflater is small, and is not counted in the budget
		r.held = r.traits.Held
	}
}

// decodes reports whether r keeps a decoder's state or output from one part to the next.
func (r *reader) decodes() bool { return r.sequential || r.held > 0 }

func (r *reader) movesForward(strides []int64) bool {
	axes, size := r.array.box(nil, strides).axes, r.array.stored.Size()
	return r.access == allAtOnce && forward(bySource(axes), size) || r.access == allInOrder && forward(byResult(axes), size)
}

// begin opens the pass, if no other user has.
func (r *reader) begin() error {
	r.begun.Do(func() {
		if r.held > 0 {
			if r.err = r.request.Scope.Reserve(r.held); r.err != nil {
				return
			}
		}
		r.pass, r.err = r.store.Backing().Open(r.request)
		if holder, ok := r.pass.(storage.Holder); ok {
			r.memory = holder.Bytes()
		}
	})
	return r.err
}

// A compressed piece below minStreamed is inflated whole, which takes less memory than an open inflater.
const minStreamed = 1 << 20

// piece returns p's reader for a part of count elements, and makes the caller a
// user of it. It returns nil if no other part of p will be read.
func (r *reader) piece(p Piece, count int64) *reader {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := r.pieces[p.ID]
	if open == nil {
		wanted, _ := r.selection.of(p)
		if wanted.count <= count {
			return nil
		}
		how := r.access
		if how == allInOrder && wanted.store.Size() < minStreamed && wanted.store.Access() == storage.Sequential {
			how = allAnyOrder
		}
		open = &reader{unread: wanted.count}
		open.init(r.request, wanted, r.selection.strides(), how, r.complete)
		open.held = open.traits.Held // counted, since many pieces may be open at once
		if r.pieces == nil {
			r.pieces = map[int64]*reader{}
		}
		r.pieces[p.ID] = open
	}
	if open.unread -= count; open.unread > 0 {
		open.users.Add(1)
	} else {
		delete(r.pieces, p.ID) // the map's reference passes to the caller
	}
	return open
}

// done ends one user's work. The last one verifies what was read, and closes r.
func (r *reader) done() error {
	if r.users.Add(-1) > 0 {
		return nil
	}
	defer r.close()
	var err error
	for _, piece := range r.pieces {
		err = cmp.Or(err, piece.done())
	}
	r.pieces = nil // each piece is closed by its own last user
	if err != nil || r.pass == nil || r.unread > 0 && !r.sequential {
		return err
	}
	return r.array.wrapErr(r.pass.Finish())
}

// close releases r's buffers. No task may be using it.
func (r *reader) close() {
	for _, piece := range r.pieces {
		piece.close()
	}
	if r.pass != nil {
		r.pass.Release()
		r.request.Scope.Release(r.held)
	}
	r.pieces, r.pass, r.memory = nil, nil, nil
}
