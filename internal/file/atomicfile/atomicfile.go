// Package atomicfile replaces a file or a folder so that its path holds, at every moment,
// the old contents or the new ones, whole.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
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
	target   string // "" if File is a device or a pipe, written directly
	replaces bool   // it has the mode of older files
	folders  newFolders
}

// Create starts the new contents of path's [Target]. A descriptor, a device or a pipe is written directly.
func Create(path string, m Mode) (*File, error) {
	target, err := Target(path)
	if err != nil {
		return nil, err
	}
	if descriptor, ok := descriptorOf(target); ok {
		f, err := duplicate(descriptor, path)
		return &File{File: f}, err
	}
	return CreateAt(target, m)
}

// CreateAt is Create, but replaces a link at path instead of following it. It
// makes the folders and a temporary file.
func CreateAt(path string, m Mode) (*File, error) {
	mode := m.Inherited
	old, err := os.Stat(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case err == nil && !old.Mode().IsRegular():
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &File{File: device}, err
	case err == nil:
		mode = old.Mode().Perm()
	}
	f := &File{target: path, replaces: mode != 0}
	mode = cmp.Or(mode, 0o666) & m.allowed(f.replaces)
	err = f.createTemporary(mode)
	if errors.Is(err, fs.ErrNotExist) { // another save has failed, and removed the folder that it made
		err = f.createTemporary(mode)
	}
	if err == nil && f.replaces {
		err = setMode(f.File, mode) // undoes the umask
	}
	if err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

func (f *File) createTemporary(mode fs.FileMode) error {
	err := f.folders.make(folderOf(f.target))
	if err == nil {
		f.File, err = os.OpenFile(temporaryBeside(f.target), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	}
	return err
}

func temporaryBeside(path string) string { return folderOf(path) + ".tensorio-" + rand.Text() + ".tmp" }

// SetName changes the name that the file will have in its folder.
func (f *File) SetName(name string) { f.target = folderOf(f.target) + name }

// Folder returns where the new contents are, or "" for a device or a pipe.
func (f *File) Folder() string {
	if f.target == "" {
		return ""
	}
	return folderOf(f.target) + "."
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
	err := os.Rename(f.Name(), f.target)
	if isMountPoint(err) {
		return fmt.Errorf("the file is mounted by itself, so it cannot be replaced; mount its folder instead, "+
			"or open the file and use Write, which is not atomic: %w", errors.Unwrap(err))
	}
	if err != nil {
		return err
	}
	if sync {
		f.folders.sync(f.target)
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
	f.folders.remove()
	f.File = nil
}

// newFolders is the folders that a save has made for its path, outermost first.
type newFolders []string

func (n *newFolders) make(folder string) error {
	for missing := filepath.Clean(folder); missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		*n = slices.Insert(*n, 0, missing)
	}
	if *n == nil {
		return nil
	}
	return os.MkdirAll(folder, 0o777)
}

// sync makes their names durable, and that of the target inside them.
func (n newFolders) sync(target string) {
	for _, made := range append(n, target) {
		syncFolder(folderOf(made) + ".")
	}
}

func (n newFolders) remove() {
	for _, folder := range slices.Backward(n) {
		_ = os.Remove(folder) // fails if another save has put a file there
	}
}
