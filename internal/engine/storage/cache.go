package storage

import (
	"container/list"
	"sync"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/origin"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// cacheSize bounds the decoded chunks that all open files keep together.
const cacheSize = 64 << 20

// chunks is the one cache of decoded chunks. It evicts the least recently used.
var chunks = chunkCache{entries: map[any]*decoded{}, owned: map[*origin.Origin]int64{}}

type chunkCache struct {
	mu      sync.Mutex
	entries map[any]*decoded
	recent  list.List // the entries, most recently used first
	bytes   int64
	owned   map[*origin.Origin]int64 // the cached bytes of each load
}

// chunkBytes is the output of a decoder.
type chunkBytes struct {
	memory
	buffer *mem.Buffer // holds the memory
}

// decoded is a cache entry, and also the Pass that reads it. Its buffer is released
// when neither the cache nor any read uses it.
type decoded struct {
	key        any
	owner      *origin.Origin
	cost       int64
	place      *list.Element
	users      int           // guarded by the cache's lock
	turn       chan struct{} // held while decoding; a channel, so that a waiter can be canceled; nil if not cached
	chunkBytes               // its buffer is nil until it is decoded
}

// Room returns how much of Limits.Memory is left for cached chunks and buffers, after the call's own needs.
func (r Request) Room() int64 {
	return max(0, r.Scope.Limits.Memory-r.Scope.Used()-r.result)
}

// openDecoded returns a pass over a chunk, from the cache or else from decode. owner is the load
// that opened the file. If several goroutines want the chunk, one decodes it and the others wait.
func openDecoded(r Request, key any, owner *origin.Origin, size int64, decode func(*chunkBytes) error) (Pass, error) {
	d := chunks.acquire(r, key, owner, size)
	if d.turn != nil {
		select {
		case d.turn <- struct{}{}:
			defer func() { <-d.turn }()
		case <-r.Scope.Context.Done():
			d.Release()
			return nil, r.Scope.Canceled()
		}
	}
	if d.buffer == nil {
		var out chunkBytes
		if err := decode(&out); err != nil { // not cached, since it may be only this reader's cancellation
			chunks.forget(d)
			d.Release()
			return nil, err
		}
		d.chunkBytes = out
	}
	return d, nil
}

func (c *chunkCache) acquire(r Request, key any, owner *origin.Origin, size int64) *decoded {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d := c.entries[key]; d != nil {
		c.recent.MoveToFront(d.place)
		d.users++
		return d
	}
	d := &decoded{key: key, owner: owner, cost: size + budget.CachedChunk, users: 1}
	room := r.Room() - 2*size // leave room for the decoder's buffers
	if r.Cache && d.cost <= min(room, cacheSize) {
		d.turn = make(chan struct{}, 1)
		d.place = c.recent.PushFront(d)
		d.users++
		c.entries[key] = d
		c.bytes += d.cost
		c.owned[owner] += d.cost
	}
	c.evict(owner, room)
	return d
}

func (c *chunkCache) has(key any) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key] != nil
}

// trim evicts owner's chunks until they take at most room bytes.
func (c *chunkCache) trim(owner *origin.Origin, room int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(owner, room)
}

func (c *chunkCache) forget(d *decoded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[d.key] == d {
		c.remove(d)
	}
}

func (c *chunkCache) evict(owner *origin.Origin, room int64) {
	for e := c.recent.Back(); e != nil && (c.bytes > cacheSize || c.owned[owner] > max(room, 0)); {
		d := e.Value.(*decoded)
		e = e.Prev()
		if c.bytes > cacheSize || d.owner == owner {
			c.remove(d)
		}
	}
}

func (c *chunkCache) remove(d *decoded) {
	delete(c.entries, d.key)
	c.recent.Remove(d.place)
	c.bytes -= d.cost
	if c.owned[d.owner] -= d.cost; c.owned[d.owner] == 0 {
		delete(c.owned, d.owner)
	}
	d.drop()
}

func (d *decoded) drop() {
	if d.users--; d.users == 0 && d.buffer != nil {
		d.buffer.Release()
	}
}

func (d *decoded) Release() {
	chunks.mu.Lock()
	defer chunks.mu.Unlock()
	d.drop()
}

// Inflated returns the bytes [from, to) of a Sequential storage as a cached chunk, which can be read in any order.
func (s *Storage) Inflated(from, to int64) *Storage {
	return New(inflated{s, from, to}, to-from, s.scope)
}

type inflated struct {
	of       *Storage
	from, to int64
}

func (z inflated) Traits() Traits {
	t := z.of.Traits()
	return Traits{Access: Scattered, Stored: t.Stored, Remote: t.Remote, Held: z.to - z.from}
}

// Extent is all of the compressed bytes. It is empty if the chunk is cached, or ends in the first half of them.
func (z inflated) Extent(_, _ int64) Extent {
	if z.to < z.of.size/2 || chunks.has(z) {
		return Extent{}
	}
	return z.of.Extent(0, z.of.size)
}

func (z inflated) Open(r Request) (Pass, error) {
	size := z.to - z.from
	if err := z.of.scope.Limits.CheckExpansion(size, z.of.Stored()); err != nil {
		return nil, err
	}
	pass, err := openDecoded(r, z, z.of.scope.Origin, size, func(out *chunkBytes) error {
		out.buffer = mem.TakeBuffer(int(size))
		out.memory = out.buffer.Bytes
		r.Whole = size == z.of.size
		return z.of.read(out.memory, z.from, r)
	})
	if err == nil {
		z.of.NoteRead(r.Scope) // also if it came from the cache
	}
	return pass, err
}
