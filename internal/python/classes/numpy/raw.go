package numpy

import (
	"errors"

	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Raw makes an array whose elements are not in the pickle: read returns their bytes.
type Raw func(class nested.Global, descr, dims any, fortran bool, read func(size int64) (*storage.Storage, error)) (any, error)

// ErrObjects is what a Raw returns for an array of Python objects, which have no raw form.
var ErrObjects = errors.New("the array holds Python objects")

// NewRaw returns a Raw for the pickles of l.
func NewRaw(l *unpickle.Loader) Raw { return newReader(l).raw }

func (r *reader) raw(class nested.Global, descr, dims any, fortran bool, read func(size int64) (*storage.Storage, error)) (any, error) {
	e, shape, err := r.dtypeAndShape(descr, dims)
	if err != nil {
		return nil, err
	}
	if e.objects {
		return nil, ErrObjects
	}
	a, err := e.array(shape, fortran, read)
	if err != nil {
		return nil, err
	}
	return r.tensor(a, class), nil
}
