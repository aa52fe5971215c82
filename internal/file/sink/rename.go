package sink

import (
	"path/filepath"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/file/atomicfile"
	"github.com/tensorio/tensorio/internal/file/source"
)

// Rename has s, to which nothing is written yet, make another file in its folder.
func (s *Sink) Rename(name string) error {
	switch {
	case s.Folder() == "":
		return fault.Unsupported("a stream or a compressed file cannot become %s; save to a plain path", fault.Quote(name))
	case source.CheckSibling(name) != nil:
		return fault.Type("the name %s leads outside the file's folder", fault.Quote(name))
	case s.offset > 0:
		return fault.Unsupported("the file cannot become %s once it is being written", fault.Quote(name))
	}
	folder, _ := filepath.Split(s.name)
	renamed, err := create(folder+filepath.FromSlash(name), s.mode, s.scope, atomicfile.Create)
	if err != nil {
		return err
	}
	s.file.Abort()
	s.name = renamed.name
	s.file = renamed.file
	s.buffered = renamed.buffered
	return nil
}
