package prepare

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// PlainNumber is the origin of an array that stands for Python's plain float, in a format that has only tensors.
// A cast leaves it alone, as it leaves that number in other formats.
type PlainNumber struct{}

// CastFloats applies codec.CastFloats to one array.
func CastFloats(a *array.Array, to dtype.Type) (*array.Array, error) {
	if err := checkCast(to); err != nil {
		return nil, err
	}
	casts := a.DType().Kind() == dtype.Float && a.Origin() != PlainNumber{}
	if to.IsBlock() {
		elements, _ := to.Block()
		shape := a.Shape()
		casts = casts && a.Sparse() == nil && len(shape) > 1 && shape[len(shape)-1]%elements == 0
	}
	if !casts {
		return a, nil
	}
	return a.Convert(to)
}

func checkCast(to dtype.Type) error {
	switch {
	case to.IsBlock():
		return array.CheckQuantizable(to)
	case to.Kind() != dtype.Float:
		return fault.Type("codec.CastFloats takes a floating dtype, not %s", to)
	}
	return nil
}
