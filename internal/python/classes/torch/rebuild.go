package torch

import (
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

var errState = fault.Unsupported("a tensor is given a state that PyTorch does not write")

func (r reader) tensor(a *array.Array, requiresGrad any) any {
	if axes, needsGrad := strideOrder(a), unpickle.Truth(requiresGrad); needsGrad || axes != nil {
		a.SetOrigin(&origin{checkpoint: r.Checkpoint, requiresGrad: needsGrad, axes: axes})
	} else {
		a.SetOrigin(defaultOrigin(r.Checkpoint))
	}
	return (*tensor.Tensor)(a)
}

// viewSpec is the first four arguments of most rebuilding functions.
type viewSpec struct {
	*Storage
	offset  int64
	shape   []int
	strides []int64
}

func (r reader) parseView(args nested.Tuple) (p viewSpec, err error) {
	if _, foreign := args[0].(*nested.Object); foreign { // as from another program's persistent id
		return p, unpickle.ErrInert
	}
	var isStorage, hasOffset bool
	p.Storage, isStorage = args[0].(*Storage)
	p.offset, hasOffset = args[1].(int64)
	p.shape, err = r.Shape(args[2])
	if err != nil {
		return p, err
	}
	if strides, _ := nested.Items(args[3]); !isStorage || !hasOffset || len(strides) != len(p.shape) {
		return p, unpickle.ErrArguments
	}
	p.strides, err = r.Ints(args[3])
	return p, err
}

// view makes a tensor of type t, or of the storage's if that is empty. The
// metadata holds PyTorch's lazy conjugation and negation flags.
func (r reader) view(args nested.Tuple, t dtype.Type, requiresGrad any, metadata nested.Tuple) (any, error) {
	p, err := r.parseView(args)
	if err != nil {
		return nil, err
	}
	if t == "" {
		t = p.dtype
	}
	a, err := p.View(t.Integer(), p.offset, p.shape, p.strides)
	if err != nil {
		return nil, err
	}
	if len(metadata) > 0 {
		pending, _ := metadata[0].(*nested.Dict)
		for key := range pending.Keys() {
			switch {
			case key == "conj" && t.IsNumber():
				a = a.Conjugate()
			case key == "neg" && t.IsNumber() && t != dtype.Bool:
				a = a.Negate()
			default:
				return nil, fault.Unsupported("a tensor of %s has the unknown flag %.100s", t, nested.Repr(key))
			}
		}
	}
	return r.tensor(a, requiresGrad), nil
}

func (r reader) tensorV1(args nested.Tuple) (any, error) {
	// Before PyTorch had scalar tensors, an empty shape meant an empty tensor.
	if s, ok := args[0].(*Storage); ok && s.count == 0 {
		if shape, _ := nested.Items(args[2]); len(shape) == 0 {
			return r.empty(s.dtype)
		}
	}
	return r.view(args, "", false, nil)
}

func (r reader) empty(t dtype.Type) (any, error) {
	a, err := array.Wrap(nil, t.Integer(), dtype.Native, []int{0})
	if err != nil {
		return nil, err
	}
	return r.tensor(a, false), nil
}

func (r reader) tensorV2(args nested.Tuple) (any, error) { return r.view(args, "", args[4], args[6:]) }

func (r reader) tensorV3(args nested.Tuple) (any, error) {
	t, ok := typeOf(args[6])
	if !ok {
		return nil, fault.Unsupported("the dtype %.100s is not known", nested.Repr(args[6]))
	}
	return r.view(args, t, args[4], args[7:])
}

// meta takes (dtype, size, stride, requires_grad).
func (r reader) meta(args nested.Tuple) (any, error) {
	t, ok := typeOf(args[0])
	if !ok {
		return nil, unpickle.ErrInert
	}
	shape, err := r.Shape(args[1])
	if err != nil {
		return nil, err
	}
	a, err := array.Meta(t, shape)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return r.tensor(a, args[3]), nil
}

// maxConversions bounds the conversions that a file can chain on one tensor.
const maxConversions = 4

// onDevice takes (tensor or array, dtype, device, requires_grad).
func (r reader) onDevice(args nested.Tuple) (any, error) {
	data, isTensor := args[0].(*tensor.Tensor)
	t, ok := typeOf(args[1])
	if !ok || !isTensor || (*array.Array)(data).Resolve().Steps() >= maxConversions {
		return nil, unpickle.ErrArguments
	}
	a, err := (*array.Array)(data).Resolve().Convert(t)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	return r.tensor(new(*a), args[3]), nil
}

// withOrigin returns a copy of a tensor with its origin edited. Anything else,
// such as the inert object of a subclass with no data of its own, stays as it is.
func (r reader) withOrigin(v any, edit func(*origin)) any {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		return v
	}
	a := *(*array.Array)(t).Resolve()
	orig := origin{checkpoint: r.Checkpoint}
	if earlier, ok := a.Origin().(*origin); ok {
		orig = *earlier
	}
	edit(&orig)
	a.SetOrigin(&orig)
	return (*tensor.Tensor)(&a)
}

