package sink

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
)

// spool is a temporary file for data that cannot be written yet.
type spool struct {
	file  source.Temporary
	size  int64
	scope *scope.Scope // for its arrays, whose reads must not count as progress
}

// Spool copies a's elements to a temporary file, counts them as progress, and
// returns the copy. The file is beside the output or, for a stream, in os.TempDir.
func (s *Sink) Spool(a *array.Array) (*array.Array, error) {
	if s.spool == nil {
		f, err := source.NewTemporary(s.Folder())
		if err != nil {
			return nil, err
		}
		s.spool = &spool{file: f, scope: s.scope.Detached()}
	}
	to := s.spool
	if err := s.Stream(to.file, a, dtype.LittleEndian); err != nil {
		return nil, err
	}
	offset := to.size
	to.size += a.Size()
	f := storage.NewFile(to.file.Name(), to.file.File, to.size, to.scope)
	return array.At(f, offset, array.Layout{DType: a.DType(), Shape: a.Shape()})
}

func (s *spool) holds(a *array.Array) bool {
	return s != nil && a.Storage() != nil && a.Storage().Scope() == s.scope
}

func (s *spool) remove() {
	if s != nil {
		_ = s.file.Close()
	}
}
