package record

import (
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
//
// A result of [tensor.Compute] is made tile by tile when it is read. In [Save], [Encode]
// and [Select], results in memory beyond the first 16 MiB wait in a temporary file in
// os.TempDir, so that they are not all held at once.
func Derive(to string, f func(from ...*tensor.Tensor) (*tensor.Tensor, error), from ...string) Option {
	return withRule(keyspace.Derive(to, f, from))
}

func withRule(rule keyspace.Rule, err error) Option {
	return func(s *settings) {
		s.rules.Remaps = append(s.rules.Remaps, rule)
		s.fail(err)
	}
}
