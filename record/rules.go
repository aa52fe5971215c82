package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// Concat replaces the tensors from with one, to, that joins them along an axis:
//
//	record.Concat("qkv", 0, "q_proj.weight", "k_proj.weight", "v_proj.weight")
//
// The names in this and the other rules on tensors are endings of keys, in whole
// segments. A rule applies under every prefix that has them, and a prefix with
// only some of them is an error. A rule that matches no key is an error too, unless
// another rule that makes the same names matches. Rules run with [Remap], in the order
// given; a save does not reverse them. The pieces are read straight into the field.
func Concat(to string, axis int, from ...string) Option {
	return tensorRule(keyspace.Rule{
		Call: fmt.Sprintf("Concat(%q, %d, %s)", to, axis, quoteAll(from)),
		From: from,
		To:   []string{to},
		Make: func(pieces []*tensor.Tensor, _ int) (*tensor.Tensor, error) {
			return tensor.Concat(axis, widened(pieces)...)
		},
	}, checkAxis(axis), checkNames(from...), checkNames(to))
}

// widened converts halves to float32 if another piece has that dtype, as when a model has only some of its layers quantized.
func widened(pieces []*tensor.Tensor) []*tensor.Tensor {
	if !slices.ContainsFunc(pieces, func(t *tensor.Tensor) bool { return t.DType() == tensor.Float32 }) {
		return pieces
	}
	for i, t := range pieces {
		if t.DType() != tensor.Float16 && t.DType() != tensor.BF16 {
			continue
		}
		if wide, err := t.Convert(tensor.Float32); err == nil { // or else the join fails
			pieces[i] = wide
		}
	}
	return pieces
}

// Split cuts a tensor along an axis into equal parts. It is the opposite of [Concat].
func Split(from string, axis int, to ...string) Option {
	count := len(to)
	return split(fmt.Sprintf("Split(%q, %d, %s)", from, axis, quoteAll(to)), from, axis, to, nil, func(total int) ([]int, error) {
		if total%count != 0 {
			return nil, fault.Shape("axis %d has the length %d, which does not divide into %d equal parts", axis, total, count)
		}
		return slices.Repeat([]int{total / count}, count), nil
	})
}

// SplitAt is [Split] into parts of the given lengths, which must add up to the axis.
func SplitAt(from string, axis int, lengths []int, to ...string) Option {
	lengths = slices.Clone(lengths)
	var invalid error
	if len(lengths) != len(to) || slices.ContainsFunc(lengths, func(n int) bool { return n < 0 }) {
		invalid = errors.New("each name needs one length, which is not negative")
	}
	return split(fmt.Sprintf("SplitAt(%q, %d, %v, %s)", from, axis, lengths, quoteAll(to)), from, axis, to, invalid, func(total int) ([]int, error) {
		if sum(lengths) != int64(total) {
			return nil, fault.Shape("axis %d has the length %d, which is not the sum of %v", axis, total, lengths)
		}
		return lengths, nil
	})
}

func split(call, from string, axis int, to []string, invalid error, lengthsFor func(total int) ([]int, error)) Option {
	if len(slices.Compact(slices.Sorted(slices.Values(to)))) < len(to) {
		invalid = errors.New("two parts have the same name")
	}
	cut := func(pieces []*tensor.Tensor, i int) (*tensor.Tensor, error) {
		shape := pieces[0].Shape()
		if axis >= len(shape) {
			return nil, fault.Shape("the shape %v has no axis %d", shape, axis)
		}
		lengths, err := lengthsFor(shape[axis])
		if err != nil {
			return nil, err
		}
		start := int(sum(lengths[:i]))
		return pieces[0].Slice(axis, start, start+lengths[i])
	}
	return tensorRule(keyspace.Rule{Call: call, From: []string{from}, To: to, Make: cut}, invalid, checkAxis(axis), checkNames(from), checkNames(to...))
}

