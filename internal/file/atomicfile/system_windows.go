package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// tryLock opens a file that no one else may open, and that goes when it is closed.
func tryLock(lockPath, _ string) (release func(), err error) {
	name, err := windows.UTF16PtrFromString(lockPath)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		// That is also the error while the last holder's file is being deleted.
		time.Sleep(50 * time.Millisecond)
		handle, err = windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	}
	switch {
	case errors.Is(err, windows.ERROR_SHARING_VIOLATION):
		return nil, errBusy
	case err != nil:
		return nil, &fs.PathError{Op: "lock", Path: lockPath, Err: err}
	}
	return func() { _ = windows.CloseHandle(handle) }, nil
}

func duplicate(_ int, name string) (*os.File, error) { return os.OpenFile(name, os.O_WRONLY, 0) }

func isMountPoint(error) bool { return false }
