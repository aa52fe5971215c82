package joblib

import (
	"errors"
	"fmt"
	"path"

	"github.com/tensorio/tensorio/internal/compress"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// ErrSideFile marks an error that is about a side file, and not about the pickle that names it.
var ErrSideFile = errors.New("joblib keeps an array in another file")

// sideFiles reads the arrays of a joblib before 0.10. It keeps what it has
// made of each file, so that a pickle cannot multiply one by naming it again.
type sideFiles struct {
	in         *source.Source
	readNPY    source.Decode
	array      numpy.Raw
	plain      map[string]any
	compressed map[string]*storage.Storage
}

// SideFiles returns the classes that name a file beside in. readNPY reads one that is not compressed.
func SideFiles(in *source.Source, readNPY source.Decode) func(*unpickle.Loader) unpickle.Resolver {
	return func(l *unpickle.Loader) unpickle.Resolver {
		var s *sideFiles // few pickles need it
		return func(g nested.Global) *unpickle.Class {
			name := className(g)
			if name != "NDArrayWrapper" && name != "ZNDArrayWrapper" {
				return nil
			}
			if s == nil {
				s = &sideFiles{in, readNPY, numpy.NewRaw(l), map[string]any{}, map[string]*storage.Storage{}}
			}
			if name == "NDArrayWrapper" {
				return &unpickle.Class{Build: s.buildPlain}
			}
			return &unpickle.Class{Build: s.buildCompressed}
		}
	}
}

func (s *sideFiles) buildPlain(_ *nested.Object, state any) (any, error) {
	return readOnce(s.in, state, s.plain, s.readNPY)
}

// buildCompressed takes what ndarray.__reduce__ returns, less the elements.
func (s *sideFiles) buildCompressed(_ *nested.Object, state any) (any, error) {
	args := unpickle.Field[nested.Tuple](state, "init_args")
	parts := unpickle.Field[nested.Tuple](state, "state") // version, shape, dtype, is_fortran
	if len(args) == 0 || len(parts) != 4 {
		return nil, unpickle.ErrArguments
	}
	class, named := unpickle.NameOf(args[0])
	if !named {
		return nil, unpickle.ErrArguments
	}
	v, err := s.array(class, parts[2], parts[1], unpickle.Truth(parts[3]), func(int64) (*storage.Storage, error) {
		return readOnce(s.in, state, s.compressed, readZFile)
	})
	if errors.Is(err, numpy.ErrObjects) || errors.Is(err, unpickle.ErrInert) {
		return nil, fault.Unsupported("joblib's compressed array holds objects, or has a dtype that is not one of NumPy's own")
	}
	return v, err
}

// readOnce returns what read makes of the file that a wrapper's state names.
func readOnce[T any](in *source.Source, state any, known map[string]T, read func(*source.Source) (T, error)) (v T, err error) {
	const maxName = 4096
	name := unpickle.Field[string](state, "filename")
	if name == "" || len(name) > maxName {
		return v, unpickle.ErrArguments
	}
	if v, ok := known[path.Clean(name)]; ok {
		return v, nil
	}
	side, err := in.Sibling(name)
	if err == nil {
		if v, err = read(side); err != nil {
			err = fault.InFile(side.Explain(err, func() bool { return true }), side.Name())
		}
	}
	if err != nil {
		return v, fmt.Errorf("%w: %w", ErrSideFile, err)
	}
	known[path.Clean(name)] = v
	return v, nil
}

// readZFile returns, unread, the bytes that a compressed side file holds.
func readZFile(in *source.Source) (*storage.Storage, error) {
	f, err := in.File()
	if err != nil {
		return nil, err
	}
	head, err := in.Head()
	if err != nil {
		return nil, err
	}
	size, start, ok := compress.ParseZFile(head)
	if !ok {
		return nil, fault.Damaged("the file does not start with joblib's ZF and a size")
	}
	return f.Member(storage.Member{Offset: int64(start), Stored: f.Size() - int64(start), Size: size, Method: storage.Zlib})
}
