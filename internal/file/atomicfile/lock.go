package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Lock keeps other goroutines and processes that lock the same path waiting
// until unlock is called. The system frees the lock of a process that dies. On
// a file system with no locks it holds only within this process.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	folder, name := filepath.Split(path)
	// The name may be as long as the system allows, and its letter case may not count.
	lockPath := fmt.Sprintf("%s.tensorio-%08x.lock", folder, crc32.ChecksumIEEE([]byte(strings.ToLower(name))))
	leave, err := enter(ctx, lockPath)
	if err != nil {
		return nil, err
	}
	for wait := time.Millisecond; ; wait = min(2*wait, 20*time.Millisecond) {
		release, err := tryLock(lockPath, path)
		if err == nil {
			return func() { release(); leave() }, nil
		}
		if errors.Is(err, errBusy) {
			err = sleep(ctx, wait)
		}
		if err != nil {
			leave()
			return nil, err
		}
	}
}

var errBusy = errors.New("another process has the lock")

// held has a channel for each lock of this process, which is closed when that is freed.
var held sync.Map

func enter(ctx context.Context, lockPath string) (leave func(), err error) {
	key, err := filepath.Abs(lockPath)
	if err != nil {
		return nil, err
	}
	mine := make(chan struct{})
	for {
		other, taken := held.LoadOrStore(key, mine)
		if !taken {
			return func() { held.Delete(key); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
