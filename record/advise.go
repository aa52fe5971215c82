package record

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// adviser suggests fixes for missing keys by searching the unused ones, in time
// that is linear in their number.
type adviser struct {
	*planner
	unused map[*node]bool // has an unused leaf at or below it
	order  []*node        // those nodes, in the file's order
	near   map[misspelling]*node
	budget int // name comparisons that are left
	// matched is set if some key found its field, which a suggested fix must not break.
	matched bool
}

type misspelling struct {
	under *node
	name  string
}

func newAdviser(p *planner, uses []use) *adviser {
	a := &adviser{planner: p, unused: map[*node]bool{}, near: map[misspelling]*node{}, budget: 50_000 + 16*len(uses)}
	for i, leaf := range p.space.Leaves {
		a.matched = a.matched || uses[i].leaf != nil && leaf.Node.Parent != nil
		for n := leaf.Node; uses[i].leaf == nil && n != nil && !a.unused[n]; n = n.Parent {
			a.unused[n] = true
			a.order = append(a.order, n)
		}
	}
	return a
}

// advise sets Near for the missing keys, and returns the hints.
func (a *adviser) advise() (hints []string) {
	var missing []*problem
	var sample [][]string
	for _, list := range [][]problem{a.problems, a.notes} {
		for i := range list {
			if list[i].Kind == Missing && list[i].under != nil { // a rule's piece has no field
				missing = append(missing, &list[i])
			}
		}
		if sample == nil {
			sample = sampleKeys(missing) // of the optional keys only if there are no others
		}
	}
	has := func(kind Kind) bool {
		return slices.ContainsFunc(a.problems, func(p problem) bool { return p.Kind == kind })
	}
	if hint := a.wrapperHint(); hint != "" {
		return []string{hint}
	}
	if has(Missing) || len(missing) > 0 && !a.matched {
		if hint := cmp.Or(a.extraPrefix(sample), a.missingPrefix(sample)); hint != "" {
			return []string{hint}
		}
	}
	explained := len(missing) == 0 || a.suggestNames(missing)
	switch hint := a.filterHint(sample); {
	case has(Missing) && hint != "":
		return []string{hint}
	case has(Missing) && !explained:
		return []string{"name the key in the field's tag; if the file may lack it, tag the field optional or use record.AllowMissing"}
	case has(Unused) && !has(Missing):
		return []string{"give each tensor a field, or leave it out with record.Drop or record.AllowUnused"}
	}
	return nil
}

// sampleKeys returns a few evenly spaced keys, split into segments.
func sampleKeys(missing []*problem) (sample [][]string) {
	const maxSample = 16
	count := min(maxSample, len(missing))
	for i := range count {
		sample = append(sample, strings.Split(missing[i*len(missing)/count].Key, "."))
	}
	return sample
}

func fold(name string) string {
	var buf [64]byte
	return string(fields.Fold(buf[:0], name))
}

// extraPrefix looks for a node under which most of the missing keys are.
func (a *adviser) extraPrefix(sample [][]string) string {
	ending := map[string][][]string{}
	for _, path := range sample {
		folded := strings.Split(fold(strings.Join(path, ".")), ".")
		last := folded[len(folded)-1]
		ending[last] = append(ending[last], folded)
	}
	votes := map[*node]int{}
	var best *node
	var buf [64]byte
	for _, n := range a.order {
		for _, path := range ending[string(fields.Fold(buf[:0], n.Name))] {
			top := n
			for i := len(path) - 1; i >= 0 && top != nil; i-- {
				if top.Parent == nil || string(fields.Fold(buf[:0], top.Name)) != path[i] {
					top = nil
				} else {
					top = top.Parent
				}
			}
			if top == nil || top.Parent == nil {
				continue
			}
			votes[top]++
			if votes[top] > votes[best] {
				best = top
			}
		}
	}
	if 2*votes[best] <= len(sample) {
		return ""
	}
	container := best
	for container.Parent != nil && (a.matched || !container.IsContainer()) {
		container = container.Parent
	}
	var fixes []string
	if container.Parent != nil {
		fixes = append(fixes, fmt.Sprintf("record.TopLevelKey(%s)", fault.Quote(fileKey(container))))
	}
	if container != best {
		fixes = append(fixes, fmt.Sprintf("record.Remap(%#.200q, \"\")", "^"+regexp.QuoteMeta(best.KeyBelow(container)+".")))
	}
	return fmt.Sprintf("the keys are under %s; use %s", fault.Quote(best.Key()), strings.Join(fixes, " and "))
}

