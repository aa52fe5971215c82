package numpy

import (
	"errors"
	"slices"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// The arguments of a wrapper. The first three are what ndarray.__reduce__ returns.
const (
	functionAt = iota
	argumentsAt
	stateAt
	attributesAt // optional
)

// wrappers are other libraries' functions that make an array from NumPy's own parts.
// A save in the same format writes that call again.
var wrappers = []nested.Global{
	{Module: "dill._dill", Name: "_create_array"},
	{Module: "dill.dill", Name: "_create_array"},
	{Module: "jax._src.array", Name: "_reconstruct_array"},
	{Module: "jax._src.device_array", Name: "reconstruct_device_array"},
}

func (r *reader) wrapped(function nested.Global, args nested.Tuple) (any, error) {
	if len(args) <= stateAt || len(args) > attributesAt+1 {
		return nil, unpickle.ErrInert
	}
	inner, _ := unpickle.NameOf(args[functionAt])
	arguments, _ := args[argumentsAt].(nested.Tuple)
	state, _ := args[stateAt].(nested.Tuple)
	if canonicalName(inner) != "core._reconstruct" || len(arguments) == 0 || len(state) != 5 {
		return nil, unpickle.ErrInert
	}
	r.noteModule(inner)
	v, err := r.arrayFromState(ndarray, state[1], state[2], state[3], state[4])
	t, isTensor := v.(*tensor.Tensor)
	switch class, _ := unpickle.NameOf(arguments[0]); {
	case errors.Is(err, unpickle.ErrArguments):
		return nil, unpickle.ErrInert
	case err != nil || !isTensor && class == ndarray:
		return v, err
	case !isTensor:
		return nil, unpickle.ErrInert // a list has no place for the class
	}
	o := (*array.Array)(t).Resolve().Origin().(*origin)
	o.wrapper = pickler.Call(function.Module, function.Name, slices.Clone(args)...)
	o.wrapper.Args[stateAt] = nil
	r.Hold(o.wrapper.Args)
	return t, nil
}

// wrap turns a call of _reconstruct into a call of the function that the array was loaded from.
func (o *origin) wrap(call *nested.Object) *nested.Object {
	wrapped := new(*o.wrapper)
	wrapped.Args = slices.Clone(wrapped.Args)
	wrapped.Args[stateAt] = call.State
	return wrapped
}

// State returns the attributes that a wrapper gave the array, which are its extras.
func (o *origin) State() any {
	if o.wrapper == nil || len(o.wrapper.Args) <= attributesAt {
		return nil
	}
	return o.wrapper.Args[attributesAt]
}
