package sink

import (
	"path/filepath"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
)

// Sibling has write fill another file in s's folder. The file is closed at
// once, but takes its name only when s is committed.
func (s *Sink) Sibling(name string, write func(*Sink) error) error {
	switch {
	case s.outer != nil:
		return s.outer.Sibling(name, write)
	case s.Folder() == "":
		return fault.Unsupported("the file %s cannot be written beside a stream; save to a path", fault.Quote(name))
	case !filepath.IsLocal(name):
		return fault.Type("the name %s leads outside the file's folder", fault.Quote(name))
	}
	folder, _ := filepath.Split(s.name)
	sibling, err := Create(folder+filepath.FromSlash(name), s.scope)
	if err != nil {
		return err
	}
	sibling.meter = s.meter
	s.siblings = append(s.siblings, sibling)
	if err := write(sibling); err != nil {
		return fault.InFile(err, sibling.name)
	}
	return fault.InFile(sibling.finish(), sibling.name)
}

// files returns the files of s and of its siblings, in the order in which to
// put them in place. The one that names the others comes last.
func (s *Sink) files() []*atomicfile.File {
	var files []*atomicfile.File
	for _, sibling := range s.siblings {
		files = append(files, sibling.files()...)
	}
	if s.file != nil {
		files = append(files, s.file)
	}
	return files
}
