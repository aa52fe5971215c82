package source

import (
	"context"
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// Lazy returns a value that is made at its first use. If that use is by a later
// call on an open file, that call's context applies. The call may be nil.
type Lazy[T any] func(call *scope.Scope) (T, error)

// NewLazy keeps the result of open. It keeps an error too, except that of a context, since the next call may have another.
func NewLazy[T any](base *scope.Scope, open func(*scope.Scope) (T, error)) Lazy[T] {
	var (
		turn  = make(chan struct{}, 1) // a mutex whose wait a context can end
		done  atomic.Bool
		value T
		err   error
	)
	return func(call *scope.Scope) (none T, _ error) {
		if done.Load() {
			return value, err
		}
		// The value keeps its scope, so it borrows the call's context only while it is being made.
		sc, borrowed := base, new(struct{ context.Context })
		if call != nil && call != base && call.HasContext {
			sc = base.During(call)
			borrowed.Context = call.Context
			sc.Context = borrowed
		}
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-sc.Context.Done():
			return none, sc.Canceled()
		}
		if done.Load() {
			return value, err
		}
		if err := sc.Canceled(); err != nil {
			return none, err
		}
		value, err = open(sc)
		keep := err == nil || sc.Canceled() == nil
		borrowed.Context = base.Context // before other goroutines can see the value
		done.Store(keep)
		return value, err
	}
}
