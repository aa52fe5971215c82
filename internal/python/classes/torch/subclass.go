package torch

import (
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// wrapper is another library's function that rebuilds a subclass of Tensor.
type wrapper struct {
	function nested.Global
	inner    string // for ClassFirst, the function of PyTorch's that it calls
}

// FromType returns the class of a library's own copy of _rebuild_from_type.
func FromType(l *unpickle.Loader, function nested.Global) *unpickle.Class {
	return &unpickle.Class{Call: func(args nested.Tuple) (any, error) {
		if len(args) != 4 {
			return nil, unpickle.ErrInert
		}
		return reader{l}.wrapped(wrapper{function: function}, args)
	}}
}

// ClassFirst returns the class of a function that takes a subclass, and then the
// arguments of the function inner of torch._utils.
func ClassFirst(l *unpickle.Loader, function nested.Global, inner string) *unpickle.Class {
	return &unpickle.Class{Call: func(args nested.Tuple) (any, error) {
		f := functionNamed(utils + "." + inner)
		if len(args) <= f.minArgs || len(args) > f.maxArgs+1 {
			return nil, unpickle.ErrInert
		}
		r := reader{l}
		v, err := f.call(r, args[1:])
		return r.withOrigin(v, func(o *origin) {
			o.wrapper = wrapper{function, inner}
			o.subclass = nested.Tuple{args[0], nil}
			r.Hold(o.subclass)
		}), err
	}}
}

func (r reader) wrapped(w wrapper, args nested.Tuple) (any, error) {
	v, err := r.subclass(args)
	if _, isTensor := v.(*tensor.Tensor); err == nil && !isTensor {
		return nil, unpickle.ErrInert
	}
	return r.withOrigin(v, func(o *origin) { o.wrapper = w }), err
}

// asSubclass returns the call that makes o's subclass of the tensor that call makes.
func (o *origin) asSubclass(call *nested.Object) *nested.Object {
	class, state := o.subclass[0], o.subclass[1]
	function := o.wrapper.function
	if o.wrapper.inner == call.Class.Name {
		return pickler.Call(function.Module, function.Name, append(nested.Tuple{class}, call.Args...)...)
	}
	if function == (nested.Global{}) || o.wrapper.inner != "" {
		function = fromType
	}
	return pickler.Call(function.Module, function.Name, pickler.Name(call.Class.Module, call.Class.Name), class, call.Args, state)
}

// State returns the attributes that Python code gave the tensor, which are its extras.
func (o *origin) State() any {
	switch {
	case o.attributes != nil:
		return o.attributes[0]
	case o.subclass != nil:
		return o.subclass[1]
	}
	return nil
}

// WithState returns a copy of o with other attributes.
func (o *origin) WithState(state any) any {
	edited := new(*o)
	switch {
	case o.attributes != nil:
		edited.attributes = nested.Tuple{state}
	case o.subclass != nil:
		edited.subclass = nested.Tuple{o.subclass[0], state}
	}
	return edited
}
