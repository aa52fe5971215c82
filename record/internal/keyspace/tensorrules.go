package keyspace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/tensor"
)

// anyIndex is the segment that stands for an index in the names of Stack and Unstack.
const anyIndex = "*"

// Combine makes one tensor of several.
type Combine func(from ...*tensor.Tensor) (*tensor.Tensor, error)

// tensorRule replaces the tensors whose keys end in from, under each prefix.
type tensorRule struct {
	from, to []string
	// replace returns what takes the place of one prefix's tensors.
	replace func(*group) ([]item, error)
	// derives is set if the rule runs the user's own code.
	derives bool
}

// Concat returns the rule that joins tensors along an axis.
func Concat(to string, axis int, from []string) (Rule, error) {
	concat := func(ts ...*tensor.Tensor) (*tensor.Tensor, error) { return tensor.Concat(axis, ts...) }
	call := fmt.Sprintf("Concat(%q, %d, %s)", to, axis, quoteAll(from))
	return joinRule(call, to, from, concat, cmp.Or(checkAxis(axis), checkNames(0, from...)), false)
}

// Stack returns the rule that joins numbered tensors along a new first axis.
func Stack(to, from string) (Rule, error) {
	stack := func(ts ...*tensor.Tensor) (*tensor.Tensor, error) { return tensor.Stack(0, ts...) }
	return joinRule(fmt.Sprintf("Stack(%q, %q)", to, from), to, []string{from}, stack, checkNames(1, from), false)
}

// Derive returns the rule that has f make a tensor of others.
func Derive(to string, f Combine, from []string) (Rule, error) {
	err := checkNames(0, from...)
	if f == nil {
		err = errors.New("the function is nil")
	}
	return joinRule(fmt.Sprintf("Derive(%q, f, %s)", to, quoteAll(from)), to, from, f, err, true)
}

func joinRule(call, to string, from []string, f Combine, err error, derives bool) (Rule, error) {
	replace := func(g *group) ([]item, error) {
		return []item{g.item(to, func() (*tensor.Tensor, error) { return g.combine(f) })}, nil
	}
	return newTensorRule(call, tensorRule{slices.Clone(from), []string{to}, replace, derives}, cmp.Or(err, checkNames(0, to)))
}

// Split returns the rule that cuts a tensor into equal parts.
func Split(from string, axis int, to []string) (Rule, error) {
	count := len(to)
	lengths := func(total int) ([]int, error) {
		if total%count != 0 {
			return nil, fault.Shape("axis %d has the length %d, which does not divide into %d equal parts", axis, total, count)
		}
		return slices.Repeat([]int{total / count}, count), nil
	}
	return splitRule(fmt.Sprintf("Split(%q, %d, %s)", from, axis, quoteAll(to)), from, axis, to, lengths, nil)
}

// SplitAt returns the rule that cuts a tensor into parts of the given lengths.
func SplitAt(from string, axis int, lengths []int, to []string) (Rule, error) {
	lengths = slices.Clone(lengths)
	var err error
	if len(lengths) != len(to) || slices.ContainsFunc(lengths, func(n int) bool { return n < 0 }) {
		err = errors.New("each name needs one length, which is not negative")
	}
	fitted := func(total int) ([]int, error) {
		left := total
		for _, n := range lengths {
			left = max(left-n, -1)
		}
		if left != 0 {
			return nil, fault.Shape("axis %d has the length %d, which is not the sum of %v", axis, total, lengths)
		}
		return lengths, nil
	}
	return splitRule(fmt.Sprintf("SplitAt(%q, %d, %v, %s)", from, axis, lengths, quoteAll(to)), from, axis, to, fitted, err)
}

func splitRule(call, from string, axis int, to []string, lengthsFor func(total int) ([]int, error), err error) (Rule, error) {
	to = slices.Clone(to)
	cut := func(t *tensor.Tensor, part int) (*tensor.Tensor, error) {
		total, err := axisLength(t, axis)
		if err != nil {
			return nil, err
		}
		lengths, err := lengthsFor(total)
		if err != nil {
			return nil, err
		}
		start := 0
		for _, n := range lengths[:part] {
			start += n
		}
		return t.Slice(axis, start, start+lengths[part])
	}
	replace := func(g *group) (parts []item, _ error) {
		for i, name := range to {
			parts = append(parts, g.part(name, i, cut))
		}
		return parts, nil
	}
	if len(slices.Compact(slices.Sorted(slices.Values(to)))) < len(to) {
		err = errors.New("two parts have one name")
	}
	err = cmp.Or(err, checkAxis(axis), checkNames(0, from), checkNames(0, to...))
	return newTensorRule(call, tensorRule{from: []string{from}, to: to, replace: replace}, err)
}

// Unstack returns the rule that makes a numbered tensor of each index of the first axis.
func Unstack(from, to string) (Rule, error) {
	layer := func(t *tensor.Tensor, i int) (*tensor.Tensor, error) {
		one, err := t.Slice(0, i, i+1)
		if err != nil {
			return nil, err
		}
		return one.Reshape(t.Shape()[1:]...)
	}
	replace := func(g *group) (layers []item, _ error) {
		count := 0
		_, err := g.combine(func(ts ...*tensor.Tensor) (_ *tensor.Tensor, err error) {
			count, err = axisLength(ts[0], 0)
			return ts[0], err
		})
		if err != nil {
			return []item{g.item(withIndex(to, 0), func() (*tensor.Tensor, error) { return nil, err })}, nil //nolint:nilerr // the item has it
		}
		if err := g.old.countWork(count); err != nil { // the length is only the file's claim
			return nil, fault.AtKey(err, g.pieces[0].fileKeys())
		}
		for i := range count {
			layers = append(layers, g.part(withIndex(to, i), i, layer))
		}
		return layers, nil
	}
	rule := tensorRule{from: []string{from}, to: []string{to}, replace: replace}
	return newTensorRule(fmt.Sprintf("Unstack(%q, %q)", from, to), rule, cmp.Or(checkNames(0, from), checkNames(1, to)))
}

func newTensorRule(call string, rule tensorRule, err error) (Rule, error) {
	if err != nil {
		err = fmt.Errorf("%s: %w", call, err)
	}
	return Rule{call: call, tensors: &rule}, err
}

func axisLength(t *tensor.Tensor, axis int) (int, error) {
	shape := t.Shape()
	if axis >= len(shape) {
		return 0, fault.Shape("the shape %v has no axis %d", shape, axis)
	}
	return shape[axis], nil
}

func checkAxis(axis int) error {
	if axis < 0 {
		return errors.New("the axis is negative")
	}
	return nil
}

// checkNames checks that there are names, each with so many segments that stand for an index.
func checkNames(indexes int, names ...string) error {
	if len(names) == 0 {
		return errors.New("it needs at least one name")
	}
	for _, name := range names {
		segments := strings.Split(name, ".")
		switch stars := strings.Count(name, anyIndex); {
		case slices.Contains(segments, ""):
			return fmt.Errorf("the name %q has an empty segment", name)
		case indexes == 0 && stars > 0:
			return fmt.Errorf("the name %q is the end of a key, and takes no *", name)
		case indexes > 0 && (stars != 1 || !slices.Contains(segments, anyIndex)):
			return fmt.Errorf("the name %q needs one * as a segment, where the index is", name)
		}
	}
	return nil
}

func withIndex(name string, i int) string { return strings.Replace(name, anyIndex, strconv.Itoa(i), 1) }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
