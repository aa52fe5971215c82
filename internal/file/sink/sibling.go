package sink

import (
	"cmp"
	"path/filepath"
	"slices"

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
	sibling, err := Create(folder+filepath.FromSlash(name), s.scope)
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

// files returns the files of s and of its siblings, in the order in which to
// put them in place. The one that names the others comes last.
func (s *Sink) files() []*atomicfile.File {
	var files []*atomicfile.File
	for _, sibling := range s.siblings.sinks {
		files = append(files, sibling.files()...)
	}
	if s.file != nil {
		files = append(files, s.file)
	}
	return files
}

// replaceTogether is replace for a file and its siblings, whose renames are not
// atomic together. Other saves wait, and the old file goes before any sibling is
// overwritten, so that a reader or a kill gives an error and never a mixture.
func (s *Sink) replaceTogether() error {
	unlock, err := atomicfile.Lock(s.scope.Context, s.Folder()+string(filepath.Separator)+"siblings")
	if err != nil {
		return fault.InFile(err, s.name)
	}
	defer unlock()
	files := s.files()
	if slices.ContainsFunc(files[:len(files)-1], (*atomicfile.File).HasOld) {
		if err := s.file.RemoveOld(); err != nil {
			return fault.InFile(err, s.name)
		}
	}
	return s.replace(!s.scope.NoSync)
}
