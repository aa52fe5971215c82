//go:build linux

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

type condition string

const (
	warm       condition = "warm"
	cold       condition = "cold"
	smallPages condition = "small-pages"
	far        condition = "far"  // through a reader that only waits
	overHTTP   condition = "http" // through httpfs, with the same delay
	overS3     condition = "s3"   // from SeaweedFS, with the same delay
)

var conditions = []condition{warm, cold, smallPages, far, overHTTP, overS3}

func (c condition) distant() bool { return c == far || c == overHTTP || c == overS3 }

// row is a work under one condition.
type row struct {
	condition
	work
}

func (r row) name() string { return string(r.condition) + "/" + r.key }

func rows() (all []row) {
	for _, c := range conditions {
		for _, w := range worksUnder(c) {
			all = append(all, row{c, w})
		}
	}
	return all
}

func worksUnder(c condition) (chosen []work) {
	switch {
	case c == warm:
		return works
	case c.distant():
		return farWorks(c)
	}
	for _, w := range works {
		if w.bulk {
			// On a cold disk, readers that take turns are slower than one, and so are no limit.
			w.sides = slices.DeleteFunc(slices.Clone(w.sides), func(s side) bool { return s.slow || c == cold && s.name == limit })
			chosen = append(chosen, w)
		}
	}
	if c == cold {
		chosen = append(chosen, bypassWorks...)
	}
	return chosen
}

// likeFile returns the file of the work that w is like.
func (w work) likeFile() string {
	if i := slices.IndexFunc(works, func(other work) bool { return other.key == w.like }); i >= 0 {
		return works[i].file
	}
	return w.file
}

// filesOf returns the file with this name, and all that are beside or below it if it has a folder of its own.
func filesOf(name string) (names []string) {
	dir := filepath.Dir(name)
	if dir == "." {
		return []string{name}
	}
	err := fs.WalkDir(os.DirFS(*folder), dir, func(found string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, found)
		}
		return err
	})
	return must(names, err)
}
