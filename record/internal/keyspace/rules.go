package keyspace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/nested"
)

// Rules say which keys of a tree count, and under what names. They apply in
// the order of the fields.
type Rules struct {
	TopLevelKey string
	Remaps      []Rule // with the rules on tensors
	Keeps       []Rule
	Drops       []Rule
	Compact     bool
	// Spiller, if set, moves large results of Derive out of memory.
	Spiller *array.Spiller
}

// Rule is a pattern and, for a remap, its replacement; or else a rule on tensors.
type Rule struct {
	call        string // as the user wrote it
	pattern     *regexp.Regexp
	replacement string
	tensors     *tensorRule
}

// Drop is a leaf that a filter left out, and the key that it would have had.
type Drop struct {
	Leaf *Leaf
	Key  string
}

// NewRule compiles the arguments of the named option.
func NewRule(option, pattern string, replacement ...string) (r Rule, err error) {
	r.call = fmt.Sprintf("%s(%#q)", option, pattern)
	if len(replacement) > 0 {
		r.call = fmt.Sprintf("%s(%#q, %q)", option, pattern, replacement[0])
		r.replacement = replacement[0]
	}
	r.pattern, err = regexp.Compile(pattern)
	if err == nil {
		err = r.checkGroups()
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", r.call, err)
	}
	return r, nil
}

// checkGroups refuses the references that package regexp would replace with nothing.
func (r Rule) checkGroups() error {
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
			return fmt.Errorf("a $ must start $1 or ${name}; write $$ for a dollar sign")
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

// First returns the first remap, rule on tensors or filter as the user wrote it, or "".
func (r *Rules) First() string {
	for _, rules := range [][]Rule{r.Remaps, r.Keeps, r.Drops} {
		if len(rules) > 0 {
			return rules[0].call
		}
	}
	return ""
}

// IdleRule is a rule that matched no key.
type IdleRule struct {
	Call     string // as the user wrote it
	Required bool   // the caller asked for keys that are not there
}

// idle lists the rules that matched no key. A Keep is required to match, and so is a rule
// on tensors, unless another one makes the same names from another layout of the file.
func (r *Rules) idle(matched map[string]bool) (idle []IdleRule) {
	add := func(rule Rule, required bool) {
		if !matched[rule.call] {
			idle = append(idle, IdleRule{rule.call, required})
		}
	}
	made := map[string]bool{}
	for _, rule := range r.Remaps {
		if rule.tensors != nil && matched[rule.call] {
			made[quoteAll(rule.tensors.to)] = true
		}
	}
	for _, rule := range r.Remaps {
		add(rule, rule.tensors != nil && !made[quoteAll(rule.tensors.to)])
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
	return slices.ContainsFunc(r.Remaps, func(rule Rule) bool { return rule.tensors != nil && rule.tensors.derives })
}

// remap returns what the remaps and the rules on tensors make of the leaves, and notes the rules that match.
func (r *Rules) remap(old *builder, matched map[string]bool) ([]item, error) {
	items := make([]item, 0, len(old.Leaves))
	for _, l := range old.Leaves {
		if err := old.scope.Poll(int64(l.Index)); err != nil {
			return nil, err
		}
		if l.Node != old.Root || l.Node.container == nil { // an empty root has no key to rename
			items = append(items, item{key: l.Node.Key(), leaf: l})
		}
	}
	for _, rule := range r.Remaps {
		found := matched[rule.call]
		if err := old.scope.Canceled(); err != nil {
			return nil, err
		}
		if rule.tensors == nil {
			for i, it := range items {
				if err := old.scope.Poll(int64(i)); err != nil {
					return nil, err
				}
				items[i].key = rule.pattern.ReplaceAllString(it.key, rule.replacement)
				found = found || items[i].key != it.key || rule.pattern.MatchString(it.key)
			}
		} else {
			made, applies, err := rule.tensors.apply(rule.call, items, old, r.Spiller)
			if err != nil {
				return nil, err
			}
			items = made
			found = found || applies
		}
		matched[rule.call] = found
	}
	return items, nil
}

// keeps reports whether the filters keep a key, and notes those that match.
func (r *Rules) keeps(key string, matched map[string]bool) bool {
	matches := func(rules []Rule) (found bool) {
		for _, rule := range rules {
			if rule.pattern.MatchString(key) {
				matched[rule.call] = true
				found = true
			}
		}
		return found
	}
	kept, dropped := matches(r.Keeps), matches(r.Drops)
	return (kept || len(r.Keeps) == 0) && !dropped
}

// compact renumbers from 0 wherever tensors lie below, and reports whether it
// did. Other numbers, such as those of a config's labels, are not positions.
func (n *Node) compact() (changed bool) {
	if n.Tensors == 0 || len(n.Children) == 0 {
		return false
	}
	before := len(n.Children)
	n.Children = slices.DeleteFunc(n.Children, (*Node).isWeightlessLayer)
	changed = len(n.Children) < before
	if changed {
		n.reindex()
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
		changed = child.compact() || changed
	}
	n.altered = n.altered || changed
	return changed
}

// isWeightlessLayer reports whether n is a numbered TorchScript module such as
// a ReLU. It has attributes, but would be a gap in a state dict.
func (n *Node) isWeightlessLayer() bool {
	o, _ := n.container.(*nested.Object)
	return o != nil && n.Tensors == 0 && IsIndex(n.Name) && strings.HasPrefix(o.Class.Module, "__torch__")
}
