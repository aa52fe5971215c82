package source

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Siblings returns a function that opens a file that s names, as part of the
// same load. It is safe for concurrent use.
//
// A sibling belongs to the version of s that was opened, or is an error. The
// folder is fixed now, so that a link to it or the working folder may change,
// and s must still be at its path after each sibling has been opened.
func (s *Source) Siblings() func(name string) (*Source, error) {
	shownFolder, _ := filepath.Split(s.name)
	folder := fixedFolder(shownFolder)
	own := folder + filepath.Base(s.name)
	if s.scope.FS != nil {
		own = s.name
	}
	return func(name string) (*Source, error) {
		if err := CheckSibling(name); err != nil {
			return nil, err
		}
		if !s.hasPath {
			return nil, fault.Unsupported("%s cannot be found from a stream; open the file by its path, with codec.FS if need be", fault.Quote(name))
		}
		shown, opened := shownFolder+filepath.FromSlash(name), folder+filepath.FromSlash(name)
		if s.scope.FS != nil {
			shown = path.Join(path.Dir(s.name), name)
			opened = shown
		}
		sibling := &Source{scope: s.scope, load: s.load}
		err := sibling.usePath(opened, shown, true)
		if !errors.Is(err, fs.ErrClosed) && s.replaced(own) {
			return nil, fault.InFile(errChanged, s.name)
		}
		return sibling, fault.InFile(err, shown)
	}
}

var errChanged = fault.New(fault.ErrChanged, "the checkpoint changed while it was open; open it again")

// fixedFolder returns folder as an absolute path with no links, and a separator at its end.
func fixedFolder(folder string) string {
	if working, err := os.Getwd(); err == nil && isRelative(folder) {
		folder = working + string(filepath.Separator) + folder // not cleaned, which would be wrong for ".." after a link
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return resolved + string(filepath.Separator)
	}
	return folder
}

// isRelative also reports false for Windows paths such as C:x and \x.
func isRelative(name string) bool {
	return filepath.VolumeName(name) == "" && !strings.HasPrefix(filepath.ToSlash(name), "/")
}

// replaced reports whether the path of s now leads to another file, or to none.
// An fs.FS is asked only if it can say so without opening the file again.
func (s *Source) replaced(name string) bool {
	stat := os.Stat
	if s.scope.FS != nil {
		fsys, ok := s.scope.FS.(fs.StatFS)
		if !ok {
			return false
		}
		stat = fsys.Stat
	}
	v, _ := s.load.versions.Load(s.name)
	opened, ok := v.(fs.FileInfo)
	if !ok || !hasSize(opened) {
		return false
	}
	current, err := stat(name)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !sameVersion(opened, current)
}

// sameVersion compares two looks at a file.
func sameVersion(a, b fs.FileInfo) bool {
	hasIdentity := os.SameFile(a, a)
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && (!hasIdentity || os.SameFile(a, b))
}

// CheckSibling refuses a name from a file that leads out of that file's folder.
// Symbolic links are the user's own and are followed: model caches consist of them.
func CheckSibling(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, "\\\x00") || strings.Contains("/"+name+"/", "/../") {
		return fault.Damaged("the name %s leads outside this file's folder", fault.Quote(name))
	}
	return nil
}
