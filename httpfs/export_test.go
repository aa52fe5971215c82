package httpfs

import (
	"io/fs"
	"time"
)

// Hurry shortens the waits of a file system, for tests.
func Hurry(fsys fs.FS, stall time.Duration) {
	fsys.(*fileSystem).timing = timing{firstWait: time.Millisecond, maxWait: defaultTiming.maxWait, stall: stall}
}
