package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
)

// openSiblings counts the descriptors that all loads hold for their siblings.
var openSiblings atomic.Int64

// keepDescriptor reports whether one more sibling may stay open. A quarter of
// the process's limit is for them, so that a thousand shards still load.
func (l *load) keepDescriptor() bool {
	if openSiblings.Add(1) > descriptorLimit()/4 {
		openSiblings.Add(-1)
		return false
	}
	return l.closeLater(closerFunc(func() error {
		openSiblings.Add(-1)
		return nil
	})) == nil
}

// reopener reads a file that is not kept open, by opening it for each read.
type reopener struct {
	at   place
	info fs.FileInfo
	load *load
}

func (r reopener) ReadAt(b []byte, offset int64) (int, error) {
	return r.ReadAtContext(context.Background(), b, offset)
}

func (r reopener) ReadAtContext(ctx context.Context, b []byte, offset int64) (int, error) {
	n, info, err := r.at.readAt(ctx, r.load, b, offset)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !sameVersion(r.info, info):
		return 0, errChanged
	case err == nil && n < len(b):
		err = io.EOF
	}
	return n, err
}
