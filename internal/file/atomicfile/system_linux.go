package atomicfile

import "golang.org/x/sys/unix"

// Preallocate allocates the blocks for n bytes at offset, which makes writing them
// faster. A lack of room shows when they are written.
func (f *File) Preallocate(offset, n int64) {
	if f.target != "" {
		_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, n)
	}
}

func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}
