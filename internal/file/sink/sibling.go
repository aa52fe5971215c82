package sink

import (
	"cmp"
	"path/filepath"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/source"
)

// siblings are the other files of a save.
type siblings struct {
	sinks []*Sink
	err   error // the first, which fails the save even if the encoder goes on
}

// Sibling has write fill another file in s's folder. The file is closed at
// once, but takes its name only when s is committed.
func (s *Sink) Sibling(name string, write func(*Sink) error) error {
	switch {
	case s.outer != nil:
		return s.outer.Sibling(name, write)
	case s.Folder() == "":
		return fault.Unsupported("the file %s cannot be written beside a stream; save to a path", fault.Quote(name))
	case source.CheckSibling(name) != nil:
		return fault.Type("the name %s leads outside the file's folder", fault.Quote(name))
	}
	folder, _ := filepath.Split(s.name)
	sibling, err := create(folder+filepath.FromSlash(name), s.mode, s.scope, atomicfile.Create)
	if err != nil {
		return err
	}
	sibling.meter = s.meter
	s.siblings.sinks = append(s.siblings.sinks, sibling)
	err = write(sibling)
	if err == nil {
		err = sibling.Finish()
	}
	err = fault.InFile(err, sibling.name)
	s.siblings.err = cmp.Or(s.siblings.err, err)
	return err
}

// all returns s and its siblings, in the order in which to put them in place.
// The one that names the others comes last.
func (s *Sink) all() (sinks []*Sink) {
	for _, sibling := range s.siblings.sinks {
		sinks = append(sinks, sibling.all()...)
	}
	return append(sinks, s)
}

func (s *Sink) files() (files []*atomicfile.File) {
	for _, each := range s.all() {
		files = append(files, each.file)
	}
	return files
}
