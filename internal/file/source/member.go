package source

import (
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/tensor"
)

// Member returns a source for a member of the archive that s is. It has no siblings.
func (s *Source) Member(member *storage.Storage) (*Source, error) {
	inside := s.related(s.name)
	return inside, inside.useStorage(member)
}

// AllAsHeader is All under the limit on headers. It verifies a member of an archive.
func (s *Source) AllAsHeader() ([]byte, error) {
	whole := s.member
	if whole == nil {
		f, err := s.File()
		if err != nil {
			return nil, err
		}
		if whole, err = f.Stretch(0, f.Size()); err != nil {
			return nil, err
		}
	}
	if err := s.scope.Limits.CheckHeader(whole.Size()); err != nil {
		return nil, err
	}
	return array.Contents(whole)
}

// IsLocal reports whether s has random access in which a read costs a system call at most.
func (s *Source) IsLocal() bool { return s.file != nil && s.file.Local() }

// Untracked returns a copy of s whose tensors Load does not read.
func (s *Source) Untracked() *Source {
	if !s.isFolder {
		_, _ = s.File() // so that the two share a stream's buffer; an error is kept
	}
	untracked := *s
	untracked.tracker = new(array.Tracker)
	untracked.tracker.Stop()
	return &untracked
}

// Adopt is TrackTensor, but also puts memory that came from no file under the scope of s.
func (s *Source) Adopt(a *array.Array) *tensor.Tensor {
	if store := a.Storage(); store != nil && store.IsMemory() && store.Scope() == scope.Default {
		a = a.Over(storage.InMemory(store.Memory(), s.scope))
		if store.Shared() {
			a.Storage().Share()
		}
	}
	return s.TrackTensor(a)
}
