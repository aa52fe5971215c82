package source

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/fault"
)

// UsePath makes the named file the input: the system's, or that of the FS option.
func (s *Source) UsePath(name string) error {
	s.name, s.onDisk = name, true
	c := s.Config()
	var f fs.File
	var err error
	if c.FS != nil {
		f, err = c.FS.Open(name)
	} else {
		f, err = os.Open(name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the name is added once, by the caller
	}
	if err != nil {
		return err
	}
	if err := s.load.hold(f); err != nil {
		return err
	}
	if err := s.useFile(f); err != nil || s.file == nil || !c.Mmap || s.Eager() {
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
		return s.UseStream(f)
	}
	switch r := f.(type) {
	case io.ReaderAt:
		return s.UseReaderAt(r, info.Size())
	case io.ReadSeeker:
		return s.UseReaderAt(&seeker{r: r}, info.Size())
	}
	return s.UseStream(f)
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

// Sibling opens a file that s names, as part of the same load.
func (s *Source) Sibling(name string) (*Source, error) {
	if err := CheckSibling(name); err != nil {
		return nil, err
	}
	if !s.onDisk {
		return nil, fault.Unsupported("%s cannot be found from a stream; open the index by its path, with codec.FS if need be", fault.Quote(name))
	}
	full := filepath.Join(filepath.Dir(s.name), filepath.FromSlash(name))
	if s.Config().FS != nil {
		full = path.Join(path.Dir(s.name), name)
	}
	sibling := &Source{config: s.config, load: s.load}
	return sibling, fault.InFile(sibling.UsePath(full), full)
}

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside the folder of the index", fault.Quote(name))
	}
	return nil
}
