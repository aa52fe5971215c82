package numpy

import (
	"strings"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// buildArray takes the state ([version,] shape, dtype, is_fortran, data).
func (r *reader) buildArray(o *nested.Object, state any) (any, error) {
	class := nested.Global{}
	ok := len(o.Args) > 0
	if ok {
		class, ok = unpickle.NameOf(o.Args[0])
	}
	parts, _ := state.(nested.Tuple)
	if len(parts) == 5 {
		parts = parts[1:]
	}
	switch {
	case ok && len(parts) == 4:
		return r.arrayFromState(class, parts[0], parts[1], parts[2], parts[3])
	case class == ndarray:
		return nil, unpickle.ErrArguments
	}
	return nil, unpickle.ErrInert // a subclass with a state of its own
}

func (r *reader) arrayFromState(class nested.Global, dims, descr, fortran, data any) (any, error) {
	e, shape, err := r.dtypeAndShape(descr, dims)
	if err != nil {
		return nil, err
	}
	if e.objects {
		return r.objectArray(class, shape, descr, data)
	}
	a, err := r.array(e, shape, unpickle.Truth(fortran), data)
	if err != nil {
		return nil, err
	}
	return r.tensor(a, class), nil
}

func (r *reader) dtypeAndShape(descr, dims any) (*element, []int, error) {
	e, err := r.element(descr, 0)
	switch {
	case err != nil:
		return nil, nil, err
	case e.foreign:
		return nil, nil, unpickle.ErrInert
	case e.shape != nil:
		return nil, nil, unpickle.ErrArguments
	}
	shape, err := r.Shape(dims)
	return e, shape, err
}

// array makes an array of data, which is bytes or a string.
func (r *reader) array(e *element, shape []int, fortran bool, data any) (*array.Array, error) {
	return e.array(shape, fortran, func(need int64) (*storage.Storage, error) {
		s, err := r.Raw(data)
		if err == nil && s.Size() > need && !unpickle.IsBytes(data) { // text, in which each character stands for a byte
			data, err = r.Latin1(data)
			if err == nil {
				s, err = r.Raw(data)
			}
		}
		return s, err
	})
}

func (e *element) array(shape []int, fortran bool, read func(size int64) (*storage.Storage, error)) (*array.Array, error) {
	count, err := array.Count(e.dtype, shape)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	need := saturate.Mul(count, int64(e.dtype.Size()))
	s, err := read(need)
	if err != nil {
		return nil, err
	}
	if s.Size() != need {
		return nil, fault.Damaged("an array of %s %v needs %d bytes, but has %d", e.dtype, shape, need, s.Size())
	}
	return array.New(s, array.Layout{DType: e.dtype, Order: e.order, Shape: shape, Fortran: fortran})
}

// fromBuffer takes (buffer, dtype, shape, order[, axes]).
func (r *reader) fromBuffer(args nested.Tuple) (any, error) {
	if len(args) != 4 && len(args) != 5 {
		return nil, unpickle.ErrArguments
	}
	e, shape, err := r.dtypeAndShape(args[1], args[2])
	if err != nil {
		return nil, err
	}
	order, _ := args[3].(string)
	if e.objects || len(order) != 1 || !strings.Contains("CFK", order) {
		return nil, unpickle.ErrArguments
	}
	a, err := r.array(e, shape, order == "F", args[0])
	if err == nil && order == "K" && len(args) == 5 && args[4] != nil {
		var axes []int
		axes, err = r.Shape(args[4])
		if err == nil {
			a, err = a.Permute(axes)
		}
	}
	if err != nil {
		return nil, err
	}
	return r.tensor(a, ndarray), nil
}

// buildMasked takes (version, shape, dtype, is_fortran, data, mask, fill). The
// result is an object and not a tensor, since the values under the mask mean nothing.
func (r *reader) buildMasked(o *nested.Object, state any) (any, error) {
	parts, _ := state.(nested.Tuple)
	if len(parts) != 7 || len(o.Args) == 0 {
		return nil, unpickle.ErrInert
	}
	class, _ := unpickle.NameOf(o.Args[0])
	e, shape, err := r.dtypeAndShape(parts[2], parts[1])
	if err != nil {
		return nil, err
	} else if canonicalName(class) != "ma.MaskedArray" || e.objects || e.dtype.Kind() == dtype.Record {
		return nil, unpickle.ErrInert
	}
	data, err := r.array(e, shape, unpickle.Truth(parts[3]), parts[4])
	if err != nil {
		return nil, err
	}
	mask, err := r.array(&element{dtype: dtype.Bool}, shape, unpickle.Truth(parts[3]), parts[5])
	if err != nil {
		return nil, err
	}
	return &nested.Object{Class: maskedArray, State: nested.NewDict(
		nested.Entry{Key: "data", Value: r.tensor(data, ndarray)},
		nested.Entry{Key: "mask", Value: r.tensor(mask, ndarray)},
		nested.Entry{Key: "fill_value", Value: parts[6]},
	)}, nil
}
