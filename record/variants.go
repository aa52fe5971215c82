package record

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Variants names, by a value of each, the types that a field of the interface
// type I may hold. The field gets a new value of the type whose keys are there,
// and that leaves none of them unused if one does. None, or more than one, is an error.
func Variants[I any](examples ...I) Option {
	t := reflect.TypeFor[I]()
	types := make([]reflect.Type, len(examples))
	for i, example := range examples {
		types[i] = reflect.TypeOf(example)
	}
	return func(s *settings) {
		if t.Kind() != reflect.Interface || len(types) == 0 || slices.Contains(types, nil) {
			s.fail(fault.Type("Variants[%v] takes an interface type, and a value of each type that it may hold", t))
		}
		put(&s.variants, t, slices.Concat(s.variants[t], types))
	}
}

// choice is remembered, or variants inside variants would take exponential time.
type choice struct {
	t   reflect.Type
	err error
}

func (p *planner) decodeVariant(n *node, s slot, types []reflect.Type) {
	at := visit{n, s.v.Type()}
	c, known := p.chosen[at]
	if !known {
		put(&p.chosen, at, choice{err: fault.Type("the type %v leads only to itself", at.t)})
		c = p.choose(n, s, types)
		p.chosen[at] = c
	}
	if c.err != nil {
		p.reject(n, s, c.err)
		return
	}
	v := reflect.New(c.t).Elem()
	if held := s.v.Elem(); held.IsValid() && held.Type() == c.t {
		v.Set(held)
	}
	p.decode(n, s.inside(v, true))
	p.setLater(s.v, v)
}

// misfit is how far a variant is from the keys, from the least.
type misfit int

const (
	perfect misfit = iota
	leavesValues
	wrongValues
	leavesTensors
	lacksKeys
)

func (p *planner) choose(n *node, s slot, types []reflect.Type) choice {
	var best []reflect.Type
	var reasons []string
	least := lacksKeys
	for _, t := range types {
		m, reason := p.try(n, s, t)
		if m < least {
			least, best = m, nil
		}
		if reasons = append(reasons, fmt.Sprintf("%v %s", t, reason)); m == least && !slices.Contains(best, t) {
			best = append(best, t)
		}
	}
	switch {
	case least == lacksKeys, least == leavesTensors && !p.allowUnused, least == wrongValues && len(best) > 1:
		return choice{err: fault.Type("no variant of %v fits: %s", s.v.Type(), strings.Join(reasons, "; "))}
	case len(best) > 1:
		return choice{err: fault.New(fault.ErrAmbiguous, "the variants %v of %v fit equally well", best, s.v.Type())}
	}
	return choice{t: best[0]}
}

// try plans a t, and takes the plan back.
func (p *planner) try(n *node, s slot, t reflect.Type) (m misfit, reason string) {
	before, allowMissing := p.plan, p.allowMissing
	defer func() { p.plan, p.allowMissing = before, allowMissing }()
	p.allowMissing = false
	p.decode(n, s.inside(reflect.New(t).Elem(), true))
	problems := p.problems[len(before.problems):]
	if i := slices.IndexFunc(problems, func(p problem) bool { return p.Kind == Missing }); i >= 0 {
		return lacksKeys, "lacks the key " + fault.Quote(problems[i].Key)
	}
	taken := map[int]bool{}
	for _, taking := range p.taken[len(before.taken):] {
		taken[taking.leaf.Index] = true
	}
	for leaf := range n.All() {
		if leaf.Index < 0 {
			continue
		} else if !taken[leaf.Index] && mustBeUsed(leaf) {
			return leavesTensors, "has no field for " + fault.Quote(leaf.Node.Key())
		} else if !taken[leaf.Index] {
			m = leavesValues
		}
	}
	if len(problems) > 0 {
		// Cut, or the reasons of nested variants would double at each level.
		return wrongValues, fmt.Sprintf("fails at %s: %.200s", fault.Quote(problems[0].Key), problems[0].Err)
	}
	return m, "fits"
}
