package array

import (
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// This file is for the calls that use a file's arrays after its open has returned.

// Deferred stands for the array that open returns when it is first used, perhaps
// by a call with a context of its own. After an error, the next use asks again.
func Deferred(open func(call *scope.Scope) (*Array, error)) *Array {
	var opened atomic.Pointer[Array]
	return &Array{resolve: func(call *scope.Scope) *Array {
		if a := opened.Load(); a != nil {
			return a
		}
		a, err := open(call)
		if err != nil {
			return &Array{err: err}
		}
		opened.CompareAndSwap(nil, a)
		return opened.Load()
	}}
}

// Resolve returns the array that a stands for. Every other method needs that one.
func (a *Array) Resolve() *Array { return a.ResolveDuring(nil) }

// ResolveDuring is Resolve under the context of a later call.
func (a *Array) ResolveDuring(call *scope.Scope) *Array {
	switch {
	case a == nil:
		return &Array{}
	case a.resolve != nil:
		return a.resolve(call)
	}
	return a
}

// Under returns a copy of a whose reads heed the context of a later call, and not
// that of the open. If the call was given none, it returns a.
func (a *Array) Under(call *scope.Scope) *Array {
	if a == nil || !call.HasContext {
		return a
	}
	v := *a
	v.tracker = nil
	v.call = call
	if a.sparse != nil {
		v.sparse = a.sparse.under(call)
	}
	if a.quant != nil {
		v.quant = a.quant.under(call)
	}
	return &v
}

func (s *Sparse) under(call *scope.Scope) *Sparse {
	return &Sparse{s.Layout, s.Pointers.Under(call), s.Indices.Under(call), s.Values.Under(call)}
}

func (q *Quantization) under(call *scope.Scope) *Quantization {
	return &Quantization{q.Scales.Under(call), q.ZeroPoints.Under(call), q.Axis}
}
