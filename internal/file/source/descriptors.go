package source

import (
	"cmp"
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
}

func (r reopener) ReadAt(b []byte, offset int64) (int, error) {
	f, err := openIn(r.at.fsys, r.at.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, errChanged
	}
	if err != nil {
		return 0, err
	}
	defer f.Close() // it is only read
	at, ok := f.File.(io.ReaderAt)
	if !ok || !sameVersion(r.info, f.info) {
		return 0, errChanged
	}
	n, err := at.ReadAt(b, offset)
	return n, cmp.Or(f.checkUnwritten(), err)
}
