package source

import (
	"bytes"
	"cmp"
	"io"
	"os"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
)

// MaxBuffered is the most of a stream that is held in memory for random access.
const MaxBuffered = 8 << 20

// buffer gives a stream random access. A long one goes to a temporary file, so
// that it is not in memory beside the tensors that are read from it.
func (s *Source) buffer() error {
	if err := s.stream.rewind(); err != nil {
		return err
	}
	start, err := readUpTo(io.LimitReader(s.stream, MaxBuffered), -1, s.scope)
	if err != nil {
		return err
	}
	if len(start) < MaxBuffered {
		return Bytes(start)(s)
	}
	all := io.MultiReader(bytes.NewReader(start), s.stream)
	f, err := NewTemporary("")
	if err != nil { // as on a read-only system, or in a browser
		data, err := readUpTo(all, -1, s.scope)
		if err != nil {
			return err
		}
		return Bytes(data)(s)
	}
	if err := s.load.closeLater(f); err != nil {
		return err
	}
	// The limit on memory applies, so that an endless stream cannot fill the disk.
	size, err := io.Copy(f.File, io.LimitReader(all, saturate.Add(s.scope.Limits.Memory, 1)))
	if err := cmp.Or(err, s.scope.Limits.CheckMemory(size)); err != nil {
		return fault.EOF(err, "the middle of the stream")
	}
	s.scope.Release(int64(cap(start)))
	return ReaderAt(f.File, size)(s)
}

// Temporary is a file that is removed when it is closed.
type Temporary struct{ *os.File }

// NewTemporary makes a file in folder or, if that is empty, in os.TempDir.
func NewTemporary(folder string) (Temporary, error) {
	f, err := os.CreateTemp(folder, ".tensorio-*.tmp")
	if err == nil {
		_ = os.Remove(f.Name()) // on systems that allow this, even a kill leaves nothing behind
	}
	return Temporary{f}, err
}

// Close closes and removes the file.
func (t Temporary) Close() error {
	err := t.File.Close()
	_ = os.Remove(t.Name())
	return err
}
