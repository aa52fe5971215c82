package sink

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/origin"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/checkpoint"
)

// CreateFolder returns a sink that has only siblings, and whose Commit replaces the whole
// folder at path. mayReplace is given the files of the old folder, if it has any.
func CreateFolder(path string, sc *scope.Scope, mayReplace func(files []string) error) (*Sink, error) {
	if sc.FS != nil {
		return nil, ErrReadOnly
	}
	target, err := atomicfile.FolderTarget(path)
	if err != nil {
		return nil, err
	}
	older := func(*origin.Origin) ([]string, error) {
		names, err := filesIn(target)
		if err == nil && len(names) > 0 {
			err = mayReplace(names)
		}
		for i, name := range names { // a finder's names start at the parent
			names[i] = filepath.Join(filepath.Base(target), name)
		}
		return names, err
	}
	s := New(noBytes{}, sc)
	s.name = path
	s.replacement = &checkpoint.Replacement{Path: target, Finders: []checkpoint.Finder{older}, Scope: sc}
	s.loads = sc.Origin.Loads()
	if err := s.check(); err != nil {
		return nil, err
	}
	s.folder, err = atomicfile.CreateFolder(target)
	return s, err
}

// filesIn returns the files in a folder and its subfolders, but not those that macOS adds.
func filesIn(folder string) (names []string, err error) {
	info, err := os.Stat(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !info.IsDir():
		return nil, fault.New(fs.ErrExist, "the format saves a folder, but this is a file; remove it, or save under another name")
	}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".DS_Store" {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// writeInFolder gives the file its name at once, since nobody sees the folder
// yet. So a save of millions of files keeps nothing for each.
func (s *Sink) writeInFolder(name string, write func(*Sink) error) error {
	file, err := CreateAt(filepath.Join(s.folder.Path, name), s.mode, s.scope)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := os.Lstat(file.name); err == nil {
		return fault.New(fault.ErrAmbiguous, "the folder already has a file named %s", fault.Quote(name))
	}
	if err := s.fill(file, write); err != nil {
		return err
	}
	return file.replace(false)
}

// commitFolder checks the old folder again, since another save may have come first.
func (s *Sink) commitFolder() error {
	if err := s.Finish(); err != nil {
		return err
	}
	unlock, err := atomicfile.Lock(s.scope.Context, s.replacement.Path)
	if err != nil {
		return err
	}
	defer unlock()
	if err := cmp.Or(s.check(), s.scope.Canceled()); err != nil {
		return err
	}
	return s.folder.Replace(!s.scope.NoSync)
}

// noBytes is the writer of a folder.
type noBytes struct{}

func (noBytes) Write([]byte) (int, error) {
	return 0, fault.Unsupported("a folder has no bytes of its own; its files are written with Sink.Sibling")
}
