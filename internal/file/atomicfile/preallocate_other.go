//go:build !linux

package atomicfile

// Preallocate does nothing: only on Linux does it make writing faster.
func (f *File) Preallocate(_, _ int64) {}
