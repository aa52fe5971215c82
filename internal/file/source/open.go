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

	"github.com/tensorio/tensorio/internal/core/fault"
)

// UsePath makes the named file the input: the system's, or that of the FS option.
func (s *Source) UsePath(name string) error { return s.usePath(name, name) }

func (s *Source) usePath(name, shown string) error {
	s.name, s.onDisk = shown, true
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
	if err := s.load.hold(f); err != nil {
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

// Siblings returns a function that opens a file that s names, as part of the
// same load. It is safe for concurrent use, and outlasts a change of the working folder.
func (s *Source) Siblings() func(name string) (*Source, error) {
	folder, _ := filepath.Split(s.name) // not cleaned, which would be wrong for ".." after a link
	fixed := folder
	if working, err := os.Getwd(); err == nil && isRelative(s.name) {
		fixed = working + string(filepath.Separator) + folder
	}
	return func(name string) (*Source, error) {
		if err := CheckSibling(name); err != nil {
			return nil, err
		}
		if !s.onDisk {
			return nil, fault.Unsupported("%s cannot be found from a stream; open the index by its path, with codec.FS if need be", fault.Quote(name))
		}
		shown, opened := folder+filepath.FromSlash(name), fixed+filepath.FromSlash(name)
		if s.Scope().FS != nil {
			shown = path.Join(path.Dir(s.name), name)
			opened = shown
		}
		sibling := &Source{scope: s.scope, load: s.load}
		return sibling, fault.InFile(sibling.usePath(opened, shown), shown)
	}
}

// isRelative is false of Windows' half-absolute paths too.
func isRelative(name string) bool {
	return filepath.VolumeName(name) == "" && !strings.HasPrefix(filepath.ToSlash(name), "/")
}

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside the folder of the index", fault.Quote(name))
	}
	return nil
}
