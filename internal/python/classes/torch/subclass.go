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
	inner    string // for classFirst, the function of torch._utils that it calls
}

// fastai returns the class of one of fastai's functions that rebuild a subclass of Tensor, or nil.
func (r reader) fastai(g nested.Global) *unpickle.Class {
	inner, ok := map[string]string{
		"_rebuild_from_type":  "",
		"_fa_rebuild_tensor":  "_rebuild_tensor_v2",
		"_fa_rebuild_qtensor": "_rebuild_qtensor",
	}[g.Name]
	if !ok {
		return nil
	}
	return &unpickle.Class{Call: func(args nested.Tuple) (any, error) {
		if inner == "" {
			return r.fromTypeCopy(wrapper{function: g}, args)
		}
		return r.classFirst(wrapper{g, inner}, args)
	}}
}

// classFirst takes a subclass, and then the arguments of w's inner function.
func (r reader) classFirst(w wrapper, args nested.Tuple) (any, error) {
	f := functionNamed(utils + "." + w.inner)
	if len(args) <= f.minArgs || len(args) > f.maxArgs+1 {
		return nil, unpickle.ErrInert
	}
	v, err := f.call(r, args[1:])
	return r.withOrigin(v, func(o *origin) {
		o.wrapper = w
		o.subclass = nested.Tuple{args[0], nil}
		r.Hold(o.subclass)
	}), err
}

// fromTypeCopy stands in for a library's own copy of _rebuild_from_type.
func (r reader) fromTypeCopy(w wrapper, args nested.Tuple) (any, error) {
	if len(args) != 4 {
		return nil, unpickle.ErrInert
	}
	v, err := r.subclass(args)
	if _, isTensor := v.(*tensor.Tensor); err == nil && !isTensor {
		return nil, unpickle.ErrInert
	}
	return r.withOrigin(v, func(o *origin) { o.wrapper = w }), err
}

// asSubclass wraps the call that rebuilds a tensor in one that gives it o's subclass.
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
