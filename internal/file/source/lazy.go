package source

import (
	"sync/atomic"

	"github.com/tensorio/tensorio/internal/core/scope"
)

// Lazy returns a function that calls open at its first use, and keeps the result. That use may
// be a later call, whose context then applies in place of that of base. The call may be nil.
// Any error is kept but that of a context, since the next call may have another.
func Lazy[T any](base *scope.Scope, open func(*scope.Scope) (T, error)) func(call *scope.Scope) (T, error) {
	l := &lazy[T]{base: base, open: open, turn: make(chan struct{}, 1)}
	return l.get
}

type lazy[T any] struct {
	base *scope.Scope
	open func(*scope.Scope) (T, error)
	turn chan struct{} // a mutex whose wait a context can end

	done  atomic.Bool
	value T
	err   error
}

func (l *lazy[T]) get(call *scope.Scope) (value T, err error) {
	if l.done.Load() {
		return l.value, l.err
	}
	if call == l.base {
		call = nil
	}
	sc, end := l.base.Borrow(call)
	select {
	case l.turn <- struct{}{}:
	case <-sc.Context.Done():
		return value, sc.Canceled()
	}
	defer func() { <-l.turn }()
	if l.done.Load() {
		return l.value, l.err
	}
	if err := sc.Canceled(); err != nil {
		return value, err
	}
	l.value, l.err = l.open(sc)
	keep := l.err == nil || sc.Canceled() == nil
	end() // before other goroutines can see the value
	l.done.Store(keep)
	return l.value, l.err
}
