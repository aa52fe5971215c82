package codec_test

import (
	"syscall"
	"testing"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/test/check"
)

// A limit on the size of this process's files makes writes fail as a full disk does.
func TestFullDisk(t *testing.T) {
	path := guardedFile(t)
	var usual syscall.Rlimit
	check.OK(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	const room = 1 << 20
	check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
	err := codec.Save(Samples{}, path, make([]float32, room))
	check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	check.Fails(t, err, syscall.EFBIG, path)
}
