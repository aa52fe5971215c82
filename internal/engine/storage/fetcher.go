package storage

import (
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Fetcher bounds the requests that one batch of reads has in flight, and keeps
// the fetched bytes where every pass of that batch finds them.
type Fetcher struct {
	scope    *scope.Scope
	requests semaphore
	size     int64 // of each buffer

	mu      sync.RWMutex
	windows []*Window
	spare   [][]byte
}

type semaphore chan struct{}

func (s semaphore) acquire() { s <- struct{}{} }
func (s semaphore) release() { <-s }

// NewFetcher is for extents of at most the given size.
func NewFetcher(sc *scope.Scope, requests int, largest int64) *Fetcher {
	return &Fetcher{scope: sc, requests: make(semaphore, requests), size: largest + directPage}
}

// With fetches e in one request, and keeps it while use runs.
func (f *Fetcher) With(e Extent, use func() error) error {
	w := &Window{Extent: e}
	buffer := f.take()
	defer f.drop(w, buffer)
	if err := f.load(w, buffer); err != nil {
		return fault.InFile(err, e.file.name)
	}
	f.mu.Lock()
	f.windows = append(f.windows, w)
	f.mu.Unlock()
	return use()
}

func (f *Fetcher) load(w *Window, buffer []byte) error {
	f.requests.acquire()
	defer f.requests.release()
	if w.file.bypass { // bytes that lie in their pages as they do in the file need not be moved
		buffer = buffer[(uintptr(w.from)-mem.Address(buffer))%directPage:]
	}
	return w.Load(buffer[:w.Size()], f.scope)
}

func (f *Fetcher) take() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spare) == 0 {
		return mem.Unzeroed(int(f.size))
	}
	buffer := f.spare[len(f.spare)-1]
	f.spare = f.spare[:len(f.spare)-1]
	return buffer
}

func (f *Fetcher) drop(w *Window, buffer []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.windows = slices.DeleteFunc(f.windows, func(kept *Window) bool { return kept == w })
	f.spare = append(f.spare, buffer)
}

// copyTo is Window.copyTo for any of f's windows. A nil Fetcher has none.
func (f *Fetcher) copyTo(b []byte, file *File, offset int64) bool {
	if f == nil {
		return false
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.ContainsFunc(f.windows, func(w *Window) bool { return w.copyTo(b, file, offset) })
}
