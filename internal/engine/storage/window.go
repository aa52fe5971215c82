package storage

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
	from, to := s.member.Offset, s.member.End
	if s.file == nil {
		return true
	}
	if w.file != nil {
		if s.file != w.file || from > w.to+s.scope.MaxGap || to < w.from-s.scope.MaxGap {
			return false
		}
		from, to = min(from, w.from), max(to, w.to)
	}
	if to-from > MaxWindow {
		return false
	}
	w.file, w.from, w.to = s.file, from, to
	return true
}

// Size returns the bytes that Load needs.
func (w *Window) Size() int { return int(w.to - w.from) }

// Load reads the window into buffer, which has Size bytes.
func (w *Window) Load(buffer []byte) error {
	if w.file == nil {
		return nil
	}
	w.bytes = buffer
	return (&Storage{file: w.file}).Locate(w.file.Fill(buffer, w.from))
}

// ReadAt implements io.ReaderAt for the whole file.
func (w *Window) ReadAt(b []byte, offset int64) (int, error) {
	if w.holds(b, offset) {
		return copy(b, w.bytes[offset-w.from:]), nil
	}
	return w.file.ReadAt(b, offset)
}

func (w *Window) holds(b []byte, offset int64) bool {
	return offset >= w.from && offset+int64(len(b)) <= w.to
}

// Fill is File.Fill.
func (w *Window) Fill(b []byte, offset int64) error {
	if w.holds(b, offset) {
		copy(b, w.bytes[offset-w.from:])
		return nil
	}
	return w.file.Fill(b, offset)
}
