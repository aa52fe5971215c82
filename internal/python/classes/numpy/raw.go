package numpy

import (
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// Raw makes arrays for a library that stores their elements apart from their description.
type Raw struct{ r *reader }

// NewRaw returns a Raw for the pickles of l.
func NewRaw(l *unpickle.Loader) Raw {
	return Raw{&reader{Loader: l, dtypes: map[*nested.Object]*element{}}}
}

// HasObjects reports whether a dtype holds Python objects, which have no raw form.
func (raw Raw) HasObjects(descr any) (bool, error) {
	e, err := raw.r.element(descr, 0)
	return err == nil && e.objects, err
}

// Array returns an array of a dtype with no objects, whose bytes come from read.
func (raw Raw) Array(class nested.Global, descr, dims any, fortran bool, read func(size int64) (*storage.Storage, error)) (any, error) {
	e, shape, err := raw.r.dtypeAndShape(descr, dims)
	if err != nil {
		return nil, err
	}
	count, err := array.Count(e.dtype, shape)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	data, err := read(saturate.Mul(count, int64(e.dtype.Size())))
	if err != nil {
		return nil, err
	}
	a, err := array.New(data, array.Layout{DType: e.dtype, Order: e.order, Shape: shape, Fortran: fortran})
	if err != nil {
		return nil, err
	}
	return raw.r.tensor(a, class), nil
}
