package source

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// NoteModelFolder says that the folder s holds the load's model.
func (s *Source) NoteModelFolder() { s.load.modelFolder.Store(s) }

// ModelFolder returns the folder that holds the model, or nil if one file was opened.
func (f *File) ModelFolder() *Source { return f.source.load.modelFolder.Load() }

// CheckInPlace returns ErrChanged if s is a file of this machine that has been replaced since it was opened.
func (s *Source) CheckInPlace() error {
	if s.version == nil || !s.OnSystem() {
		return nil
	}
	return s.version.check(s.load, s.scope)
}

// IsAt reports whether s is the folder that has that path on this machine.
func (s *Source) IsAt(folder string) bool {
	if !s.OnSystem() {
		return false
	}
	own, _ := os.Stat(s.at.path)
	other, _ := os.Stat(folder)
	return os.SameFile(own, other) // false if either is missing
}

// OwnsFile reports whether name leads to a regular file of the folder s that is not hidden, or to one of the
// cache that s is in. A downloaded link could otherwise put any file of this machine into a model that is then shared.
func (s *Source) OwnsFile(name string) bool {
	if !s.OnSystem() {
		return true
	}
	file, err := filepath.EvalSymlinks(s.at.child(name).path)
	if info, statErr := os.Stat(file); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return false
	}
	for folder := s.at.path; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if filepath.Base(folder) == "snapshots" && filepath.Join(filepath.Dir(folder), "blobs") == filepath.Dir(file) {
			return true
		}
	}
	relative, err := filepath.Rel(s.at.path, file)
	return err == nil && filepath.IsLocal(relative) && !strings.Contains("/"+filepath.ToSlash(relative), "/.")
}

// PermOfFolders returns the permissions that the folder s and its subfolders allow the named file.
func (s *Source) PermOfFolders(name string) fs.FileMode {
	perm := fs.ModePerm
	for s.OnSystem() && name != "." {
		name = path.Dir(name)
		info, err := os.Stat(s.at.child(name).path)
		for _, class := range []fs.FileMode{0o070, 0o007} {
			if err == nil && info.Mode()&class&0o111 == 0 {
				perm &^= class
			}
		}
	}
	return perm
}
