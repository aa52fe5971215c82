package mem

import (
	"math"
	"math/bits"
	"sync"
	"weak"
)

// Buffer is memory for decompressed data, which is used again after Release.
// Without that, a run of large chunks would each be allocated before the
// collector had freed the last. A sync.Pool often misses on another core.
type Buffer struct {
	Bytes []byte // may be shortened, or swapped with another Buffer's
	self  weak.Pointer[Buffer]
}

// released has a stack for each power of two, so that a small chunk does not take a large buffer.
var released [bits.UintSize + 1]struct {
	sync.Mutex
	stack []weak.Pointer[Buffer]
}

// TakeBuffer returns n bytes, which are not cleared.
func TakeBuffer(n int) *Buffer {
	room := n + min(n/16, 1024, math.MaxInt-n) // so that it also serves a slightly longer chunk
	b := popReleased(room)
	if b == nil || cap(b.Bytes) < n {
		b = &Buffer{Bytes: Unzeroed(room)}
		b.self = weak.Make(b)
	}
	b.Bytes = b.Bytes[:n]
	return b
}

func popReleased(room int) (b *Buffer) {
	class := &released[bits.Len(uint(room))]
	class.Lock()
	defer class.Unlock()
	for b == nil && len(class.stack) > 0 {
		last := len(class.stack) - 1
		b = class.stack[last].Value()
		class.stack = class.stack[:last]
	}
	return b
}

// Release gives b back. Nothing may use its bytes afterwards.
func (b *Buffer) Release() {
	class := &released[bits.Len(uint(cap(b.Bytes)))]
	class.Lock()
	defer class.Unlock()
	class.stack = append(class.stack, b.self)
}
