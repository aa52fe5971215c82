package keyspace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/tree/walk"
)

// Unread returns the leaf's value if that was still in its file when the space was made, or nil.
func (l *Leaf) Unread() *walk.Unread {
	u, _ := l.Value.(*walk.Unread)
	return u
}

// ReadAll reads the unread values at and below n. Their keys are in the next space that is made of the tree.
func (n *Node) ReadAll() error {
	for leaf := range n.All() {
		if _, err := walk.Read(leaf.Value); err != nil {
			return err
		}
	}
	return nil
}

// readKept reads the unread values that may have a key left after the rules, and reports whether there were any.
func (r *Rules) readKept(s *Space) (some bool, err error) {
	for _, l := range s.Leaves {
		if l.Unread() == nil || r.dropsAll(l.Node.Key()+".") {
			continue
		}
		if _, err := walk.Read(l.Value); err != nil {
			return false, err
		}
		some = true
	}
	return some, nil
}

// looksAhead finds what, in a pattern, can make a match depend on the text after it.
var looksAhead = lazy.Regexp(`\$|\\[zbB]`)

// dropsAll reports whether the filters leave out every key with a prefix. If in doubt, it says no.
func (r *Rules) dropsAll(prefix string) bool {
	matchesAll := func(rule Rule) bool {
		return rule.pattern.MatchString(prefix) && !looksAhead().MatchString(rule.pattern.String())
	}
	mayMatch := func(rule Rule) bool {
		text := rule.pattern.String()
		start, _ := rule.pattern.LiteralPrefix()
		isAnchored := strings.HasPrefix(text, "^"+regexp.QuoteMeta(start))
		return !isAnchored || strings.HasPrefix(start, prefix) || strings.HasPrefix(prefix, start)
	}
	return len(r.Remaps) == 0 && (slices.ContainsFunc(r.Drops, matchesAll) || len(r.Keeps) > 0 && !slices.ContainsFunc(r.Keeps, mayMatch))
}
