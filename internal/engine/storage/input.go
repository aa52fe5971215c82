package storage

import (
	"context"
	"io"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// input reads a file for one pass: under that pass's scope, and from bytes that are at hand where it can.
type input struct {
	file    *File
	scope   *scope.Scope
	window  *Window  // may be nil
	fetcher *Fetcher // may be nil

	aheadUpTo int64 // if not 0, the reads go forward, and may fetch the file up to here early
	ahead     *Window
}

// FillFor is Fill for a backing that reads f itself, on behalf of a request.
func (f *File) FillFor(r Request, b []byte, offset int64) error {
	in := input{file: f, scope: r.Scope, window: r.Window, fetcher: r.Fetcher}
	return in.Fill(b, offset)
}

// Fill is File.Fill.
func (in *input) Fill(b []byte, offset int64) error {
	if in.window.copyTo(b, in.file, offset) || in.ahead.copyTo(b, in.file, offset) || in.fetcher.copyTo(b, in.file, offset) {
		return nil
	}
	if offset+int64(len(b)) >= in.aheadUpTo {
		return in.request(b, offset)
	}
	// Each request is larger than the last, so that a read that stops early wastes little.
	size := int64(len(b))
	if in.ahead != nil {
		size = max(size, min(4*in.ahead.Size(), maxRead, in.aheadUpTo-offset))
	}
	w := &Window{Extent: Extent{file: in.file, from: offset, to: offset + size}}
	if in.ahead != nil && int64(cap(in.ahead.bytes)) >= size {
		w.bytes = in.ahead.bytes[:size]
	} else {
		w.bytes = make([]byte, size)
	}
	in.ahead = nil
	if err := in.request(w.bytes, offset); err != nil {
		return err
	}
	in.ahead = w
	copy(b, w.bytes)
	return nil
}

func (in *input) request(b []byte, offset int64) error {
	if in.fetcher != nil {
		in.fetcher.requests.acquire()
		defer in.fetcher.requests.release()
	}
	return in.file.fill(b, offset, in.scope)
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
	if err := in.file.fillContext(ctx, b, offset); err != nil {
		return 0, err
	}
	return len(b), nil
}
