package keyspace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tensorio/tensorio/nested"
)

// Rules say which keys of a tree count, and under what names. They apply in
// the order of the fields.
type Rules struct {
	TopLevelKey string
	Remaps      []Rule
	Keeps       []Rule
	Drops       []Rule
	Compact     bool
}

// Rule is a pattern and, for a remap, its replacement.
type Rule struct {
	call        string // as the user wrote it
	pattern     *regexp.Regexp
	replacement string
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

// apply returns a key's new name and whether it is kept, and notes the rules that match.
func (r *Rules) apply(key string, matched map[string]bool) (string, bool) {
	for _, rule := range r.Remaps {
		renamed := rule.pattern.ReplaceAllString(key, rule.replacement)
		if !matched[rule.call] && (renamed != key || rule.pattern.MatchString(key)) {
			matched[rule.call] = true
		}
		key = renamed
	}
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
	return key, (kept || len(r.Keeps) == 0) && !dropped
}

// rewrite moves each leaf to its new key. A container whose leaves all move together is kept.
func (r *Rules) rewrite(old *builder) (*Space, error) {
	b := newBuilder(old.view, old.limits)
	b.stored = old.stored
	b.Root.container = old.Root.container
	b.Root.source = old.Root.source
	b.Root.altered = true
	b.before = map[*Node]*Node{b.Root: old.Root}
	b.lost = map[*Node]int{}
	matched := map[string]bool{}
	moves := moves{}
	withAttributes := map[*Node]*Node{} // the new node of each such tensor, and the old
	for _, l := range old.Leaves {
		if l.Node == old.Root && l.Node.container != nil {
			continue // an empty root has no key to rename
		}
		before := l.Node.Key()
		key, kept := r.apply(before, matched)
		if !kept {
			b.drop(l, key)
			continue
		}
		at := position{node: b.Root, level: l.level, extra: l.Extra, alias: l.alias != nil}
		if l.Node != old.Root || key != "" {
			var err error
			at, err = b.descend(at, key)
			if err != nil {
				return nil, err
			}
		}
		b.leaf(at, l.source, l.Value)
		moves.record(l.Node, at.node, len(b.Leaves)-1)
		if l.IsListedTensor() && old.view.Recorded(l.Value) != nil {
			withAttributes[at.node] = l.Node
		}
	}
	b.Root.count()
	b.Size = b.cost
	if len(b.Leaves) > 0 {
		delete(b.before, b.Root)
	}
	for to, m := range moves {
		if m.leaves+b.lost[m.from] != m.from.Leaves || m.leaves != to.Leaves || m.from.altered {
			continue
		}
		to.container = m.from.container
		to.source = m.from.source
		to.altered = b.lost[m.from] > 0
		if to.altered {
			b.before[to] = m.from
		}
	}
	for to, from := range withAttributes {
		if b.lost[from] > 0 {
			to.altered = true
			b.before[to] = from
		}
	}
	for _, rule := range slices.Concat(r.Remaps, r.Keeps, r.Drops) {
		if !matched[rule.call] {
			b.Unmatched = append(b.Unmatched, rule.call)
		}
	}
	return b.Space, nil
}

// drop notes that a filter left out l, a leaf of the old space.
func (b *builder) drop(l *Leaf, key string) {
	for n := l.Node; n != nil; n = n.Parent {
		b.lost[n]++
	}
	if l.level == 0 || l.IsTensor() && l.alias == nil {
		b.Dropped = append(b.Dropped, Drop{&Leaf{Value: l.Value, Index: -1, source: l.source}, key})
	}
}

// moves counts, for a new node, the leaves that came from one old container
// with the rest of their keys unchanged.
type moves map[*Node]move

type move struct {
	from   *Node
	leaves int
}

// record notes that a leaf moved, and has its new ancestors inherit the old ones' containers.
func (ms moves) record(from, to *Node, order int) {
	inherit := func(from, to *Node) {
		if to.container == nil && from.container != nil {
			to.container = from.container
			to.source = from.source
			to.altered = true
			to.order = order
		}
	}
	// Match the common suffix of the two keys. A flat root that gains a prefix stays flat.
	for from, to := from, to; from.Parent != nil || to.Parent == nil; from, to = from.Parent, to.Parent {
		if m := ms[to]; from.container != nil && (m.from == nil || m.from == from) {
			inherit(from, to)
			ms[to] = move{from, m.leaves + 1}
		}
		if from.Parent == nil || to.Parent == nil || from.Name != to.Name {
			break
		}
	}
	// Match their common prefix.
	var oldBuf, newBuf [16]*Node
	olds, news := from.Parent.appendPath(oldBuf[:0]), to.Parent.appendPath(newBuf[:0])
	for i := 0; i < min(len(olds), len(news)) && olds[i].Name == news[i].Name; i++ {
		inherit(olds[i], news[i])
	}
}

// appendPath appends the nodes from the root down to n.
func (n *Node) appendPath(nodes []*Node) []*Node {
	for ; n != nil; n = n.Parent {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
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
