package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
)

// target is the file that convert writes.
type target struct {
	codec.Traits
	path, format string
	indexed      bool // path names the index of a sharded checkpoint
	folder       bool // path names a model folder
}

// targetOf finds the format that path, or else to, asks for.
func targetOf(path, to string) (target, error) {
	format, indexed, err := registry.SaveFormat(path, codec.Format(to))
	if errors.Is(err, codec.ErrUnknownFormat) {
		return target{}, flagError{err, "--to"}
	} else if err != nil {
		return target{}, err
	}
	traits := codec.TraitsOf(format)
	folder := path != "" && os.IsPathSeparator(path[len(path)-1]) && !traits.WritesFolders
	return target{traits, path, format.Name(), indexed, folder}, nil
}

// formatsWith names the formats that have a trait, for an error.
func formatsWith(has func(codec.Traits) bool) string {
	var names []string
	for _, format := range registry.Formats() {
		if has(codec.TraitsOf(format)) {
			names = append(names, format.Name())
		}
	}
	return strings.Join(names, " or ")
}

// is reports whether t names the file at path.
func (t target) is(path string) bool { return t.path != standardStream && sameFile(t.path, path) }

// isIn reports whether t is written into the folder.
func (t target) isIn(folder string) bool {
	return t.path != standardStream && sameFile(filepath.Dir(t.path), folder)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
