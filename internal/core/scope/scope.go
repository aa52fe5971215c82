// Package scope pairs the options of one load or save with the budget that it
// has used. All code that works for that call is handed its scope.
package scope

import (
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Scope is what one call works under.
type Scope struct {
	options.Options
	budget.Budget
}

// Default governs tensors that came from no file.
var Default = withOptions(options.Default())

// New applies a call's options to the defaults.
func New[Option ~func(*options.Options)](opts []Option) *Scope {
	sc := withOptions(options.Default())
	for _, apply := range opts {
		if apply != nil {
			apply(&sc.Options)
		}
	}
	return sc
}

func withOptions(o options.Options) *Scope {
	sc := &Scope{Options: o}
	sc.Budget = budget.New(&sc.Limits)
	return sc
}

// Fresh returns a scope with the same options and an unused budget.
func (sc *Scope) Fresh() *Scope { return withOptions(sc.Options) }

// Detach leaves only what still applies to tensors once their load has
// returned: the limits and the workers. Nothing else may be using sc.
func (sc *Scope) Detach() {
	kept := options.Default()
	kept.Limits = sc.Limits
	kept.Workers = sc.Workers
	sc.Options = kept
	sc.Budget = budget.New(&sc.Limits)
}

// Detached returns a detached copy of sc.
func (sc *Scope) Detached() *Scope {
	detached := sc.Fresh()
	detached.Detach()
	return detached
}
