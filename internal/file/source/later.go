package source

import (
	"context"
	"io/fs"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Later implements codec.Source.Later.
func (s *Source) Later(path string, hasTensors bool, read func() (any, error)) (any, error) {
	if s.Eager() {
		return read()
	}
	return walk.NewUnread(hasTensors, func() (v any, err error) {
		s.load.later.Lock()
		defer s.load.later.Unlock()
		before := s.scope.Used()
		if s.Closed() {
			err = errClosedUnread
		} else if v, err = read(); err != nil {
			s.scope.Release(s.scope.Used() - before) // or a value past Limits.Memory would fail all later reads
		}
		return v, fault.InFile(fault.AtKey(err, path), s.name)
	}), nil
}

// Closed reports whether the load has closed its file.
func (s *Source) Closed() bool { return context.Cause(s.load.ctx) != nil }

var errClosedUnread = fault.New(fs.ErrClosed, "the file is closed; look up this value before Close, or use Load")
