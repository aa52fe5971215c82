package storage

import (
	"cmp"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Window is an extent that is read in one go, which saves a system call or a
// round trip for each read that lies in it. The zero value holds nothing.
type Window struct {
	Extent
	bytes []byte
}

// MaxWindow is the most that Add lets a Window hold.
const MaxWindow = 256 << 10

// Add extends the window to all of s, and reports whether s is close enough for that.
func (w *Window) Add(s *Storage) bool {
	added := s.Extent(0, s.size)
	if added.file == nil {
		return true
	}
	both, ok := cmp.Or(w.Extent, added).Join(added, MaxWindow)
	if ok {
		w.Extent = both
	}
	return ok
}

// Load reads the window into buffer, which has Size bytes.
func (w *Window) Load(buffer []byte, sc *scope.Scope) error {
	if w.file == nil {
		return nil
	}
	w.bytes = buffer
	return fault.InFile(w.file.fill(buffer, w.from, sc), w.file.name)
}

// holds reports whether w has the n bytes at offset in f. A nil Window has none.
func (w *Window) holds(f *File, offset, n int64) bool {
	return w != nil && w.file == f && offset >= w.from && offset+n <= w.to
}

// copyTo fills b from offset in f, if w holds all those bytes.
func (w *Window) copyTo(b []byte, f *File, offset int64) bool {
	holds := w.holds(f, offset, int64(len(b)))
	if holds {
		copy(b, w.bytes[offset-w.from:])
	}
	return holds
}

// Prefetch reads n bytes at offset of a far file in one request, and serves
// the reads that lie in them until the next call. It is for the parts of a header.
func (f *File) Prefetch(offset, n int64) error {
	if n > 0 && f.header.Load().holds(f, offset, n) {
		return nil
	}
	f.header.Store(nil)
	if f.local || n == 0 {
		return nil
	}
	if err := f.scope.CheckAlloc(n); err != nil {
		return nil //nolint:nilerr // the reads can do without
	}
	w := &Window{Extent: Extent{file: f, from: offset, to: offset + n}}
	if err := w.Load(make([]byte, n), f.scope); err != nil {
		return err
	}
	f.header.Store(w)
	return nil
}
