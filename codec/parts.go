package codec

import (
	"io/fs"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/zipfile"
	"github.com/tensorio/tensorio/tensor"
)

// IsLocal reports whether s has random access in which a read costs a system
// call at most. A stream, a folder and a file on a server do not.
func (s *Source) IsLocal() bool { return s.inner().IsLocal() }

// Untracked returns a copy of s whose tensors Load does not read. It is for
// intermediate tensors, such as the inputs of a tensor.Compute.
func (s *Source) Untracked() *Source { return (*Source)(s.inner().Untracked()) }

// Track returns t as a tensor of the file: Load reads it, and the file's limits
// apply to it. It is for one that is made in memory, or from [Source.Untracked].
func (s *Source) Track(t *tensor.Tensor) *tensor.Tensor {
	return s.inner().Adopt((*array.Array)(t).Resolve())
}

// ZipMember opens a member of the zip archive that s is, for [Source.DecodeWith]
// or [Source.ReadJSON]. If there is none of that name, the error matches fs.ErrNotExist.
func (s *Source) ZipMember(name string) (*Source, error) {
	archive, err := zipfile.Read(s.inner())
	if err != nil {
		return nil, err
	}
	entry := archive.Find(name)
	if entry == nil {
		return nil, Errorf(fs.ErrNotExist, "the zip archive has no member %q", name)
	}
	stored, err := archive.Storage(entry)
	if err != nil {
		return nil, err
	}
	member, err := s.inner().Member(stored)
	return (*Source)(member), err
}

// ReadJSON is [Source.ParseJSON] of the whole input, which Limits.HeaderBytes bounds.
func (s *Source) ReadJSON() (any, error) {
	text, err := s.inner().AllAsHeader()
	if err != nil {
		return nil, err
	}
	return s.ParseJSON(text)
}
