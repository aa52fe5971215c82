package storage

import (
	"io"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// AsFile returns a member of a file, which must not be compressed, as a file of
// its own. That shares the outer file's mapping, and is closed with it. The
// member's checksum is not verified.
func (s *Storage) AsFile(name string) (*File, error) {
	member := s.backing.(*stretch)
	outer := member.file
	start, err := member.dataOffset(outer)
	if err != nil {
		return nil, s.WrapErr(err)
	}
	start += member.base
	// Each read of the inner file heeds its own context.
	r := io.NewSectionReader(&input{file: outer, scope: scope.Default}, start, s.size)
	inner := &File{name: name, size: s.size, scope: s.scope, local: outer.local, number: files.Add(1), r: r}
	inner.mapping, err = outer.mapped(start, s.size)
	return inner, err
}
