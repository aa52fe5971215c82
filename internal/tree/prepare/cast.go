package prepare

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
)

// castFloats applies codec.CastFloats to one array.
func castFloats(a *array.Array, to dtype.Type) (*array.Array, error) {
	casts := a.DType().Kind() == dtype.Float
	switch {
	case to.IsBlock():
		if err := array.CheckQuantizable(to); err != nil {
			return nil, err
		}
		// Vectors are norms and biases, which llama.cpp wants as floats.
		elements, _ := to.Block()
		shape := a.Shape()
		casts = casts && a.Sparse() == nil && len(shape) > 1 && shape[len(shape)-1]%elements == 0
	case to.Kind() != dtype.Float:
		return nil, fault.Type("codec.CastFloats takes a floating dtype, not %s", to)
	}
	if !casts {
		return a, nil
	}
	return a.Convert(to)
}