// missingPrefix looks for segments that most of the missing keys start with,
// and without which they are there.
func (a *adviser) missingPrefix(sample [][]string) string {
	votes := map[string]int{}
	for _, path := range sample {
		for i := 1; i < len(path); i++ {
			found := a.find(a.space.Root, path[i:])
			if len(found) != 1 || !a.unused[found[0]] {
				continue
			}
			prefix := strings.Join(path[:i], ".") + "."
			votes[prefix]++
			if 2*votes[prefix] <= len(sample) {
				continue
			} else if a.matched {
				return fmt.Sprintf("keys such as %s lack the prefix %s; add it with record.Remap", fault.Quote(found[0].Key()), fault.Quote(prefix))
			}
			return fmt.Sprintf("the file's keys lack the prefix %s; use record.Remap(`^`, %[1]s)", fault.Quote(prefix))
		}
	}
	return ""
}

// filterHint looks for a missing key that Keep or Drop removed.
func (a *adviser) filterHint(sample [][]string) string {
	wanted := make([]string, len(sample))
	for i, path := range sample {
		wanted[i] = fold(strings.Join(path, ".")) + "."
	}
	for _, drop := range a.space.Dropped {
		key := fold(drop.Key) + "."
		if slices.ContainsFunc(wanted, func(want string) bool { return strings.HasPrefix(key, want) }) {
			return fmt.Sprintf("record.Keep or record.Drop leaves out %s, which a field needs", fault.Quote(drop.Key))
		}
	}
	return ""
}

// suggestNames sets Near where it can, and reports whether it did for every key.
func (a *adviser) suggestNames(missing []*problem) (all bool) {
	joined := func(key string) string { return fold(strings.ReplaceAll(key, ".", "")) }
	undotted := map[string]*node{}
	for _, n := range a.order {
		if n.Leaf != nil && a.reserve(visitBytes) {
			undotted[joined(n.Key())] = n
		}
	}
	all = true
	for _, p := range missing {
		if !a.reserve(0) { // a limit or the context cuts the advice short, and the problems stand
			return false
		}
		n := undotted[joined(p.Key)]
		if n == nil {
			n = a.closestSibling(misspelling{p.under, p.rest[0]})
			if n != nil && len(p.rest) > 1 {
				found := a.find(n, p.rest[1:])
				n = nil
				if len(found) == 1 {
					n = found[0]
				}
			}
		}
		if n == nil {
			all = false
		} else {
			p.Near = n.Key()
		}
	}
	return all
}

// closestSibling returns the unused child whose name is most like the one that is missing.
func (a *adviser) closestSibling(m misspelling) *node {
	best, known := a.near[m]
	if known || keyspace.IsIndex(m.name) {
		return best
	}
	name := fold(m.name)
	least := len(name)/3 + 2
	for _, child := range m.under.Children {
		a.budget--
		if a.budget < 0 {
			return nil
		} else if !a.unused[child] || len(child.Name) > maxCompared || len(name) > maxCompared {
			continue
		}
		other := fold(child.Name)
		d := editDistance(name, other)
		if shorter := min(len(name), len(other)); shorter >= 2 && (strings.Contains(name, other) || strings.Contains(other, name)) {
			d = min(d, len(name)/3+1)
		} else if d >= shorter {
			continue
		}
		if d < least {
			least = d
			best = child
		}
	}
	a.near[m] = best
	return best
}

const maxCompared = 64

// editDistance counts the bytes to add, remove, change or swap with a neighbour.
func editDistance(a, b string) int {
	var rows [3][2*maxCompared + 1]int // folding can lengthen a name
	for i := range len(a) + 1 {
		row, last, before := &rows[i%3], &rows[(i+2)%3], &rows[(i+1)%3]
		for j := range len(b) + 1 {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			default:
				row[j] = 1 + min(last[j-1], last[j], row[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], 1+before[j-2])
				}
			}
		}
	}
	return rows[len(a)%3][len(b)]
}
