package source

import (
	"context"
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
	// CheckNames returns an error if damage has renamed a member, so that it would pass for absent.
	CheckNames() error
}

// place is a path in an archive or in a file system.
type place struct {
	archive Archive
	fsys    fs.FS // nil in an archive
	path    string
	depth   int // how many archives are around it

	inLocalArchive bool
}

func (p place) onSystem() bool { return p.fsys == systemFS{} }

// child returns a place in the folder p. The name has slashes.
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

// fixed resolves a folder's path, so that a later change of the working folder or of a link does not move it.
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

// openFile is a file with its description.
type openFile struct {
	fs.File
	info fs.FileInfo
}

// systemFS opens the system's paths as they are.
type systemFS struct{}

func (systemFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (systemFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func openIn(fsys fs.FS, name string) (openFile, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return openFile{}, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close() // err says more
	}
	return openFile{File: f, info: info}, err
}

// list returns what is directly in a folder, with a slash after each folder.
func (p place) list(ctx context.Context, l *load) ([]string, error) {
	if p.archive != nil {
		return p.archive.List(p.path), nil
	}
	entries, err := ask(ctx, l, p.fsys, func(fsys fs.FS) ([]fs.DirEntry, error) { return fs.ReadDir(fsys, p.path) })
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
		if e.IsDir() {
			names[i] += "/"
		}
	}
	return names, err
}

// shown returns the name that errors give a file in the folder p, which they call folder.
func (p place) shown(folder, name string) string {
	if p.archive != nil || p.onSystem() {
		return joinUncleaned(folder, name)
	}
	return path.Join(folder, name)
}
