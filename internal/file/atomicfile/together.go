package atomicfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReplaceTogether is Replace for files of which the last names the others.
// Their renames are not atomic together, so the last one's old file goes before
// any other is overwritten: a reader finds no file, and never a mixture.
//
// Meanwhile the old files have hard links in a subfolder. An error puts them
// back from there, and a kill leaves them there whole.
func ReplaceTogether(files []*File, sync bool) error {
	last := files[len(files)-1]
	if !slices.ContainsFunc(files[:len(files)-1], (*File).hasOld) {
		return replaceEach(files, sync)
	}
	backup, err := os.MkdirTemp(last.Folder(), "replaced-*")
	if err != nil {
		return err
	}
	links := map[*File]string{}
	for _, f := range files {
		link := filepath.Join(backup, strings.TrimPrefix(f.target, folderOf(last.target)))
		if os.Link(f.target, link) == nil { // there may be no old file, and some file systems have no links
			links[f] = link
		}
	}
	if last.hasOld() {
		err = os.Remove(last.target)
	}
	if err == nil {
		err = replaceEach(files, sync)
	}
	if err != nil && !restore(files, links) {
		return fmt.Errorf("%w; the old files are in %s", err, backup)
	}
	_ = os.RemoveAll(backup) // it has only links, so the save's result stands
	return err
}

func replaceEach(files []*File, sync bool) error {
	for _, f := range files {
		if err := f.Replace(sync); err != nil {
			return err
		}
	}
	return nil
}

// restore stops at the first failure, so that the last file never names a mixture.
func restore(files []*File, links map[*File]string) bool {
	for _, f := range files {
		if link := links[f]; link != "" && os.Rename(link, f.target) != nil {
			return false
		}
	}
	return true
}

func (f *File) hasOld() bool {
	_, err := os.Lstat(f.target)
	return err == nil
}
