package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Target returns the path that a save to path replaces. It follows the links in
// its last element, even to nothing, but stops at one of two kinds. A link into
// a folder named blobs is a snapshot's in Hugging Face's cache, and others share
// that blob. A link that stands for a descriptor does not lead to a path.
func Target(path string) (string, error) {
	const maxLinks = 255
	for range maxLinks {
		next, err := os.Readlink(path)
		if _, isDescriptor := descriptorOf(path); err != nil || isDescriptor || filepath.Base(filepath.Dir(next)) == "blobs" {
			return path, nil //nolint:nilerr // path is no link
		}
		if !filepath.IsAbs(next) {
			next = folderOf(path) + next
		}
		path = next
	}
	return "", errors.New("too many symbolic links")
}

// descriptorOf returns the descriptor of this process that path stands for.
func descriptorOf(path string) (descriptor int, ok bool) {
	for _, folder := range []string{"/dev/fd/", "/proc/self/fd/"} {
		if digits, found := strings.CutPrefix(filepath.Clean(path), folder); found {
			descriptor, err := strconv.Atoi(digits)
			return descriptor, err == nil
		}
	}
	return 0, false
}

// folderOf does not clean the path, which would be wrong for ".." after a link.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return folder
}

// IsStream reports whether a save to path would write to a descriptor, a device or a pipe.
func IsStream(path string) bool {
	target, _ := Target(path) // an error shows when the file is made
	_, isDescriptor := descriptorOf(target)
	info, err := os.Stat(path)
	return isDescriptor || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// FolderTarget is Target for a folder, whose name or link may end in a separator.
func FolderTarget(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		if name := filepath.Base(path); name == "." || name == ".." { // no new folder can have these names
			return "", err
		}
		return Target(trimSeparators(path))
	}
	working, err := filepath.Abs(".")
	if err == nil {
		working, err = filepath.EvalSymlinks(working) // or else ".." would lead to the parent of a link
	}
	switch {
	case err != nil && filepath.IsAbs(resolved):
		return resolved, nil // the working directory is gone
	case err != nil:
		return "", err
	case strings.HasPrefix(resolved, ".."):
		resolved = filepath.Join(working, resolved)
	}
	if resolved, err = filepath.Abs(resolved); err != nil { // so that it has a name and a parent
		return "", err
	}
	if isInside(working, resolved) {
		return "", errors.New("the save would replace the working directory, and leave the program in a deleted one; save from outside it")
	}
	return resolved, nil
}

// isInside reports whether path, which is absolute and has no links, is folder or lies below it.
func isInside(path, folder string) bool {
	outer, _ := os.Stat(folder)
	for ; ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

func trimSeparators(path string) string {
	return strings.TrimRightFunc(path, func(r rune) bool { return r == '/' || r == filepath.Separator })
}
