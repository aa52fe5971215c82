package storage

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// Request describes a read. Only Scope must be set.
type Request struct {
	Scope       *scope.Scope
	CallContext bool  // Scope has the call's own context, which overrides the files' contexts
	Whole       bool  // every byte will be read, so a checksum can be verified
	InOrder     bool  // one goroutine will fill from front to back, and no element twice
	Cache       bool  // a decoded chunk is worth keeping, since later reads may want the rest of it
	From, To    int64 // unless Whole is set, the bytes that the read will go through; empty if not known

	header  bool  // the read is for a header, so the member is not noted as unverified
	result  int64 // the size of the call's result
	fetcher *fetcher
	window  *window // set by WithFetched
}

// NewRequest returns the Request for one call, whose result has the given size. All copies
// of it share the bound on requests in flight, and the bytes that WithFetched holds.
func NewRequest(sc *scope.Scope, callContext bool, result int64) Request {
	r := Request{Scope: sc, CallContext: callContext, result: result, fetcher: new(fetcher)}
	if room := r.Room(); room < cacheSize {
		chunks.trim(sc.Origin, room)
	}
	return r
}

// fetcher bounds one call's remote requests, and lists the bytes that the call has fetched.
type fetcher struct {
	inFlight slots
	cores    slots
	mu       sync.RWMutex
	windows  []*window
}

// window is a range of a file that has been read into memory.
type window struct {
	file  *File
	from  int64
	bytes []byte
}

// holds reports whether w has the n bytes at offset in f. A nil window has none.
func (w *window) holds(f *File, offset, n int64) bool {
	return w != nil && w.file == f && offset >= w.from && offset+n <= w.from+int64(len(w.bytes))
}

// copyTo fills b from offset in f, if w holds all those bytes.
func (w *window) copyTo(b []byte, f *File, offset int64) bool {
	holds := w.holds(f, offset, int64(len(b)))
	if holds {
		copy(b, w.bytes[offset-w.from:])
	}
	return holds
}

// WithFetched reads e in one request, and calls use with a Request that is served from those bytes.
// The buffer has the size of the largest extent, so that it can be reused for the others.
func (r Request) WithFetched(e Extent, largest int64, use func(Request) error) error {
	if e.file.local && e.file.header.Load().holds(e.file, e.from, e.Size()) {
		return use(r)
	}
	if e.file.bypass {
		largest += directPage
	}
	buffer := mem.TakeBuffer(int(largest))
	defer buffer.Release()
	w := &window{file: e.file, from: e.from, bytes: buffer.Bytes}
	if e.file.bypass { // align the buffer like the file's pages, so that the bytes need no moving
		w.bytes = w.bytes[(uintptr(e.from)-mem.Address(w.bytes))%directPage:]
	}
	w.bytes = w.bytes[:e.Size()]
	if err := r.fetcher.fetch(r.Scope, e.file, w.bytes, e.from); err != nil {
		return fault.InFile(err, e.file.name)
	}
	if e.file.remote() { // a large read opens one pass for all its groups, so that pass must find every window
		r.fetcher.add(w)
		defer r.fetcher.remove(w)
	}
	r.window = w
	return use(r)
}

func (f *fetcher) add(w *window) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.windows = append(f.windows, w)
}

func (f *fetcher) remove(w *window) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.windows = slices.DeleteFunc(f.windows, func(kept *window) bool { return kept == w })
}

// fetch reads from the file, within the bound on requests in flight. A nil fetcher has no bound.
func (f *fetcher) fetch(sc *scope.Scope, file *File, b []byte, offset int64) error {
	if file.remote() {
		defer f.takeRequest(sc)()
	}
	return file.fill(sc.Context, b, offset)
}

// takeRequest waits until one more request may be in flight.
func (f *fetcher) takeRequest(sc *scope.Scope) (release func()) {
	if f == nil {
		return func() {}
	}
	return f.inFlight.take(sc.InFlight())
}

// takeCore waits until one more chunk that was fetched by itself may be decoded.
func (f *fetcher) takeCore(sc *scope.Scope) (release func()) {
	if f == nil {
		return func() {}
	}
	return f.cores.take(sc.Parallelism())
}

// slots is a semaphore that gets its size at the first use.
type slots struct {
	once  sync.Once
	taken chan struct{}
}

func (s *slots) take(size int) (release func()) {
	s.once.Do(func() { s.taken = make(chan struct{}, size) })
	s.taken <- struct{}{}
	return func() { <-s.taken }
}

// copyTo is window.copyTo for any of f's windows. A nil fetcher has none.
func (f *fetcher) copyTo(b []byte, file *File, offset int64) bool {
	if f == nil || !file.remote() {
		return false
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.ContainsFunc(f.windows, func(w *window) bool { return w.copyTo(b, file, offset) })
}

// input reads a file for one pass, from fetched bytes where it can.
type input struct {
	file    *File
	scope   *scope.Scope
	fetcher *fetcher // may be nil
	window  *window  // may be nil

	aheadUpTo int64 // if not 0, reads are sequential and may read ahead up to this offset
	ahead     *window
}

func (f *File) input(r Request) input {
	return input{file: f, scope: r.Scope, fetcher: r.fetcher, window: r.window}
}

// FillFor is Fill with r's context, fetched bytes and bound on requests.
func (f *File) FillFor(r Request, b []byte, offset int64) error {
	in := f.input(r)
	return in.Fill(b, offset)
}

// Fill reads all of b from offset.
func (in *input) Fill(b []byte, offset int64) error {
	if in.window.copyTo(b, in.file, offset) || in.ahead.copyTo(b, in.file, offset) || in.fetcher.copyTo(b, in.file, offset) {
		return nil
	}
	if offset+int64(len(b)) >= in.aheadUpTo {
		return in.fetcher.fetch(in.scope, in.file, b, offset)
	}
	// Each request is larger than the last, so that a read that stops early wastes little.
	var last []byte
	if in.ahead != nil {
		last, in.ahead = in.ahead.bytes, nil
	}
	size := max(len(b), int(min(4*int64(len(last)), maxRead, in.aheadUpTo-offset)))
	w := &window{file: in.file, from: offset, bytes: slices.Grow(last[:0], size)[:size]}
	if err := in.fetcher.fetch(in.scope, in.file, w.bytes, offset); err != nil {
		return err
	}
	in.ahead = w
	copy(b, w.bytes)
	return nil
}

// ReadAt implements io.ReaderAt for the whole file.
func (in *input) ReadAt(b []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(b)), in.file.size-offset)))
	if err := in.Fill(b[:n], min(offset, in.file.size)); err != nil {
		return 0, err
	}
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

// ReadAtContext is ReadAt under ctx, for a file inside this one.
func (in *input) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	if err := in.file.fill(ctx, b, offset); err != nil {
		return 0, err
	}
	return len(b), nil
}
