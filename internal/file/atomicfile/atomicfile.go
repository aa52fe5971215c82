// Package atomicfile replaces a file so that its path holds, at every moment,
// the old contents or the new ones, whole.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Sync is how files reach the disk. Tests replace it to make it fail.
var Sync = (*os.File).Sync

// File is the new contents. Finish and Replace, or Abort, must end it.
type File struct {
	*os.File
	target  string   // "" if File is a device or a pipe, written directly
	folders []string // that Create made, outermost first
}

// Create makes path's folders and a temporary sibling. If path is a symbolic
// link, the file that it leads to is the one to be replaced.
func Create(path string) (*File, error) {
	old, err := os.Stat(path)
	switch {
	case err == nil && !old.Mode().IsRegular():
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &File{File: device}, err
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	f := new(File)
	f.target, err = follow(path)
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	folder := folderOf(f.target)
	err = f.makeFolders(folder)
	if err == nil {
		f.File, err = os.OpenFile(folder+".tensorio-"+rand.Text()+".tmp", os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	}
	if err == nil && old != nil {
		err = keepMode(f.File, mode)
	}
	if err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

// keepMode undoes the umask. Where the mode is right it asks for nothing, since
// some file systems refuse any chmod.
func keepMode(f *os.File, mode fs.FileMode) error {
	info, err := f.Stat()
	if err != nil || info.Mode().Perm() == mode {
		return err
	}
	return f.Chmod(mode)
}

// Folder returns where the new contents are, or "" for a device or a pipe.
func (f *File) Folder() string {
	if f.target == "" {
		return ""
	}
	return folderOf(f.target) + "."
}

// folderOf does not clean the path, which would be wrong for ".." after a link.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return folder
}

// follow resolves the last element of path, even if it leads to nothing yet.
func follow(path string) (string, error) {
	const maxLinks = 255
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // path is no link
		}
		if !filepath.IsAbs(next) {
			next = folderOf(path) + next
		}
		path = next
	}
	return "", errors.New("too many symbolic links")
}

func (f *File) makeFolders(folder string) error {
	for missing := filepath.Clean(folder); missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.folders = slices.Insert(f.folders, 0, missing)
	}
	if f.folders == nil {
		return nil
	}
	return os.MkdirAll(folder, 0o777)
}

// Finish closes the new contents, which still have their temporary name.
func (f *File) Finish(sync bool) error {
	if sync && f.target != "" {
		if err := Sync(f.File); err != nil {
			return err
		}
	}
	return f.Close()
}

// Replace puts the finished contents in place. After an error the old file is still there.
func (f *File) Replace(sync bool) error {
	if f.target == "" {
		return nil
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return err
	}
	if sync {
		for _, made := range append(f.folders, f.target) {
			syncFolder(folderOf(made) + ".")
		}
	}
	f.File = nil
	f.folders = nil
	return nil
}

// syncFolder makes a rename durable. It reports nothing: the file is replaced
// by now, and many systems cannot sync a folder at all.
func syncFolder(name string) {
	if folder, err := os.Open(name); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}

// Abort removes the temporary file, and the folders that Create made if they
// are empty. After a Replace that succeeded it does nothing.
func (f *File) Abort() {
	if f.File != nil {
		_ = f.Close()
		if f.target != "" {
			_ = os.Remove(f.Name())
		}
	}
	for _, folder := range slices.Backward(f.folders) {
		_ = os.Remove(folder) // fails, rightly, if another save has used it
	}
	f.File = nil
}
