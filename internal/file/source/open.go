package source

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Input gives a new source what it is to read.
type Input func(*Source) error

// Path is the named file or folder: the system's, or that of the FS option.
func Path(name string) Input {
	return func(s *Source) error {
		s.name = name
		return s.open(place{fsys: s.scope.FS, path: name}, false)
	}
}

// Bytes is a file's contents.
func Bytes(data []byte) Input { return ReaderAt(bytes.NewReader(data), int64(len(data))) }

// ReaderAt is the size bytes of r.
func ReaderAt(r io.ReaderAt, size int64) Input {
	return func(s *Source) error {
		if r == nil {
			return errNilReader
		}
		if size < 0 {
			return errors.New("the size of the input is negative")
		}
		s.file = storage.NewFile(s.name, r, size, s.scope)
		return s.load.closeLater(s.file)
	}
}

// Stream is what r gives.
func Stream(r io.Reader) Input {
	return func(s *Source) error {
		if r == nil {
			return errNilReader
		}
		s.stream = &stream{r: r, scope: s.scope}
		return nil
	}
}

var errNilReader = fault.New(fs.ErrInvalid, "the reader is nil")

// open makes what is at a place the input.
func (s *Source) open(at place, isSibling bool) error {
	s.at = &at
	if at.archive != nil {
		return s.openMember(at)
	}
	f, err := at.open()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the name is added once, by the caller
	}
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close() // err says more
		return err
	}
	if info.IsDir() {
		s.becomeFolder(at)
		return f.Close()
	}
	s.version = info
	s.scope.Origin.AddFile(info)
	_, isDescriptor := f.(*os.File)
	if isSibling && isDescriptor && hasSize(info) && !s.load.keepDescriptor() {
		defer f.Close() // it is only read
		if err := s.useFile(f, info); err != nil {
			return err
		}
		s.file.SwapReader(reopener{open: at.open, version: info})
		return nil
	}
	if err := s.load.closeLater(f); err != nil {
		return err
	}
	return s.useFile(f, info)
}

// hasSize reports whether a file is one that may have random access. Object
// stores' clients call their files irregular, and files that are made as they
// are read, as in /proc, give their size as 0.
func hasSize(info fs.FileInfo) bool {
	return info.Mode().Type()&^fs.ModeIrregular == 0 && info.Size() > 0
}

func (s *Source) useFile(f fs.File, info fs.FileInfo) error {
	if !hasSize(info) {
		return Stream(f)(s)
	}
	if system, ok := f.(*os.File); ok {
		if err := ReaderAt(system, info.Size())(s); err != nil || !s.scope.Mmap || s.Eager() {
			return err
		}
		return s.file.Map()
	}
	var ways []io.ReaderAt
	if r, ok := f.(io.ReaderAt); ok {
		ways = append(ways, r)
	}
	if r, ok := f.(io.ReadSeeker); ok {
		ways = append(ways, &seeker{r: r})
	}
	// A wrapper may have a method that what it wraps does not, so each is tried on the first bytes.
	for _, r := range ways {
		if err := ReaderAt(r, info.Size())(s); err != nil {
			return err
		}
		if _, err := s.Head(); !isUnsupported(err) {
			return err
		}
		s.file = nil
	}
	return Stream(f)(s)
}

func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, syscall.ESPIPE)
}

// seeker reads at offsets by seeking.
type seeker struct {
	mu sync.Mutex
	r  io.ReadSeeker
}

func (s *seeker) ReadAt(b []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.r.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.ReadFull(s.r, b)
}
