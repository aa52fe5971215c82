package numpy

import (
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Raw makes an array whose elements are not in the pickle: read returns their bytes.
// Python objects have no raw form, so an array of them is read as a pickle that follows.
type Raw func(class nested.Global, descr, dims any, fortran bool, read func(size int64) (*storage.Storage, error)) (any, error)

// NewRaw returns a Raw for the pickles of l.
func NewRaw(l *unpickle.Loader) Raw { return newReader(l).raw }

func (r *reader) raw(class nested.Global, descr, dims any, fortran bool, read func(size int64) (*storage.Storage, error)) (any, error) {
	e, shape, err := r.dtypeAndShape(descr, dims)
	if err != nil {
		return nil, err
	}
	if e.objects {
		return r.RunEmbedded()
	}
	a, err := e.array(shape, fortran, read)
	if err != nil {
		return nil, err
	}
	return r.tensor(a, class), nil
}