func sum(lengths []int) (total int64) {
	for _, n := range lengths {
		total = saturate.Add(total, int64(n))
	}
	return total
}

// Stack joins numbered tensors along a new first axis; see [Concat]. The * in
// from, as in "experts.*.w1.weight", is the index, which runs from 0 with no gap.
func Stack(to, from string) Option {
	return tensorRule(keyspace.Rule{
		Call: fmt.Sprintf("Stack(%q, %q)", to, from),
		From: []string{from},
		To:   []string{to},
		Make: func(pieces []*tensor.Tensor, _ int) (*tensor.Tensor, error) {
			return tensor.Stack(0, widened(pieces)...)
		},
	}, checkIndexedName(from), checkNames(to))
}

// Unstack is the opposite of [Stack]. The * is in to.
func Unstack(from, to string) Option {
	layer := func(pieces []*tensor.Tensor, i int) (*tensor.Tensor, error) {
		if len(pieces[0].Shape()) == 0 {
			return nil, fault.Shape("the shape [] has no axis 0")
		}
		one, err := pieces[0].Slice(0, i, i+1)
		if err != nil {
			return nil, err
		}
		return one.Reshape(one.Shape()[1:]...)
	}
	call := fmt.Sprintf("Unstack(%q, %q)", from, to)
	return tensorRule(keyspace.Rule{Call: call, From: []string{from}, To: []string{to}, Make: layer}, checkNames(from), checkIndexedName(to))
}

// Derive replaces the tensors from with what f makes of them; see [Concat]. It
// calls f once for each prefix, before the fields are matched, unless a filter
// drops the result. The tensors are still lazy: f may read them or return a view,
// but must not keep them, since [Load] closes their file.
//
// A result of [tensor.Compute] is made tile by tile when it is read. In [Save], [Encode]
// and [Select], results in memory beyond the first 16 MiB wait in a temporary file in
// os.TempDir, so that they are not all held at once.
func Derive(to string, f func(from ...*tensor.Tensor) (*tensor.Tensor, error), from ...string) Option {
	var invalid error
	if f == nil {
		invalid = errors.New("the function is nil")
	}
	return tensorRule(keyspace.Rule{
		Call:    fmt.Sprintf("Derive(%q, f, %s)", to, quoteAll(from)),
		From:    from,
		To:      []string{to},
		Make:    func(pieces []*tensor.Tensor, _ int) (*tensor.Tensor, error) { return f(pieces...) },
		Derives: true,
	}, invalid, checkNames(from...), checkNames(to))
}

// tensorRule returns the option for a rule, which fails the call if one of the checks of its arguments did.
func tensorRule(rule keyspace.Rule, checks ...error) Option {
	rule.From, rule.To = slices.Clone(rule.From), slices.Clone(rule.To)
	return func(s *settings) { s.addRule(&s.rules.Remaps, rule, cmp.Or(checks...)) }
}

func checkAxis(axis int) error {
	if axis < 0 {
		return errors.New("the axis is negative")
	}
	return nil
}

func checkNames(names ...string) error {
	if len(names) == 0 {
		return errors.New("the rule needs at least one name")
	}
	for _, name := range names {
		if slices.Contains(strings.Split(name, "."), "") {
			return fmt.Errorf("the name %q has an empty segment", name)
		}
		if strings.Contains(name, keyspace.AnyIndex) {
			return fmt.Errorf("the name %q is the end of a key, not a pattern, so it takes no *", name)
		}
	}
	return nil
}

func checkIndexedName(name string) error {
	segments := strings.Split(name, ".")
	if slices.Contains(segments, "") {
		return checkNames(name)
	}
	if strings.Count(name, keyspace.AnyIndex) != 1 || !slices.Contains(segments, keyspace.AnyIndex) {
		return fmt.Errorf("the name %q needs one * as a segment, where the index is", name)
	}
	return nil
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
