package httpfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
)

// ReadFileAt reads as much of b as the file has, with one request; see codec.FS.
func (s *fileSystem) ReadFileAt(ctx context.Context, name string, b []byte, offset int64) (int, fs.FileInfo, error) {
	if !fs.ValidPath(name) || len(b) == 0 {
		return 0, nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrInvalid}
	}
	f := s.newFile(name)
	defer f.close()
	n, start, err := f.start(ctx, b, offset)
	if err != nil {
		return 0, nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	if want := int(min(int64(len(b)), f.version.size-start)); n < want { // a server may send less than was asked for
		_, err := f.ReadAtContext(ctx, b[n:want], start+int64(n))
		if errors.Is(err, fs.ErrNotExist) {
			err = changed("it is gone")
		}
		if err != nil {
			return 0, nil, err
		}
		n = want
	}
	info, err := f.Stat()
	return n, info, err
}

// start makes the first request, which gives the file's version, and n bytes from the offset at.
func (f *file) start(ctx context.Context, b []byte, offset int64) (n int, at int64, err error) {
	err = f.fsys.timing.retry(ctx, func() error {
		return f.get(ctx, offset, int64(len(b)), func(reply *http.Response) (err error) {
			n, at, err = f.readFirst(reply, b, offset)
			return err
		})
	})
	return n, at, err
}

func (f *file) readFirst(reply *http.Response, b []byte, offset int64) (n int, start int64, err error) {
	said := reply.Header.Get("Content-Range")
	switch statusOf(reply) {
	case http.StatusRequestedRangeNotSatisfiable: // right only if the file ends before the range
		var size int64
		if _, err := fmt.Sscanf(said, "bytes */%d", &size); said != "" && err != nil || size > max(offset, 0) {
			return 0, 0, errNoRanges
		}
		f.version = versionOf(reply, size)
		return 0, size, nil
	case http.StatusOK: // a file that fits needs no ranges
		if offset > 0 {
			return 0, 0, errNoRanges
		}
		whole, err := io.ReadAll(io.LimitReader(reply.Body, int64(len(b))+1))
		switch {
		case err != nil:
			return 0, 0, broken(err)
		case len(whole) > len(b):
			return 0, 0, errNoRanges
		}
		f.version = versionOf(reply, int64(len(whole)))
		return copy(b, whole), 0, nil
	}
	if start = offset; offset < 0 {
		var last, size int64
		_, _ = fmt.Sscanf(said, "bytes %d-%d/%d", &start, &last, &size) // partOf reports a bad header
		start = max(0, size+offset)
	}
	part, err := partOf(reply, start)
	if err != nil {
		return 0, 0, err
	}
	f.version = versionOf(reply, part.fileSize)
	if n, err = io.ReadFull(reply.Body, b[:min(int64(len(b)), part.length)]); err != nil {
		return 0, 0, broken(err)
	}
	return n, start, nil
}
