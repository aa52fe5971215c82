package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Exchange swaps two paths in one step. Tests replace it, to act as a file system that cannot.
var Exchange = exchange

// Folder is the new contents of a folder, under a temporary name. Abort must end it.
type Folder struct {
	Path    string // in which to make the files
	target  string
	parents newFolders
}

// CreateFolder starts an empty folder that will replace the one at target, with the same mode.
func CreateFolder(target string) (*Folder, error) {
	f := &Folder{Path: temporaryBeside(target), target: target}
	err := f.parents.make(folderOf(target))
	if err == nil {
		err = os.Mkdir(f.Path, 0o777)
	}
	if old, statErr := os.Stat(target); err == nil && statErr == nil {
		err = os.Chmod(f.Path, old.Mode())
	}
	if err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

// Replace puts the folder in place. Its files must be closed, and synced if sync is set.
func (f *Folder) Replace(sync bool) error {
	if sync {
		syncTree(f.Path)
	}
	if err := f.swap(); err != nil {
		return err
	}
	if sync {
		f.parents.sync(f.target)
	}
	f.parents = nil
	if err := os.RemoveAll(f.Path); err != nil {
		return fmt.Errorf("the new folder is saved, but the old one stays: %w", err)
	}
	return nil
}

// syncTree syncs a folder and its subfolders.
func syncTree(folder string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			syncFolder(path)
		}
		return nil
	})
}

// swap moves the new folder to the target, and any old one to f.Path.
func (f *Folder) swap() error {
	if _, err := os.Lstat(f.target); errors.Is(err, fs.ErrNotExist) {
		return os.Rename(f.Path, f.target)
	}
	if Exchange(f.Path, f.target) == nil {
		return nil
	}
	// Windows and NFS cannot exchange. A kill between these renames leaves the old folder whole under this name.
	kept := f.target + ".replaced-" + rand.Text()
	if err := os.Rename(f.target, kept); err != nil {
		return err
	}
	if err := os.Rename(f.Path, f.target); err != nil {
		return errors.Join(err, os.Rename(kept, f.target))
	}
	f.Path = kept
	return nil
}

// Abort removes the new folder, unless it is in place.
func (f *Folder) Abort() {
	_ = os.RemoveAll(f.Path)
	f.parents.remove()
}
