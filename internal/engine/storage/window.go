package storage

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
)

// Window reads the small, neighbouring members of a file in one go, which
// saves two system calls or round trips for each. The zero value holds nothing.
type Window struct {
	file     *File
	from, to int64
	bytes    []byte
}

// MaxWindow is the most that a Window holds.
const MaxWindow = 256 << 10

// Add extends the window to s, and reports whether s is close enough for that.
func (w *Window) Add(s *Storage) bool {
	added, inFile := s.backing.(*stretch)
	if !inFile {
		return true
	}
	from, to := added.member.Offset, added.member.End
	if w.file != nil {
		if added.file != w.file || from > w.to+s.scope.MaxGap || to < w.from-s.scope.MaxGap {
			return false
		}
		from, to = min(from, w.from), max(to, w.to)
	}
	if to-from > MaxWindow {
		return false
	}
	w.file = added.file
	w.from, w.to = from, to
	return true
}

// Size returns the bytes that Load needs.
func (w *Window) Size() int { return int(w.to - w.from) }

// Load reads the window into buffer, which has Size bytes.
func (w *Window) Load(buffer []byte, sc *scope.Scope) error {
	if w.file == nil {
		return nil
	}
	w.bytes = buffer
	return fault.InFile(w.file.fill(buffer, w.from, sc), w.file.name)
}

// input reads a file for one pass: under that pass's scope, and from its window where it can.
type input struct {
	file   *File
	scope  *scope.Scope
	window *Window // may be nil
}

// Fill is File.Fill.
func (in *input) Fill(b []byte, offset int64) error {
	if w := in.window; w != nil && offset >= w.from && offset+int64(len(b)) <= w.to {
		copy(b, w.bytes[offset-w.from:])
		return nil
	}
	return in.file.fill(b, offset, in.scope)
}

// ReadAt implements io.ReaderAt for the whole file.
func (in *input) ReadAt(b []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(b)), in.file.size-offset)))
	if err := in.Fill(b[:n], min(offset, in.file.size)); err != nil {
		return 0, err
	}
	if n < len(b) {
		return n, io.EOF
	}
	return n, nil
}