// parameter takes (tensor, requires_grad, hooks[, state]).
func (r reader) parameter(args nested.Tuple) (any, error) {
	if !wrappable(args[0]) {
		return nil, unpickle.ErrArguments
	}
	return r.withOrigin(args[0], func(o *origin) {
		o.parameter = true
		o.requiresGrad = unpickle.Truth(args[1])
		if len(args) > 3 {
			o.attributes = nested.Tuple{args[3]}
			r.Hold(o.attributes)
		}
	}), nil
}

func wrappable(v any) bool {
	switch v.(type) {
	case *tensor.Tensor, *nested.Object, *nestedTensor:
		return true
	}
	return false
}

// subclass takes (function, class, args, state).
func (r reader) subclass(args nested.Tuple) (any, error) {
	inner, ok := args[2].(nested.Tuple)
	if !ok {
		return nil, unpickle.ErrArguments
	}
	v, err := r.Call(args[0], inner)
	if _, inert := v.(*nested.Object); inert {
		// Its data is among its attributes, so they become its children.
		return &nested.Object{Class: fromType, Args: nested.Tuple{args[0], args[1], inner}, State: args[3]}, nil
	}
	return r.withOrigin(v, func(o *origin) {
		o.subclass = nested.Tuple{args[1], args[3]}
		r.Hold(o.subclass)
	}), err
}

// oldTensor takes the state (storage, offset, size, stride).
func (r reader) oldTensor(o *nested.Object, state any) (any, error) {
	args, _ := state.(nested.Tuple)
	if len(args) != 4 {
		return nil, unpickle.ErrArguments
	}
	if args[0] == nil {
		return EmptyTensor(r.Loader, pickler.Name(o.Class.Module, o.Class.Name))
	}
	return r.tensorV1(args)
}

// EmptyTensor returns a tensor with no elements, of a class such as torch.FloatTensor.
func EmptyTensor(l *unpickle.Loader, class any) (any, error) {
	g, _ := unpickle.NameOf(class)
	t, ok := classType(g, "Tensor")
	if !ok {
		return nil, fault.Unsupported("the tensor class %.100s is not known", nested.Repr(class))
	}
	return reader{l}.empty(t)
}

// variable returns the class Variable or Parameter. A pickle either calls it with
// the data, or gives it the state (data, grad, hooks, requires_grad, volatile).
func (r reader) variable(parameter bool) *unpickle.Class {
	wrap := func(data, requiresGrad any) (any, error) {
		if _, ok := data.(*tensor.Tensor); !ok {
			return nil, unpickle.ErrInert
		}
		return r.withOrigin(data, func(o *origin) {
			o.variable = true
			o.parameter = parameter
			o.requiresGrad = unpickle.Truth(requiresGrad)
		}), nil
	}
	return &unpickle.Class{
		Call: func(args nested.Tuple) (any, error) {
			switch len(args) {
			case 0:
				return nil, unpickle.ErrInert
			case 1:
				return wrap(args[0], parameter)
			}
			return wrap(args[0], args[1])
		},
		Build: func(_ *nested.Object, state any) (any, error) {
			if parts, _ := state.(nested.Tuple); len(parts) == 5 {
				return wrap(parts[0], parts[3])
			}
			return nil, unpickle.ErrInert
		},
	}
}
