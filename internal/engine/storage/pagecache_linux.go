package storage

import (
	"errors"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tensorio/tensorio/internal/engine/mem"
)

const canBypassCache = true

// isCold reports whether a read at offset would wait for the disk.
func isCold(f *os.File, offset int64) bool {
	_, err := unix.Preadv2(int(f.Fd()), [][]byte{{0}}, offset, unix.RWF_NOWAIT)
	return errors.Is(err, unix.EAGAIN)
}

// widenReadAhead doubles how far the system reads ahead in f.
func widenReadAhead(f *os.File) {
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_SEQUENTIAL) // only a hint
}

// readDirectly fills b, of at least minDirect bytes, with direct I/O. If it reports
// false, the caller falls back to a plain read, which reports any real error.
func readDirectly(f *os.File, b []byte, offset int64) bool {
	// O_DIRECT belongs to a descriptor, so the file is opened once more.
	path := "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
	direct, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECT|unix.O_CLOEXEC|unix.O_LARGEFILE, 0)
	if err != nil {
		return false
	}
	defer unix.Close(direct) //nolint:errcheck // it is only read

	// Direct I/O needs aligned pages. The middle of the range is read into the pages inside b,
	// and its two ends into spare pages. Then all is moved into place.
	skip := int(offset % directPage)
	middle := pagesIn(b[directPage-skip:])
	spare := pagesIn(make([]byte, 4*directPage))
	head, tail := spare[:directPage], spare[directPage:3*directPage]
	n, err := unix.Preadv(direct, [][]byte{head, middle, tail}, offset-int64(skip))
	if err != nil || n < skip+len(b) {
		return false
	}
	at := copy(b, head[skip:])
	for piece := range slices.Chunk(middle, minDirect) { // one large copy would bypass the processor's cache, and be slower
		at += copy(b[at:], piece)
	}
	copy(b[at:], tail)
	return true
}

// pagesIn returns the whole pages of memory that lie in b.
func pagesIn(b []byte) []byte {
	b = b[-mem.Address(b)%directPage:]
	return b[:len(b)&^(directPage-1)]
}
