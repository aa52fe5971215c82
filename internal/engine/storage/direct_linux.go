package storage

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const canBypassCache = true

// readDirectly returns how many bytes it could read with O_DIRECT. That flag
// belongs to a descriptor, so it opens the file once more.
func readDirectly(r io.ReaderAt, b []byte, offset int64) int {
	f, ok := r.(*os.File)
	if !ok {
		return 0
	}
	direct, err := unix.Open("/proc/self/fd/"+strconv.Itoa(int(f.Fd())), unix.O_RDONLY|unix.O_DIRECT|unix.O_CLOEXEC|unix.O_LARGEFILE, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(direct) //nolint:errcheck // it is only read
	n, _ := unix.Pread(direct, b, offset)
	return max(n, 0)
}
