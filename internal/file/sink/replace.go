package sink

import (
	"path/filepath"
	"strings"

	"github.com/tensorio/tensorio/internal/file/checkpoint"
)

// Replaces has Commit also remove the older files that find names.
func (s *Sink) Replaces(find checkpoint.Finder) error {
	if s.replacement == nil {
		return nil
	}
	s.replacement.Finders = append(s.replacement.Finders, find)
	return s.check()
}

// CheckSources must follow any change to the loads that the save takes values from.
func (s *Sink) CheckSources() error {
	if s.replacement == nil || s.loads == s.scope.Origin.Loads() {
		return nil
	}
	s.loads = s.scope.Origin.Loads()
	return s.check()
}

func (s *Sink) check() (err error) {
	s.mode, err = s.replacement.Check()
	if err != nil || s.file == nil {
		return err
	}
	return s.file.Restrict(s.mode)
}

// install puts the file and its siblings in place, and returns their names.
func (s *Sink) install() (names []string, err error) {
	folder, _ := filepath.Split(s.name)
	for _, written := range s.all() {
		names = append(names, strings.TrimPrefix(written.name, folder))
	}
	return names, s.replace(!s.scope.NoSync)
}
