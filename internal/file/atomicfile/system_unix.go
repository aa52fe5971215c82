//go:build unix && !aix

package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// tryLock locks a file of its own, which release removes. In a folder that
// cannot be written to, it locks the file at path itself.
func tryLock(lockPath, path string) (release func(), err error) {
	f, err := os.OpenFile(lockPath, os.O_RDWR|os.O_CREATE, 0o666)
	if errors.Is(err, fs.ErrPermission) { // perhaps another user's
		if theirs, openErr := os.Open(lockPath); openErr == nil {
			f, err = theirs, nil
		}
	}
	temporary := err == nil
	if !temporary {
		var fallbackErr error
		lockPath = path
		f, fallbackErr = os.Open(path)
		if fallbackErr != nil {
			return nil, err
		}
	}
	// Any other error is from a file system that has no locks.
	busy := errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	current, err := isAt(f, lockPath) // the last holder may have removed it
	if busy || !current {
		_ = f.Close()
		return nil, cmp.Or(err, errBusy)
	}
	return func() {
		if temporary {
			_ = os.Remove(lockPath)
		}
		_ = f.Close()
	}, nil
}

// isAt reports whether f is still the file at path.
func isAt(f *os.File, path string) (bool, error) {
	opened, err := f.Stat()
	if err != nil {
		return false, err
	}
	current, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && os.SameFile(opened, current), err
}

// duplicate returns a file that writes where the descriptor does.
func duplicate(descriptor int, name string) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "dup", Path: name, Err: err}
	}
	return os.NewFile(uintptr(copied), name), nil
}

func isMountPoint(renameErr error) bool { return errors.Is(renameErr, syscall.EBUSY) }
