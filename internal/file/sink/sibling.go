package sink

import (
	"cmp"
	"path/filepath"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/source"
)

// siblings are the other files of a save.
type siblings struct {
	mu    sync.Mutex
	sinks []*Sink // that wait for their names
	err   error   // the first, which fails the save even if the encoder goes on
}

// Sibling has write fill another file beside s or, if s is a folder, in it. The
// file is closed at once, but appears only when s is committed.
func (s *Sink) Sibling(name string, write func(*Sink) error) (err error) {
	switch {
	case s.outer != nil:
		return s.outer.Sibling(name, write)
	case s.folder == nil && s.Folder() == "":
		err = fault.Unsupported("the file %s cannot be written beside a stream; save to a path", fault.Quote(name))
	case source.CheckSibling(name) != nil:
		err = errOutside(name)
	case s.folder != nil:
		err = fault.InFile(s.writeInFolder(name, write), filepath.Join(s.name, name))
	default:
		err = s.writeBeside(name, write)
	}
	s.siblings.mu.Lock()
	defer s.siblings.mu.Unlock()
	s.siblings.err = cmp.Or(s.siblings.err, err)
	return err
}

func errOutside(name string) error {
	return fault.Type("the name %s leads outside the file's folder", fault.Quote(name))
}

func (s *Sink) createBeside(name string) (*Sink, error) {
	folder, _ := filepath.Split(s.name)
	return create(folder+filepath.FromSlash(name), s.mode, s.scope, atomicfile.Create)
}

func (s *Sink) writeBeside(name string, write func(*Sink) error) error {
	sibling, err := s.createBeside(name)
	if err != nil {
		return err
	}
	s.siblings.sinks = append(s.siblings.sinks, sibling)
	return fault.InFile(s.fill(sibling, write), sibling.name)
}

func (s *Sink) fill(sibling *Sink, write func(*Sink) error) error {
	sibling.meter = s.meter
	if err := write(sibling); err != nil {
		return err
	}
	return sibling.Finish()
}

// Rename has s, to which nothing is written yet, make another file in its folder.
func (s *Sink) Rename(name string) error {
	switch {
	case s.Folder() == "":
		return fault.Unsupported("a stream or a compressed file cannot become %s; save to a plain path", fault.Quote(name))
	case source.CheckSibling(name) != nil:
		return errOutside(name)
	case s.offset > 0:
		return fault.Unsupported("the file cannot become %s once it is being written", fault.Quote(name))
	}
	renamed, err := s.createBeside(name)
	if err != nil {
		return err
	}
	s.file.Abort()
	s.name = renamed.name
	s.file = renamed.file
	s.buffered = renamed.buffered
	return nil
}

// all returns s and its siblings, in the order in which to put them in place.
// The one that names the others comes last.
func (s *Sink) all() (sinks []*Sink) {
	for _, sibling := range s.siblings.sinks {
		sinks = append(sinks, sibling.all()...)
	}
	return append(sinks, s)
}

// replace puts s and its siblings in place.
func (s *Sink) replace(syncFolder bool) error {
	var files []*atomicfile.File
	for _, each := range s.all() {
		files = append(files, each.file)
	}
	return fault.InFile(atomicfile.ReplaceTogether(files, syncFolder), s.name)
}
