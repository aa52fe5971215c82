package source

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tensorio/tensorio/internal/engine/storage"
)

// A call to an fs.FS or a reader may wait for a server that has stalled. Here each such
// call ends when the caller's context does, or when the load is closed.

// grace is how long a call that takes no context may go on after it should have ended.
const grace = 250 * time.Millisecond

// contextFS is a file system whose opens end when their context does, as those of httpfs.
type contextFS interface {
	OpenContext(ctx context.Context, name string) (fs.File, error)
}

// boundFS opens files under one context.
type boundFS struct {
	fsys contextFS
	ctx  context.Context
}

func (b boundFS) Open(name string) (fs.File, error) { return b.fsys.OpenContext(b.ctx, name) }

// during runs do under a context that ends with call, or with the load.
func during[T any](call context.Context, l *load, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	defer context.AfterFunc(call, cancel)()
	result, err := do(ctx)
	if err != nil {
		err = cmp.Or(call.Err(), context.Cause(l.ctx), err)
	}
	return result, err
}

// abandonable runs do on another goroutine, and stops waiting for it soon after
// ctx ends. If it then returns an io.Closer after all, that is closed.
func abandonable[T any](ctx context.Context, do func() (T, error)) (T, error) {
	var (
		result   T
		err      error
		returned bool
		panicked any
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { panicked = recover() }()
		result, err = do()
		returned = true
	}()
	if !waitFor(ctx, done) {
		go func() {
			<-done
			if c, ok := any(result).(io.Closer); ok && returned && err == nil {
				_ = c.Close() // nobody is left to tell
			}
		}()
		var none T
		return none, ctx.Err()
	}
	if panicked != nil {
		panic(panicked)
	}
	if !returned {
		runtime.Goexit() // do has called it, as t.Fatal does
	}
	return result, err
}

// waitFor reports whether done is closed before ctx has ended and the grace has passed.
func waitFor(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-time.After(grace):
		return false
	}
}

// ask runs do on a file system, and stops waiting for it when the call or the load ends.
func ask[T any](call context.Context, l *load, fsys fs.FS, do func(fs.FS) (T, error)) (T, error) {
	if fsys == (systemFS{}) {
		return do(fsys)
	}
	return during(call, l, func(ctx context.Context) (T, error) {
		if fsys, ok := fsys.(contextFS); ok {
			return do(boundFS{fsys: fsys, ctx: ctx})
		}
		return abandonable(ctx, func() (T, error) { return do(fsys) })
	})
}

// remoteReader is a storage.ContextReaderAt for any reader that is not local.
type remoteReader struct {
	io.ReaderAt
	load *load
}

func (r remoteReader) ReadAtContext(call context.Context, b []byte, offset int64) (int, error) {
	return during(call, r.load, func(ctx context.Context) (int, error) {
		if r := storage.WithContext(r.ReaderAt); r != nil {
			return r.ReadAtContext(ctx, b, offset)
		}
		return readOrAbandon(ctx, call, b, func(b []byte) (int, error) { return r.ReadAt(b, offset) })
	})
}

// remoteStream reads a file of an fs.FS that has no random access.
func (s *Source) remoteStream(f fs.File) readerFunc {
	return func(b []byte) (int, error) {
		call := s.scope.Context
		return during(call, s.load, func(ctx context.Context) (int, error) { return readOrAbandon(ctx, call, b, f.Read) })
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }

var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

// readOrAbandon is for a reader that takes no context. An abandoned read must not
// write to b later, so it reads into a spare buffer, unless the call cannot be canceled.
func readOrAbandon(ctx, call context.Context, b []byte, read func([]byte) (int, error)) (int, error) {
	if call.Done() == nil {
		return read(b)
	}
	spare := spareBuffers.Get().(*[]byte)
	buffer := slices.Grow((*spare)[:0], len(b))[:len(b)]
	n, err := abandonable(ctx, func() (int, error) { return read(buffer) })
	copy(b, buffer[:n])
	if err == nil {
		*spare = buffer
		spareBuffers.Put(spare)
	}
	return n, err
}

// closeRemoteLater is closeLater for a file of an fs.FS. The end of the load waits for the
// reads in progress, and closing their file is the only way to end those that take no context.
func (l *load) closeRemoteLater(f fs.File) error {
	closeOnce := sync.OnceValue(f.Close)
	closed := make(chan struct{})
	stop := context.AfterFunc(l.ctx, func() {
		if !waitFor(l.ctx, closed) {
			_ = closeOnce() // the end of the load reports the error
		}
	})
	return l.closeLater(closerFunc(func() error {
		stop()
		close(closed)
		return closeOnce()
	}))
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }
