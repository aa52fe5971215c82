package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/limit"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/mem"
)

// File is an open input with random access. It is safe for concurrent use.
type File struct {
	name   string
	size   int64
	scope  *scope.Scope
	local  bool                   // small reads are cheap
	bypass bool                   // large reads bypass the page cache
	number int64                  // unique, for sorting extents by file
	header atomic.Pointer[window] // see Prefetch
	within *stretch               // the innermost member with a checksum that contains this file, or nil
	check  func() error           // see CheckAfterReads

	mu      sync.RWMutex // held for reading while r or mapping is in use
	r       io.ReaderAt  // nil once closed
	mapping []byte
}

// files counts the files that have been made.
var files atomic.Int64

// NewFile wraps r. Closing r remains the caller's job.
func NewFile(name string, r io.ReaderAt, size int64, sc *scope.Scope) *File {
	f := &File{name: name, size: size, scope: sc, r: r, local: IsLocal(r), number: files.Add(1)}
	if _, ok := r.(*os.File); ok {
		f.bypass = sc.BypassCache && canBypassCache
	}
	return f
}

// IsLocal reports whether r is memory or a file of the operating system, so that small reads are cheap.
func IsLocal(r io.ReaderAt) bool {
	switch r := r.(type) {
	case *os.File, *bytes.Reader, *strings.Reader:
		return true
	case *io.SectionReader:
		outer, _, _ := r.Outer()
		return IsLocal(outer)
	}
	return false
}

// CheckAfterReads makes each read call check afterwards, and return its error. Call it before f is shared.
func (f *File) CheckAfterReads(check func() error) { f.check = check }

// Name returns the file's path.
func (f *File) Name() string { return f.name }

// Size returns the size that the file had when it was opened.
func (f *File) Size() int64 { return f.size }

// Scope returns the scope that the file was opened with.
func (f *File) Scope() *scope.Scope { return f.scope }

// Local reports whether f's reader IsLocal. If not, each read may be a round trip.
func (f *File) Local() bool { return f.local }

func (f *File) remote() bool { return !f.local || f.bypass }

// Check returns a Truncated error unless the file holds n bytes at offset.
func (f *File) Check(offset, n int64) error {
	if offset < 0 || n < 0 || n > f.size-offset {
		return fault.Truncated("%d bytes are needed at byte %d, but the file has only %d", n, offset, f.size)
	}
	return nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(b []byte, offset int64) (int, error) {
	in := input{file: f, scope: f.scope}
	return in.ReadAt(b, offset)
}

// maxRead is the most that is read between two checks of the context: 8 MiB of data, plus members' headers.
const maxRead = 8<<20 + 64<<10

// Fill reads all of b from offset. It never goes through the mapping, so a
// file that has shrunk gives an error and not a fault.
func (f *File) Fill(b []byte, offset int64) error { return f.fill(f.scope.Context, b, offset) }

func (f *File) fill(ctx context.Context, b []byte, offset int64) error {
	if err := f.Check(offset, int64(len(b))); err != nil {
		return err
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.r == nil {
		return errClosed
	}
	if f.header.Load().copyTo(b, f, offset) {
		return ctx.Err()
	}
	err := f.readFull(ctx, b, offset)
	if f.check != nil {
		return cmp.Or(f.check(), err)
	}
	return err
}

func (f *File) readFull(ctx context.Context, b []byte, offset int64) error {
	for len(b) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		want := min(len(b), maxRead)
		n, err := f.readAt(ctx, b[:want], offset)
		switch {
		case n == want || n > 0 && err == nil:
			b = b[n:]
			offset += int64(n)
		case err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return fault.Truncated("the data ends at byte %d of a file that had %d bytes", offset+int64(n), f.size)
		default:
			return fault.AtOffset(err, offset)
		}
	}
	return nil
}

// Direct I/O, which bypasses the page cache, reads whole pages. It is slower below minDirect.
const (
	directPage = 4096
	minDirect  = 128 << 10
)

func (f *File) readAt(ctx context.Context, b []byte, offset int64) (int, error) {
	if file, ok := f.r.(*os.File); ok && f.bypass && len(b) >= minDirect && readDirectly(file, b, offset) {
		return len(b), nil
	}
	if !f.local {
		if r := WithContext(f.r); r != nil {
			return r.ReadAtContext(ctx, b, offset)
		}
	}
	return f.r.ReadAt(b, offset)
}

var errClosed = fault.New(fs.ErrClosed, "the file is closed; read tensors before Close, or use Load")

// Map maps the file into memory, where the system and the kind of file allow. Call it before f is shared.
func (f *File) Map() error {
	file, ok := f.r.(*os.File)
	if !ok || f.size == 0 {
		return nil
	}
	if err := limit.CheckAddressable(f.size); err != nil {
		return err
	}
	var err error
	f.mapping, err = mapFile(file, int(f.size))
	mem.MarkMapping(f.mapping) // so that no load fills a slice that points here, even after Close
	return err
}

// mapped returns part of the mapping, or nil if there is none.
func (f *File) mapped(offset, n int64) ([]byte, error) {
	// Read the last byte, to detect a file that is closed or has shrunk.
	last := min(n, 1)
	if err := f.Fill(make([]byte, last), offset+n-last); err != nil {
		return nil, err
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	switch {
	case f.r == nil:
		return nil, errClosed
	case f.mapping == nil:
		return nil, nil
	}
	return f.mapping[offset : offset+n : offset+n], nil
}

// withMapping calls use with n bytes of the mapping, which Close leaves alone meanwhile.
func (f *File) withMapping(offset, n int64, use func([]byte)) (err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.mapping == nil {
		return errClosed
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		failure := recover()
		if _, isFault := failure.(interface{ Addr() uintptr }); isFault {
			err = fault.Truncated("the file has shrunk from its %d bytes, or cannot be read", f.size)
		} else if failure != nil {
			panic(failure)
		}
		if f.check != nil {
			err = cmp.Or(f.check(), err)
		}
	}()
	use(f.mapping[offset:][:n])
	return nil
}

// Prefetch reads n bytes at offset of a remote file in one request. Reads in that
// range need no request until the next call. It is for parsing headers.
func (f *File) Prefetch(offset, n int64) error {
	if f.local || n > 0 && f.header.Load().holds(f, offset, n) {
		return nil
	}
	f.header.Store(nil)
	if n == 0 || f.scope.CheckAlloc(n) != nil {
		return nil //nolint:nilerr // prefetching is optional
	}
	w := &window{file: f, from: offset, bytes: make([]byte, n)}
	if err := f.Fill(w.bytes, offset); err != nil {
		return fault.InFile(err, f.name)
	}
	f.header.Store(w)
	return nil
}

// Keep serves reads from bytes that have been read already, and says whether f is Local. Call it before f is shared.
func (f *File) Keep(offset int64, b []byte, local bool) {
	f.local = local
	f.header.Store(&window{file: f, from: offset, bytes: b})
}

// SwapReader makes f read from r, which must give the same bytes. A mapping stays.
func (f *File) SwapReader(r io.ReaderAt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.r = r
}

// Close waits for reads in progress, and makes later ones fail. It drops the cached chunks of f's load.
func (f *File) Close() error {
	defer chunks.trim(f.scope.Origin, 0)
	f.mu.Lock()
	defer f.mu.Unlock()
	mapping := f.mapping
	f.r, f.mapping = nil, nil
	if mapping == nil {
		return nil
	}
	return unmap(mapping)
}
