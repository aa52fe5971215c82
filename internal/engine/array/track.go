package array

import (
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/budget"
)

// Tracker records the arrays of one load, and each view that is made of them
// while the file is being decoded. It is how a load knows what to bring into
// memory, wherever a codec or a class has put it. It is safe for concurrent use.
type Tracker struct {
	mu      sync.Mutex
	arrays  []*Array
	stopped bool
}

// Track records a, unless the tracker has stopped.
func (t *Tracker) Track(a *Array) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stopped && a.tracker == nil {
		a.tracker = t
		t.arrays = append(t.arrays, a)
	}
}

// Stop ends the recording and returns the arrays. Nothing else may be using them.
func (t *Tracker) Stop() []*Array {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stopped {
		t.stopped = true
		t.arrays = slices.DeleteFunc(t.arrays, func(a *Array) bool { return a.tracker != t })
		for _, a := range t.arrays {
			a.tracker = nil // or one tensor would keep all the others alive
		}
	}
	return t.arrays
}

// Untrack has a load pass over a, and over later views of it, unless it is tracked again.
func (a *Array) Untrack() { a.tracker = nil }

// untracked returns a without its tracker, for temporary views that a load must not record.
func (a *Array) untracked() *Array {
	if a.tracker == nil {
		return a
	}
	v := *a
	v.tracker = nil
	return &v
}

// clone returns a copy of a, tracked if a is. Every view starts as a clone.
func (a *Array) clone() *Array {
	v := *a
	v.form = nil
	if a.tracker != nil {
		v.tracker = nil
		a.tracker.Track(&v)
	}
	return &v
}

// Tracked reports whether a running tracker has recorded a.
func (a *Array) Tracked() bool { return a.tracker != nil }

// Footprint estimates the memory that a takes apart from its elements: the struct,
// its shape and strides, its storage, and its place in a load's batch of reads.
func (a *Array) Footprint() int64 { return budget.Tensor + budget.Axis*int64(len(a.shape)) }
