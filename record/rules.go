package record

import (
	"errors"
	"slices"

	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// Concat replaces the tensors from with one, to, that joins them along an axis:
//
//	record.Concat("qkv", 0, "q_proj.weight", "k_proj.weight", "v_proj.weight")
//
// The names in this and the other rules on tensors are endings of keys, in whole
// segments. A rule applies under every prefix that has them, and a prefix with
// only some of them is an error. So is a rule that matches no key, unless another
// that makes the same names does. Rules run with [Remap], in the order given, and
// forwards in a save too. They read nothing: the pieces land straight in the field.
func Concat(to string, axis int, from ...string) Option {
	return withRule(keyspace.Concat(to, axis, from))
}

// Split cuts a tensor along an axis into equal parts. It is the opposite of [Concat].
func Split(from string, axis int, to ...string) Option {
	return withRule(keyspace.Split(from, axis, to))
}

// SplitAt is [Split] into parts of the given lengths, which must add up to the axis.
func SplitAt(from string, axis int, lengths []int, to ...string) Option {
	return withRule(keyspace.SplitAt(from, axis, lengths, to))
}

// Stack joins numbered tensors along a new first axis; see [Concat]. The * in
// from, as in "experts.*.w1.weight", is the index, which runs from 0 with no gap.
func Stack(to, from string) Option { return withRule(keyspace.Stack(to, from)) }

// Unstack is the opposite of [Stack]. The * is in to.
func Unstack(from, to string) Option { return withRule(keyspace.Unstack(from, to)) }

// Derive replaces the tensors from with what f makes of them; see [Concat]. It
// calls f once for each prefix, before the fields are matched, unless a filter
// drops the result. The tensors are still lazy: f may read them or return a view,
// but must not keep them, since [Load] closes their file.
func Derive(to string, f func(from ...*tensor.Tensor) (*tensor.Tensor, error), from ...string) Option {
	return withRule(keyspace.Derive(to, f, from))
}

func withRule(rule keyspace.Rule, err error) Option {
	return func(s *settings) {
		s.rules.Remaps = append(s.rules.Remaps, rule)
		s.fail(err)
	}
}

// failedRules returns a problem for each tensor that a rule could not make,
// and for each rule that had to match a key and did not. Uses may be nil.
func failedRules(space *keyspace.Space, uses []use) (problems []problem) {
	for _, rule := range space.Idle {
		if rule.Required {
			problems = append(problems, problem{Problem: idle(rule)})
		}
	}
	reported := map[string]bool{} // the parts of a split all fail alike
	for _, f := range space.Failures {
		if reported[f.Err.Error()] {
			continue
		}
		reported[f.Err.Error()] = true
		found := Problem{Kind: kindOf(f.Err), FileKey: f.Leaf.FileKeys(), Key: f.Key, Err: f.Err}
		if missing, ok := errors.AsType[*keyspace.MissingPiece](f.Err); ok {
			found = Problem{Kind: Missing, Key: missing.Key, Err: missing.Err}
		}
		if uses != nil && f.Leaf.Node != nil {
			found.Field = uses[f.Leaf.Index].at.String()
		}
		problems = append(problems, problem{Problem: found})
	}
	return problems
}

// checkRules reports the rules that failed, in place of what followed from that for their keys.
func (p *planner) checkRules(uses []use) {
	failed := map[string]bool{}
	for _, f := range p.space.Failures {
		failed[f.Key] = true
	}
	p.problems = slices.DeleteFunc(p.problems, func(found problem) bool { return failed[found.Key] })
	p.problems = append(p.problems, failedRules(p.space, uses)...)
}
