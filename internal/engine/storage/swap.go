package storage

import "io"

// SwapReader has f read from r, which must give the same bytes as its reader has. A mapping stays.
func (f *File) SwapReader(r io.ReaderAt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.r = r
}
