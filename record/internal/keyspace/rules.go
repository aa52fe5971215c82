package keyspace

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Rules select and rename the keys of a tree. They apply in
// the order of the fields.
type Rules struct {
	TopLevelKey string
	Remaps      []Rule // includes the rules on tensors, in the order given
	Keeps       []Rule
	Drops       []Rule
	Compact     bool
	// LeaveUnread makes a leaf of each value that is still in its file, unless a rule needs its keys; see [Node.ReadAll].
	LeaveUnread bool
	// Spiller, if set, moves large results of Derive out of memory.
	Spiller *array.Spiller
}

// Rule is a filter, a remap or a rule on tensors.
type Rule struct {
	Call        string // as the user wrote it
	pattern     *regexp.Regexp
	replacement string

	// A rule on tensors replaces the keys that end in From with keys that end in To, under each prefix.
	// A single name in either may have AnyIndex as a segment.
	From, To []string
	// Make returns result i of one prefix's pieces, which are in the order of From.
	Make func(pieces []*tensor.Tensor, i int) (*tensor.Tensor, error)
	// Derives says that Make runs the user's own code.
	Derives bool
}

// Drop is a leaf that a filter left out, and the key that it would have had.
type Drop struct {
	Leaf *Leaf
	Key  string
}

// NewRule compiles the arguments of the named option.
func NewRule(option, pattern string, replacement ...string) (r Rule, err error) {
	r.Call = fmt.Sprintf("%s(%#q)", option, pattern)
	if len(replacement) > 0 {
		r.Call = fmt.Sprintf("%s(%#q, %q)", option, pattern, replacement[0])
		r.replacement = replacement[0]
	}
	r.pattern, err = regexp.Compile(pattern)
	if err != nil {
		return r, err
	}
	return r, r.checkGroups()
}

// checkGroups refuses a reference to a group that the pattern lacks. Package regexp would replace it with nothing.
func (r *Rule) checkGroups() error {
	for rest := r.replacement; ; {
		var found bool
		_, rest, found = strings.Cut(rest, "$")
		if !found {
			return nil
		}
		rest, found = strings.CutPrefix(rest, "$")
		if found {
			continue
		}
		after, braced := strings.CutPrefix(rest, "{")
		rest = strings.TrimLeftFunc(after, func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) })
		name := after[:len(after)-len(rest)]
		if name == "" || braced && !strings.HasPrefix(rest, "}") {
			return errors.New("a $ must start $1 or ${name}; write $$ for a dollar sign")
		}
		if i, ok := Number(name); ok && i <= r.pattern.NumSubexp() || !ok && r.pattern.SubexpIndex(name) >= 0 {
			continue
		}
		if tail := strings.TrimLeft(name, "0123456789"); tail != name && tail != "" {
			return fmt.Errorf("the pattern has no group $%s; write ${%s}%s", name, strings.TrimSuffix(name, tail), tail)
		}
		return fmt.Errorf("the pattern has no group $%s", name)
	}
}

func (r *Rules) rewrites() bool { return len(r.Remaps)+len(r.Keeps)+len(r.Drops) > 0 }

// IdleRule is a rule that matched no key.
type IdleRule struct {
	Call     string // as the user wrote it
	Required bool   // matching nothing is an error, and not only a note
}

// idle lists the rules that matched no key. A Keep must match. So must a rule on tensors, unless
// another rule with the same results matched: a caller may give one rule for each layout of a model.
func (r *Rules) idle(matched map[string]bool) (idle []IdleRule) {
	add := func(rule Rule, required bool) {
		if !matched[rule.Call] {
			idle = append(idle, IdleRule{rule.Call, required})
		}
	}
	made := map[string]bool{}
	for _, rule := range r.Remaps {
		if rule.Make != nil && matched[rule.Call] {
			made[fmt.Sprintf("%q", rule.To)] = true
		}
	}
	for _, rule := range r.Remaps {
		add(rule, rule.Make != nil && !made[fmt.Sprintf("%q", rule.To)])
	}
	for _, rule := range r.Keeps {
		add(rule, true)
	}
	for _, rule := range r.Drops {
		add(rule, false)
	}
	return idle
}

// Derives reports whether a rule runs the user's own code.
func (r *Rules) Derives() bool {
	return slices.ContainsFunc(r.Remaps, func(rule Rule) bool { return rule.Derives })
}

// remap applies the remaps and the rules on tensors to the leaves, and notes the rules that match.
func (r *Rules) remap(old *builder, matched map[string]bool) ([]item, error) {
	items := make([]item, 0, len(old.Leaves))
	for _, l := range old.Leaves {
		if err := old.scope.Poll(int64(l.Index)); err != nil {
			return nil, err
		}
		if l.Node != old.Root || l.Node.Container == nil { // an empty root has no key to rename
			items = append(items, item{key: l.Node.Key(), leaf: l})
		}
	}
	for _, rule := range r.Remaps {
		if err := old.scope.Canceled(); err != nil {
			return nil, err
		}
		var found bool
		var err error
		if rule.Make != nil {
			items, found, err = rule.apply(items, old, r.Spiller)
		} else {
			found, err = rule.rename(items, old.scope)
		}
		if err != nil {
			return nil, err
		}
		matched[rule.Call] = matched[rule.Call] || found
	}
	return items, nil
}

// rename applies a remap to the items' keys, and reports whether it matched any.
func (r *Rule) rename(items []item, sc *scope.Scope) (found bool, err error) {
	for i := 0; i < len(items) && err == nil; i++ {
		key := items[i].key
		items[i].key = r.pattern.ReplaceAllString(key, r.replacement)
		found = found || items[i].key != key || r.pattern.MatchString(key)
		err = sc.Poll(int64(i))
	}
	return found, err
}

// keeps reports whether the filters keep a key, and notes those that match.
func (r *Rules) keeps(key string, matched map[string]bool) bool {
	matches := func(rules []Rule) (found bool) {
		for _, rule := range rules {
			if rule.pattern.MatchString(key) {
				matched[rule.Call] = true
				found = true
			}
		}
		return found
	}
	kept, dropped := matches(r.Keeps), matches(r.Drops)
	return (kept || len(r.Keeps) == 0) && !dropped
}

// compact renumbers from 0 the indexes that lead to tensors, and reports whether any
// changed. Other numbers, such as those of a config's labels, are not positions.
func compact(n *Node) (changed bool) {
	if n.Tensors == 0 || len(n.Children) == 0 {
		return false
	}
	before := len(n.Children)
	n.Children = slices.DeleteFunc(n.Children, isWeightlessLayer)
	changed = len(n.Children) < before
	if changed {
		n.reindex() // Numbered needs it
	}
	for i, child := range n.Numbered() {
		if name := strconv.Itoa(i); child.Name != name {
			child.Name = name
			changed = true
		}
	}
	if changed {
		n.reindex()
	}
	for _, child := range n.Children {
		changed = compact(child) || changed
	}
	n.altered = n.altered || changed
	return changed
}

// isWeightlessLayer reports whether n is a numbered TorchScript module such as
// a ReLU. It has attributes, but would be a gap in a state dict.
func isWeightlessLayer(n *Node) bool {
	o, _ := n.Container.(*nested.Object)
	return o != nil && n.Tensors == 0 && IsIndex(n.Name) && strings.HasPrefix(o.Class.Module, "__torch__")
}
