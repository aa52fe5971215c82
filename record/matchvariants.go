package record

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// variantMatcher chooses the type that an interface field gets; see [Variants].
type variantMatcher struct {
	*matcher
	chosen map[visit]choice // without this cache, nested variants take exponential time
}

// choice is the variant that fits a key, or why there is none.
type choice struct {
	t   reflect.Type
	err error
}

func (m *variantMatcher) matchVariant(n *node, s slot) error {
	at := visit{n, s.v.Type()}
	if _, known := m.chosen[at]; !known {
		put(&m.chosen, at, choice{err: errEndlessType(at.t)}) // for a variant that leads back here
		m.chosen[at] = m.chooseVariant(n, s)
	}
	c := m.chosen[at]
	if c.err != nil {
		return c.err
	}
	v := newValue(c.t)
	if held := s.v.Elem(); held.IsValid() && held.Type() == c.t {
		v.Set(held)
	}
	m.match(n, s.inside(v, true))
	m.place.setLater(s.v, v)
	return nil
}

// chooseVariant tries each variant of s, with every field required, and returns the one that fits best.
func (m *variantMatcher) chooseVariant(n *node, s slot) choice {
	defer func(allowed bool) { m.allowMissing = allowed }(m.allowMissing)
	m.allowMissing = false
	var best []reflect.Type
	var reasons []string
	least := lacksKeys
	for _, t := range m.custom.variants[s.v.Type()] {
		problems, uses, undo := m.trial(func() { m.match(n, s.inside(newValue(t), true)) })
		rank, reason := rateVariant(n, problems, uses)
		undo()
		if rank < least {
			least = rank
			best = nil
		}
		reasons = append(reasons, fmt.Sprintf("%v %s", t, reason))
		if rank == least && !slices.Contains(best, t) {
			best = append(best, t)
		}
	}
	switch {
	case least == lacksKeys, least == leavesTensors && !m.allowUnused, least == wrongValues && len(best) > 1:
		return choice{err: fault.Type("no variant of %v fits: %s", s.v.Type(), strings.Join(reasons, "; "))}
	case len(best) > 1:
		return choice{err: fault.New(fault.ErrAmbiguous, "the variants %v of %v fit equally well", best, s.v.Type())}
	}
	return choice{t: best[0]}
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

// rateVariant ranks a variant by the problems and the uses of its trial at n.
func rateVariant(n *node, problems []problem, uses []use) (rank misfit, reason string) {
	if i := slices.IndexFunc(problems, func(p problem) bool { return p.Kind == Missing }); i >= 0 {
		return lacksKeys, "lacks the key " + fault.Quote(problems[i].Key)
	}
	used := map[int]bool{}
	for _, u := range uses {
		used[u.leaf.Index] = true
	}
	for leaf := range n.All() {
		if leaf.Index < 0 || used[leaf.Index] {
			continue
		}
		if mustBeUsed(leaf) {
			return leavesTensors, "has no field for " + fault.Quote(leaf.Node.Key())
		}
		rank = leavesValues
	}
	if len(problems) > 0 {
		// Truncated, or the reasons of nested variants would double at each level.
		return wrongValues, fmt.Sprintf("fails at %s: %.200s", fault.Quote(problems[0].Key), problems[0].Err)
	}
	return rank, "fits"
}
