package storage

import (
	"cmp"
	"os"
)

// Extent is a range of a file. The zero value says that the range is not known.
type Extent struct {
	file     *File
	from, to int64
}

// Locator is a Backing that knows where its bytes are in a file.
type Locator interface {
	// Extent returns the range of the file that is needed to read the bytes [from, to), including any header.
	Extent(from, to int64) Extent
}

// Extent locates the bytes [from, to) in a file. It is empty unless the backing is a Locator.
func (s *Storage) Extent(from, to int64) Extent {
	if l, ok := s.backing.(Locator); ok {
		return l.Extent(from, to)
	}
	return Extent{}
}

// Extent returns the range of n bytes at offset, which must lie inside f.
func (f *File) Extent(offset, n int64) Extent { return Extent{file: f, from: offset, to: offset + n} }

func (s *stretch) Extent(from, to int64) Extent {
	m := &s.member
	e := Extent{file: s.file, from: m.Offset, to: m.End}
	if m.Method != Raw {
		return e
	}
	// The size of the member's header is not known until that is read, so both ends leave room for it.
	if from > 0 {
		e.from += s.base + from
	}
	e.to -= m.Size - (s.base + to)
	return e
}

// Size returns the number of bytes.
func (e Extent) Size() int64 { return e.to - e.from }

// Start returns the empty extent at the start of e.
func (e Extent) Start() Extent { return Extent{file: e.file, from: e.from, to: e.from} }

// BypassesCache reports whether a request for e bypasses the page cache.
func (e Extent) BypassesCache() bool { return e.file != nil && e.file.bypass }

// PrepareIfCold reports whether the middle of e is on a disk and not in the page
// cache, and if so tells the system that long runs of the file will be read.
func (e Extent) PrepareIfCold() bool {
	if e.file == nil {
		return false
	}
	e.file.mu.RLock()
	defer e.file.mu.RUnlock()
	f, ok := e.file.r.(*os.File)
	if !ok || !isCold(f, e.from+e.Size()/2) {
		return false
	}
	widenReadAhead(f)
	return true
}

// Compare orders extents by file, and then by offset.
func (e Extent) Compare(other Extent) int {
	switch {
	case e.file == other.file:
		return cmp.Compare(e.from, other.from)
	case e.file == nil:
		return -1
	case other.file == nil:
		return 1
	}
	return cmp.Compare(e.file.number, other.file.number)
}

// Join returns the extent that covers both. It reports false if either is empty,
// if they are more than MaxGap apart, or if the result is larger than most.
func (e Extent) Join(other Extent, most int64) (Extent, bool) {
	if e.file != other.file || e.Size() == 0 || other.Size() == 0 {
		return e, false
	}
	both := Extent{file: e.file, from: min(e.from, other.from), to: max(e.to, other.to)}
	gap := both.Size() - e.Size() - other.Size()
	return both, gap <= e.file.scope.MaxGap && both.Size() <= most
}
