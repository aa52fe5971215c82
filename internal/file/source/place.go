package source

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/engine/storage"
)

// Archive is the members of a zip or a tar file. Names have slashes, and its top folder is ".".
type Archive interface {
	// Open returns a member's bytes, unread, or fs.ErrNotExist.
	Open(name string) (*storage.Storage, error)
	// List returns what is directly in a folder, with a slash after each folder.
	List(folder string) []string
}

// place is where a file or a folder is: in an archive, in an fs.FS, or else on the system.
type place struct {
	archive Archive
	fsys    fs.FS
	path    string
	depth   int // the archives around it
}

func (p place) onSystem() bool { return p.archive == nil && p.fsys == nil }

// child takes a name with slashes.
func (p place) child(name string) place {
	if p.onSystem() {
		p.path = joinUncleaned(p.path, name)
	} else {
		p.path = path.Join(p.path, name)
	}
	return p
}

// joinUncleaned does not clean the path, which would be wrong for ".." after a link.
func joinUncleaned(folder, name string) string {
	if folder != "" && !os.IsPathSeparator(folder[len(folder)-1]) {
		folder += string(filepath.Separator)
	}
	return folder + filepath.FromSlash(name)
}

// parent returns the folder that holds p, and p's name there.
func (p place) parent() (place, string) {
	folder := p
	if !p.onSystem() {
		folder.path = path.Dir(p.path)
		return folder, path.Base(p.path)
	}
	var name string
	folder.path, name = filepath.Split(p.path)
	return folder, name
}

// fixed returns a folder as it is now, whatever becomes of the working folder or of a link on the way to it.
func (p place) fixed() place {
	if !p.onSystem() {
		return p
	}
	if working, err := os.Getwd(); err == nil && isRelative(p.path) {
		p.path = joinUncleaned(working, p.path)
	}
	if resolved, err := filepath.EvalSymlinks(p.path); err == nil {
		p.path = resolved
	}
	return p
}

// isRelative also reports false for Windows paths such as C:x and \x.
func isRelative(name string) bool {
	return filepath.VolumeName(name) == "" && !strings.HasPrefix(filepath.ToSlash(name), "/")
}

// open is not for a place in an archive.
func (p place) open() (fs.File, error) {
	if p.fsys != nil {
		return p.fsys.Open(p.path)
	}
	return os.Open(p.path)
}

// replaced reports whether p no longer holds the file that was opened there.
// An fs.FS is asked only if it can say so without opening the file again.
func (p place) replaced(opened fs.FileInfo) bool {
	stat := os.Stat
	if fsys, ok := p.fsys.(fs.StatFS); ok {
		stat = fsys.Stat
	} else if !p.onSystem() {
		return false
	}
	if opened == nil || !hasSize(opened) {
		return false
	}
	current, err := stat(p.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !sameVersion(opened, current)
}

// sameVersion compares two looks at a file.
func sameVersion(a, b fs.FileInfo) bool {
	hasIdentity := os.SameFile(a, a)
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && (!hasIdentity || os.SameFile(a, b))
}

// list returns what is directly in a folder, with a slash after each folder.
func (p place) list() ([]string, error) {
	var entries []fs.DirEntry
	var err error
	switch {
	case p.archive != nil:
		return p.archive.List(p.path), nil
	case p.fsys != nil:
		entries, err = fs.ReadDir(p.fsys, p.path)
	default:
		entries, err = os.ReadDir(p.path)
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
		if e.IsDir() {
			names[i] += "/"
		}
	}
	return names, err
}
