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
		put(&p.chosen, at, choice{err: fault.Type("the type %v refers only to itself, so it can hold no value", at.t)})
		c = p.chooseVariant(n, s, types)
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

// misfit ranks how badly a variant fits the keys, best first.
type misfit int

const (
	perfect misfit = iota
	leavesValues
	wrongValues
	leavesTensors
	lacksKeys
)

func (p *planner) chooseVariant(n *node, s slot, types []reflect.Type) choice {
	var best []reflect.Type
	var reasons []string
	least := lacksKeys
	for _, t := range types {
		m, reason := p.tryVariant(n, s, t)
		if m < least {
			least = m
			best = nil
		}
		reasons = append(reasons, fmt.Sprintf("%v %s", t, reason))
		if m == least && !slices.Contains(best, t) {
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

// tryVariant plans a value of type t to see how well it fits, and then undoes that.
func (p *planner) tryVariant(n *node, s slot, t reflect.Type) (m misfit, reason string) {
	before := p.plan
	allowMissing := p.allowMissing
	defer func() {
		p.plan = before
		p.allowMissing = allowMissing
	}()
	p.allowMissing = false
	p.decode(n, s.inside(reflect.New(t).Elem(), true))
	problems := p.problems[len(before.problems):]
	if i := slices.IndexFunc(problems, func(p problem) bool { return p.Kind == Missing }); i >= 0 {
		return lacksKeys, "lacks the key " + fault.Quote(problems[i].Key)
	}
	taken := map[int]bool{}
	for _, use := range p.taken[len(before.taken):] {
		taken[use.leaf.Index] = true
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
		// Truncated, or the reasons of nested variants would double at each level.
		return wrongValues, fmt.Sprintf("fails at %s: %.200s", fault.Quote(problems[0].Key), problems[0].Err)
	}
	return m, "fits"
}
