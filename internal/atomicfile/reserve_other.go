//go:build !linux

package atomicfile

// Reserve does nothing: only on Linux does it make writing faster.
func (f *File) Reserve(_, _ int64) {}
