package source

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Input gives a new source what it is to read.
type Input func(*Source) error

// Path is the named file: the system's, or that of the FS option.
func Path(name string) Input { return func(s *Source) error { return s.usePath(name, name) } }

// Bytes is a file's contents.
func Bytes(data []byte) Input { return ReaderAt(bytes.NewReader(data), int64(len(data))) }

// ReaderAt is the size bytes of r.
func ReaderAt(r io.ReaderAt, size int64) Input {
	return func(s *Source) error {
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
		s.stream = &stream{r: r, scope: s.scope}
		return nil
	}
}

func (s *Source) usePath(name, shown string) error {
	s.name = shown
	s.hasPath = true
	sc := s.Scope()
	var f fs.File
	var err error
	if sc.FS != nil {
		f, err = sc.FS.Open(name)
	} else {
		f, err = os.Open(name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the name is added once, by the caller
	}
	if err != nil {
		return err
	}
	if err := s.load.closeLater(f); err != nil {
		return err
	}
	if err := s.useFile(f); err != nil || s.file == nil || !sc.Mmap || s.Eager() {
		return err
	}
	return s.file.Map()
}

func (s *Source) useFile(f fs.File) error {
	info, err := f.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("this is a folder; name a file in it, such as its *.index.json")
	case info.Mode().Type()&^fs.ModeIrregular != 0: // object stores' clients call their files irregular
		return Stream(f)(s)
	}
	switch r := f.(type) {
	case io.ReaderAt:
		return ReaderAt(r, info.Size())(s)
	case io.ReadSeeker:
		return ReaderAt(&seeker{r: r}, info.Size())(s)
	}
	return Stream(f)(s)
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
