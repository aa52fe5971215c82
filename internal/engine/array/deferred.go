package array

import (
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// Deferred returns a placeholder that calls open when it is first used. open gets
// the scope of the call that uses it, or nil. An error is not kept: the next use tries again.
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

// Resolve opens a if it is Deferred, and returns the real array. Call it before any other method.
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

// Under returns a copy of a whose reads use call's context instead of the one
// that its file was opened with. If call has no context, it returns a.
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
