package mem

import (
	"math/bits"
	"runtime"
	"sync"
	"weak"
)

// views has the addresses of the memory that callers were given views of. A slice
// does not say who owns it, so this is how a load knows not to fill one in place.
var views = viewTable{spans: map[block]span{}}

// viewTable keeps each span under the smallest aligned block that contains it.
// A lookup then tries one block of each size.
type viewTable struct {
	mu    sync.RWMutex
	spans map[block]span
	sizes uint64 // bit n is set once there has been a block of 1<<n bytes
}

// block is the addresses for which address>>shift equals prefix.
type block struct{ shift, prefix uintptr }

type span struct {
	first, last uintptr
	object      weak.Pointer[byte] // zero if Go did not allocate the memory
}

func (s span) covers(first, last uintptr) bool {
	return s.first <= first && last <= s.last && s.isLive()
}

// isLive is false as soon as Go may reuse the memory, which is before the cleanup runs.
func (s span) isLive() bool { return s.object == weak.Pointer[byte]{} || s.object.Value() != nil }

// MarkView notes that a caller has a view of b. The mark lasts until Go frees b.
func MarkView(b []byte) {
	if len(b) == 0 {
		return
	}
	key, s := spanOf(b)
	if views.covers(s.first, s.last) {
		return
	}
	s.object = watch(lastOfCapacity(b), key)
	views.add(key, s)
	runtime.KeepAlive(b) // or the cleanup could run before the span is added
}

// MarkMapping marks a mapped file for ever, since a caller's slice may still point there after munmap.
func MarkMapping(b []byte) {
	if len(b) > 0 {
		views.add(spanOf(b))
	}
}

func spanOf(b []byte) (block, span) {
	first := Address(b)
	last := first + uintptr(len(b)) - 1
	shift := uintptr(bits.Len(uint(first ^ last)))
	return block{shift, first >> shift}, span{first: first, last: last}
}

// IsView reports whether an address is in memory that MarkView or MarkMapping was given.
func IsView(address uintptr) bool { return views.covers(address, address) }

// lastOfCapacity is one address for the many slices of a buffer. The runtime keeps
// the weak pointers into an allocation in a list, which it searches for each new one.
func lastOfCapacity(b []byte) *byte { return &b[:cap(b)][cap(b)-1] }

// watch returns a weak pointer to p, and has the span under key removed once p is freed.
// For memory that the caller got from C or mapped itself, AddCleanup panics and the result
// is zero. Go has no other test for such memory, and weak.Make would end the program.
func watch(p *byte, key block) weak.Pointer[byte] {
	defer func() { _ = recover() }()
	runtime.AddCleanup(p, views.removeIfFreed, key)
	return weak.Make(p)
}

func (t *viewTable) covers(first, last uintptr) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for sizes := t.sizes; sizes != 0; sizes &= sizes - 1 {
		shift := uintptr(bits.TrailingZeros64(sizes))
		if s, ok := t.spans[block{shift, first >> shift}]; ok && s.covers(first, last) {
			return true
		}
	}
	return false
}

func (t *viewTable) add(key block, s span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Two spans of one block both cross its middle, so their union has no gap.
	if old, ok := t.spans[key]; ok && old.isLive() {
		s.first = min(s.first, old.first)
		s.last = max(s.last, old.last)
	}
	t.spans[key] = s
	t.sizes |= 1 << key.shift
}

func (t *viewTable) removeIfFreed(key block) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.spans[key].isLive() {
		delete(t.spans, key)
	}
}
