//go:build !windows && (!unix || aix)

package atomicfile

import "os"

func tryLock(_, _ string) (release func(), err error) { return func() {}, nil }

func duplicate(_ int, name string) (*os.File, error) { return os.OpenFile(name, os.O_WRONLY, 0) }

func isMountPoint(error) bool { return false }
