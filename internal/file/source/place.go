package source

import (
	"context"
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

// fileSystem is not for a place in an archive.
func (p place) fileSystem() fs.FS {
	if p.fsys != nil {
		return p.fsys
	}
	return systemFS{}
}

// open is not for a place in an archive.
func (p place) open(ctx context.Context, l *load) (openFile, error) {
	open := func(fsys fs.FS) (openFile, error) { return openIn(fsys, p.path) }
	if p.onSystem() {
		return open(systemFS{})
	}
	return ask(ctx, l, p.fsys, open)
}

// stat is for a place on a disk.
func (p place) stat() (fs.FileInfo, error) {
	if fsys, ok := p.fileSystem().(fs.StatFS); ok {
		return fsys.Stat(p.path)
	}
	return nil, errors.ErrUnsupported
}

// list returns what is directly in a folder, with a slash after each folder.
func (p place) list(ctx context.Context, l *load) ([]string, error) {
	var entries []fs.DirEntry
	var err error
	switch {
	case p.archive != nil:
		return p.archive.List(p.path), nil
	case p.fsys != nil:
		entries, err = ask(ctx, l, p.fsys, func(fsys fs.FS) ([]fs.DirEntry, error) { return fs.ReadDir(fsys, p.path) })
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
