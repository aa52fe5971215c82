// Package scope pairs the options of one load or save with the budget that it
// has used. All code that works for that call is handed its scope.
package scope

import (
	"sync"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/options"
)

// Scope is what one call works under.
type Scope struct {
	options.Options
	budget.Budget

	// Unverified collects the members that reads took values from without verifying
	// their checksums. It may be nil. See storage.VerifyRead.
	Unverified *sync.Map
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
func (sc *Scope) Fresh() *Scope {
	fresh := withOptions(sc.Options)
	fresh.Unverified = sc.Unverified
	return fresh
}

// During returns sc as it applies during a later call on its file, whose context
// takes the place of sc's. The two share a budget. The call may be nil.
func (sc *Scope) During(call *Scope) *Scope {
	if call == nil || !call.HasContext {
		return sc
	}
	during := sc.Fresh()
	during.SetContext(call.Context)
	during.CountIn(&sc.Budget)
	return during
}

// Poll is Canceled for step i of a loop whose steps are short. It looks only now and then.
func (sc *Scope) Poll(i int64) error {
	const every = 1024
	if i%every != every-1 {
		return nil
	}
	return sc.Canceled()
}

// Detach leaves only what still applies to tensors once their load has
// returned: the limits and the workers. Nothing else may be using sc.
func (sc *Scope) Detach() {
	kept := Default.Options
	kept.Limits = sc.Limits
	kept.Workers = sc.Workers
	kept.Origin = sc.Origin
	sc.Options = kept
	sc.Unverified = nil
	sc.Budget = budget.New(&sc.Limits)
}

// Detached returns a detached copy of sc.
func (sc *Scope) Detached() *Scope {
	detached := sc.Fresh()
	detached.Detach()
	return detached
}
