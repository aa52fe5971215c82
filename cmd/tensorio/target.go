package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/registry"
)

// target is what convert's OUT and --to say about the file to write.
type target struct {
	path   string
	format string // empty if the name does not say
	codec.Traits
	compressed bool
	single     string // if path names an index, the one file that would hold the same
}

var indexPattern = regexp.MustCompile(`(?i)^(.*?)(\.\w+)\.index(\.[\w-]+)?\.json$`)

func targetOf(path, to string) target {
	t := target{path: path}
	single := indexPattern.ReplaceAllString(path, "$1$3$2")
	format, compressed := formatInside(single)
	if format == nil {
		format = formatOf(path) // an index that is not named after its shards is plain JSON
	} else if single != path {
		t.single = single
	}
	if to != "" {
		format, t.compressed = formatInside(indexPattern.ReplaceAllString("."+to, "$1$2"))
	}
	t.compressed = t.compressed || compressed
	if format != nil {
		t.format = format.Name()
		t.Traits = codec.TraitsOf(format)
	}
	return t
}

// formatInside is formatOf for a name that may end in a compressor's extension. The save checks that it is one.
func formatInside(name string) (format codec.Codec, compressed bool) {
	if format := formatOf(name); format != nil {
		return format, false
	}
	format = formatOf(strings.TrimSuffix(name, filepath.Ext(name)))
	return format, format != nil
}

// formatOf goes by a name's extension. It returns nil for an unknown one.
func formatOf(name string) codec.Codec {
	name = strings.ToLower(filepath.Base(name))
	for _, format := range registry.Formats() {
		hasExtension := slices.ContainsFunc(format.Extensions(), func(e string) bool { return strings.HasSuffix(name, e) })
		if hasExtension || strings.TrimLeft(name, ".") == format.Name() {
			return format
		}
	}
	return nil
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
