package httpfs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync/atomic"
)

const (
	headSize  = 64 << 10 // what Open fetches and keeps: a signature, and many a whole header
	readAhead = 1 << 20  // for Read, whose callers ask for little at a time
)

// file is one version of a file on a server.
type file struct {
	fsys    *fileSystem
	name    string
	url     *url.URL
	target  atomic.Pointer[url.URL] // where url last led, or nil
	turn    chan struct{}           // held while a target that has expired is replaced
	version version
	head    []byte
	reader  io.Reader // nil until the first Read

	ctx   context.Context // ends at Close
	close context.CancelFunc
}

func (s *fileSystem) newFile(name string) *file {
	f := &file{fsys: s, name: name, url: s.urlOf(name), turn: make(chan struct{}, 1)}
	f.target.Store(s.hub.target(f.url))
	f.ctx, f.close = context.WithCancel(context.Background())
	return f
}

func (s *fileSystem) openFile(ctx context.Context, name string) (*file, error) {
	f, head := s.newFile(name), make([]byte, headSize)
	n, _, err := f.start(ctx, head, 0)
	if err != nil {
		f.close()
		return nil, err
	}
	f.head = bytes.Clone(head[:n])
	return f, nil
}

// ReadAt implements [io.ReaderAt].
func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	return f.ReadAtContext(context.Background(), b, offset)
}

// ReadAtContext is ReadAt that gives up when ctx ends.
func (f *file) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	switch {
	case f.ctx.Err() != nil:
		return 0, f.readError(fs.ErrClosed)
	case offset < 0:
		return 0, f.readError(fs.ErrInvalid)
	case offset >= f.version.size:
		return 0, io.EOF
	}
	want := int(min(int64(len(b)), f.version.size-offset))
	n := copy(b[:want], f.head[min(offset, int64(len(f.head))):])
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(f.ctx, cancel)()
	err := f.fsys.timing.retry(ctx, func() error {
		for n < want { // a server may send less than was asked for, and a retry keeps what has come
			at := offset + int64(n)
			err := f.get(ctx, at, int64(want-n), func(reply *http.Response) error {
				got, err := f.readPart(reply, b[n:want], at)
				n += got
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return n, f.readError(err)
	case n < len(b):
		return n, io.EOF
	}
	return n, nil
}

// readPart reads a reply for the bytes at offset into b, if it is of the file's version.
func (f *file) readPart(reply *http.Response, b []byte, offset int64) (int, error) {
	switch statusOf(reply) {
	case http.StatusRequestedRangeNotSatisfiable:
		return 0, changed("it no longer has byte %d", offset)
	case http.StatusOK:
		if err := f.version.check(versionOf(reply, f.version.size)); err != nil {
			return 0, err
		}
		return 0, transient{error: errNoRanges} // it had them before; a cache may lack them for a moment
	}
	part, err := partOf(reply, offset)
	if err != nil {
		return 0, err
	}
	if err := f.version.check(versionOf(reply, part.fileSize)); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(reply.Body, b[:min(int64(len(b)), part.length)])
	if err != nil {
		return n, broken(err)
	}
	return n, nil
}

// get requests length bytes at offset, or the last ones if that is negative, and gives the reply to read.
// It goes straight to the last redirect's target for as long as that works.
func (f *file) get(ctx context.Context, offset, length int64, read func(*http.Response) error) error {
	r := request{fsys: f.fsys, byteRange: fmt.Sprintf("bytes=%d-%d", offset, offset+length-1), read: read}
	if offset < 0 {
		r.byteRange = fmt.Sprintf("bytes=-%d", length)
	}
	if offset <= 0 && f.head == nil { // the first reply says how large the file is
		r.fits = length
	}
	target := f.target.Load()
	if target == nil {
		r.resolves = isOnHub(f.url)
		return f.resolve(ctx, r)
	}
	_, err := r.follow(ctx, target)
	// Servers do not agree on the status for a signature that has expired.
	if status, ok := errors.AsType[statusError](err); !ok || status.mayPass() {
		if err != nil && ctx.Err() == nil {
			f.target.CompareAndSwap(target, nil)
		}
		return err
	}
	select {
	case f.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if fresh := f.target.Load(); fresh != nil && fresh != target { // another read has replaced it
		<-f.turn
		return f.get(ctx, offset, length, read)
	}
	defer func() { <-f.turn }()
	r.resolves = true
	return f.resolve(ctx, r)
}

// resolve sends r to the file's own URL, and notes where that leads.
func (f *file) resolve(ctx context.Context, r request) error {
	target, err := r.follow(ctx, f.url)
	if err == nil && (target != f.url || r.resolves) {
		f.target.Store(target)
		f.fsys.hub.keep(f.url, target)
	}
	return err
}

func (f *file) readError(err error) error {
	if f.ctx.Err() != nil {
		err = fs.ErrClosed
	}
	return &fs.PathError{Op: "read", Path: f.name, Err: err}
}

// Read implements [fs.File]. Unlike ReadAt, it is for one goroutine at a time.
func (f *file) Read(b []byte) (int, error) {
	if f.ctx.Err() != nil {
		return 0, f.readError(fs.ErrClosed)
	}
	if f.reader == nil {
		size := f.version.size
		rest := io.NewSectionReader(f, int64(len(f.head)), size-int64(len(f.head)))
		f.reader = io.MultiReader(bytes.NewReader(f.head), bufio.NewReaderSize(rest, int(min(rest.Size(), readAhead))))
	}
	return f.reader.Read(b)
}

// Stat implements [fs.File].
func (f *file) Stat() (fs.FileInfo, error) {
	modified, _ := http.ParseTime(f.version.modified) // zero if the server does not say
	return info{name: f.name, size: f.version.size, mode: 0o444, modified: modified, etag: f.version.etag}, nil
}

// Close ends the reads in progress, and makes later ones fail.
func (f *file) Close() error {
	f.close()
	return nil
}
