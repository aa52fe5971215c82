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

// adviser looks for the cure of missing keys among the unused ones, in time
// that is linear in their number.
type adviser struct {
	*planner
	spare  map[*node]bool // has an unused leaf at or below it
	order  []*node        // of those, as in the file
	near   map[misspelling]*node
	effort int // comparisons of names that are left
	// matched is set if some key has its field, which a cure must then leave alone.
	matched bool
}

type misspelling struct {
	under *node
	name  string
}

func newAdviser(p *planner, takers []taking) *adviser {
	a := &adviser{planner: p, spare: map[*node]bool{}, near: map[misspelling]*node{}, effort: 50_000 + 16*len(takers)}
	for i, leaf := range p.space.Leaves {
		a.matched = a.matched || takers[i].leaf != nil && leaf.Node.Parent != nil
		for n := leaf.Node; takers[i].leaf == nil && n != nil && !a.spare[n]; n = n.Parent {
			a.spare[n], a.order = true, append(a.order, n)
		}
	}
	return a
}

// advise gives the missing keys their near names, and returns the hints.
func (a *adviser) advise() (hints []string) {
	var missing []*problem
	var sample [][]string
	for _, list := range [][]problem{a.problems, a.notes} {
		for i := range list {
			if list[i].Kind == Missing {
				missing = append(missing, &list[i])
			}
		}
		if sample == nil {
			sample = spread(missing) // of the optional keys only if there are no others
		}
	}
	has := func(kind Kind) bool {
		return slices.ContainsFunc(a.problems, func(p problem) bool { return p.Kind == kind })
	}
	if has(Missing) || len(missing) > 0 && !a.matched {
		if hint := cmp.Or(a.extraPrefix(sample), a.lackingPrefix(sample)); hint != "" {
			return []string{hint}
		}
	}
	explained := len(missing) == 0 || a.nameNear(missing)
	switch hint := a.filtered(sample); {
	case has(Missing) && hint != "":
		return []string{hint}
	case has(Missing) && !explained:
		return []string{"name the key in the field's tag; if the file may lack it, tag the field optional or use record.AllowMissing"}
	case has(Unused) && !has(Missing):
		return []string{"give each tensor a field, or leave it out with record.Drop or record.AllowUnused"}
	}
	return nil
}

// spread returns the segments of a few of the keys.
func spread(missing []*problem) (sample [][]string) {
	const most = 16
	count := min(most, len(missing))
	for i := range count {
		sample = append(sample, strings.Split(missing[i*len(missing)/count].Key, "."))
	}
	return sample
}

func fold(name string) string {
	var room [64]byte
	return string(fields.Fold(room[:0], name))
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
	var room [64]byte
	for _, n := range a.order {
		for _, path := range ending[string(fields.Fold(room[:0], n.Name))] {
			top := n
			for i := len(path) - 1; i >= 0 && top != nil; i-- {
				if top.Parent == nil || string(fields.Fold(room[:0], top.Name)) != path[i] {
					top = nil
				} else {
					top = top.Parent
				}
			}
			if top == nil || top.Parent == nil {
				continue
			}
			if votes[top]++; votes[top] > votes[best] {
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
	var cures []string
	if container.Parent != nil {
		cures = append(cures, fmt.Sprintf("record.TopLevelKey(%s)", fault.Quote(fileKey(container))))
	}
	if container != best {
		cures = append(cures, fmt.Sprintf("record.Remap(%#.200q, \"\")", "^"+regexp.QuoteMeta(best.KeyBelow(container)+".")))
	}
	return fmt.Sprintf("the keys are under %s; use %s", fault.Quote(best.Key()), strings.Join(cures, " and "))
}

// lackingPrefix looks for segments that most of the missing keys start with,
// and without which they are there.
func (a *adviser) lackingPrefix(sample [][]string) string {
	votes := map[string]int{}
	for _, path := range sample {
		for i := 1; i < len(path); i++ {
			found := a.find(a.space.Root, path[i:])
			if len(found) != 1 || !a.spare[found[0]] {
				continue
			}
			prefix := strings.Join(path[:i], ".") + "."
			if votes[prefix]++; 2*votes[prefix] <= len(sample) {
				continue
			} else if a.matched {
				return fmt.Sprintf("keys such as %s lack the prefix %s; add it with record.Remap", fault.Quote(found[0].Key()), fault.Quote(prefix))
			}
			return fmt.Sprintf("the file's keys lack the prefix %s; use record.Remap(`^`, %[1]s)", fault.Quote(prefix))
		}
	}
	return ""
}

func (a *adviser) filtered(sample [][]string) string {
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

// nameNear reports whether it found a near name for every key.
func (a *adviser) nameNear(missing []*problem) (all bool) {
	joined := func(key string) string { return fold(strings.ReplaceAll(key, ".", "")) }
	undotted := map[string]*node{}
	for _, n := range a.order {
		if n.Leaf != nil {
			undotted[joined(n.Key())] = n
		}
	}
	all = true
	for _, p := range missing {
		n := undotted[joined(p.Key)]
		if n == nil {
			n = a.sibling(misspelling{p.under, p.rest[0]})
			if n != nil && len(p.rest) > 1 {
				found := a.find(n, p.rest[1:])
				if n = nil; len(found) == 1 {
					n = found[0]
				}
			}
		}
		if all = all && n != nil; n != nil {
			p.Near = n.Key()
		}
	}
	return all
}

// sibling returns the spare child whose name is most like the one that is missing.
func (a *adviser) sibling(m misspelling) *node {
	best, known := a.near[m]
	if known || keyspace.IsIndex(m.name) {
		return best
	}
	name := fold(m.name)
	least := len(name)/3 + 2
	for _, child := range m.under.Children {
		if a.effort--; a.effort < 0 {
			return nil
		} else if !a.spare[child] || len(child.Name) > maxCompared || len(name) > maxCompared {
			continue
		}
		other := fold(child.Name)
		d := distance(name, other)
		if shorter := min(len(name), len(other)); shorter >= 2 && (strings.Contains(name, other) || strings.Contains(other, name)) {
			d = min(d, len(name)/3+1)
		} else if d >= shorter {
			continue
		}
		if d < least {
			least, best = d, child
		}
	}
	a.near[m] = best
	return best
}

const maxCompared = 64

// distance counts the bytes to add, remove, change or swap with a neighbour.
func distance(a, b string) int {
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
