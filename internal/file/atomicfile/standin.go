package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// standIn is a folder of hard links that shows the result of an update. It is exchanged with the
// target while that is changed, so a kill leaves the old files or the new. The target then comes
// back, with its owner and its other files, and programs that work in it are not left in a deleted folder.
type standIn struct {
	path   string // of the one that is not in place
	target string
	links  map[string]fs.FileInfo // by name
}

// maxLinked bounds the time that a stand-in takes.
const maxLinked = 100_000

// placeStandIn builds the stand-in and exchanges it with the target.
func (u *Update) placeStandIn(change Change, sync bool) (*standIn, error) {
	if folderOf(u.Path) != folderOf(u.Target) {
		return nil, errors.ErrUnsupported
	}
	s := &standIn{path: temporaryBeside(u.Target), target: u.Target, links: map[string]fs.FileInfo{}}
	err := s.link(u.Target, func(name string) bool { return !slices.Contains(change.Old, name) })
	if err == nil {
		err = s.link(u.Path, func(name string) bool { return slices.Contains(change.New, name) })
	}
	if err == nil && sync {
		syncTree(s.path)
	}
	if err == nil {
		err = s.exchange(sync)
	}
	if err != nil {
		_ = os.RemoveAll(s.path)
	}
	return s, err
}

// link adds the subfolders of a folder, and its wanted files.
func (s *standIn) link(folder string, wanted func(name string) bool) error {
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		source, link := filepath.Join(folder, name), filepath.Join(s.path, name)
		switch {
		case err != nil:
			return err
		case len(s.links) > maxLinked:
			return errors.ErrUnsupported
		case entry.IsDir():
			return mkdirLike(link, entry)
		case !wanted(name):
			return nil
		}
		if destination, notLink := os.Readlink(source); notLink == nil { // some systems' hard links follow it
			err = os.Symlink(destination, link)
		} else {
			err = os.Link(source, link)
		}
		if err == nil {
			s.links[name], err = os.Lstat(link)
		}
		return err
	})
}

// mkdirLike makes a folder with the mode of another, unless it exists.
func mkdirLike(path string, other fs.DirEntry) error {
	info, err := other.Info()
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	if err == nil {
		return os.Chmod(path, info.Mode()|0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (s *standIn) exchange(sync bool) error {
	err := Exchange(s.path, s.target)
	if err == nil && sync {
		syncFolder(folderOf(s.target))
	}
	return err
}

// withdraw puts the target back, and returns the error of its change. If the exchange fails, the
// stand-in stays, and has all the files. What other programs have saved into it meanwhile is kept.
func (s *standIn) withdraw(changeErr error, sync bool) error {
	if back := s.exchange(sync) == nil; !back {
		return nil
	}
	err := fs.WalkDir(os.DirFS(s.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || os.SameFile(info, s.links[name]) {
			return err
		}
		return new(mover).moveAll([]string{name}, s.path, s.target)
	})
	if err == nil {
		_ = os.RemoveAll(s.path) // it has only links
	}
	return changeErr
}
