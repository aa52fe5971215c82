package source

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/tensorio/tensorio/internal/core/fault"
)

var errOverwritten = fault.New(fault.ErrChanged, "the file was overwritten while it was open; open it again")

// overwriteGuard notices that the file of a load is written in place, as by np.save or torch.save.
// It allows an append: the file has grown, and its data still ends in the same bytes.
type overwriteGuard struct {
	file       *os.File
	info       fs.FileInfo
	start, end int64                  // of the data
	appending  func(io.ReaderAt) bool // may be nil
	tail       []byte
}

const (
	tailSize = 1 << 10
	markWait = 500 * time.Millisecond
)

// AllowAppends is for a format whose appends also change the header. The data lies from
// start to end, and appending reports whether the file is marked for an append.
func (s *Source) AllowAppends(start, end int64, appending func(io.ReaderAt) bool) {
	if g := s.guard; g != nil {
		g.start, g.end, g.appending = start, end, appending
	}
}

// armGuard is called after the decoding, so that the small reads of a header need no check each.
func (s *Source) armGuard() {
	if s.guard == nil {
		return
	}
	s.guard.tail = s.guard.readTail()
	if !s.load.finishes(s.scope) { // a load checks once, at its end
		s.file.CheckAfterReads(s.guard.check)
	}
}

// readTail returns the last bytes of the data, or those of them that can be read.
func (g *overwriteGuard) readTail() []byte {
	tail := make([]byte, min(tailSize, g.end-g.start))
	n, _ := g.file.ReadAt(tail, g.end-int64(len(tail)))
	return tail[:n]
}

// check does nothing if g is nil.
func (g *overwriteGuard) check() error {
	if g == nil {
		return nil
	}
	current, err := g.file.Stat()
	if err != nil || sameVersion(g.info, current) {
		return err
	}
	// A write changes the file's time before its bytes, so an append that has just begun has no mark yet.
	for deadline := time.Now().Add(markWait); ; time.Sleep(time.Millisecond) {
		// An append removes its mark after the file has grown, so the size is read last.
		marked := g.appending != nil && g.appending(g.file)
		current, err = g.file.Stat()
		intact := bytes.Equal(g.readTail(), g.tail)
		switch {
		case err != nil || intact && (marked || current.Size() > g.end):
			return err
		case current.Size() < g.end:
			return fmt.Errorf("%w: %w", errOverwritten, fault.Truncated("it had %d bytes, and has %d", g.info.Size(), current.Size()))
		case !intact || g.appending == nil || time.Now().After(deadline):
			return errOverwritten
		}
	}
}
