package record

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// adviser suggests fixes for missing keys by searching the unused ones, in time
// that is linear in their number.
type adviser struct {
	space *keyspace.Space
	find  *finder
	meter *meter

	unused          map[*node]bool // the nodes that have an unused leaf at or below them
	order           []*node        // those nodes, in the file's order
	near            map[misspelling]*node
	comparisonsLeft int // how many more pairs of names may be compared
	// matched is set if some key already matches a field. A suggested fix must not rename that key.
	matched bool
}

type misspelling struct {
	under *node
	name  string
}

func newAdviser(space *keyspace.Space, uses []use, find *finder) *adviser {
	a := &adviser{space: space, find: find, meter: find.meter, unused: map[*node]bool{}, comparisonsLeft: 50_000 + 16*len(uses)}
	for i, leaf := range space.Leaves {
		a.matched = a.matched || uses[i].leaf != nil && leaf.Node.Parent != nil
		for n := leaf.Node; uses[i].leaf == nil && n != nil && !a.unused[n]; n = n.Parent {
			a.unused[n] = true
			a.order = append(a.order, n)
		}
	}
	return a
}

// advise sets Near for the missing keys, and returns the hints.
func (a *adviser) advise(problems, notes []problem) (hints []string) {
	var missing []*problem
	var sample [][]string
	for _, list := range [][]problem{problems, notes} {
		for i := range list {
			if list[i].missingKey.under != nil {
				missing = append(missing, &list[i])
			}
		}
		if sample == nil {
			sample = sampleKeys(missing) // optional keys are sampled only if no required one is missing
		}
	}
	has := func(kind Kind) bool {
		return slices.ContainsFunc(problems, func(p problem) bool { return p.Kind == kind })
	}
	if hint := wrapperHint(a.space.Root, problems); hint != "" {
		return []string{hint}
	}
	if has(Missing) || len(missing) > 0 && !a.matched {
		if hint := cmp.Or(a.extraPrefix(sample), a.missingPrefix(sample)); hint != "" {
			return []string{hint}
		}
	}
	if len(problems) > 0 {
		if hint := a.codesHint(); hint != "" {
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

// codesHint looks for unused parts of quantized weights. To leave those out would load the codes as weights.
func (a *adviser) codesHint() string {
	for _, n := range a.order {
		if n.Leaf == nil || !n.Leaf.IsTensor() || !stored.IsPart(n.Leaf.FileKey()) {
			continue
		}
		if err := stored.Undecoded(n.Array()); err != nil {
			return err.Error()
		}
	}
	return ""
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

// extraPrefix returns a hint if most of the missing keys are in the file under one more prefix.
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
	for container.Parent != nil && (a.matched || container.Container == nil) {
		container = container.Parent
	}
	var fixes []string
	if container.Parent != nil {
		fixes = append(fixes, fmt.Sprintf("record.TopLevelKey(%s)", fault.Quote(container.FileKey())))
	}
	if container != best {
		fixes = append(fixes, fmt.Sprintf("record.Remap(%#.200q, \"\")", "^"+regexp.QuoteMeta(best.KeyBelow(container)+".")))
	}
	return fmt.Sprintf("the keys are under %s; use %s", fault.Quote(best.Key()), strings.Join(fixes, " and "))
}

// missingPrefix looks for a prefix that most of the missing keys have, and the file's keys lack.
func (a *adviser) missingPrefix(sample [][]string) string {
	votes := map[string]int{}
	for _, path := range sample {
		for i := 1; i < len(path); i++ {
			found := a.find.path(a.space.Root, path[i:]...)
			if len(found) != 1 || !a.unused[found[0]] {
				continue
			}
			prefix := strings.Join(path[:i], ".") + "."
			votes[prefix]++
			if 2*votes[prefix] <= len(sample) {
				continue
			}
			if a.matched {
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
		if n.Leaf != nil && a.meter.reserve(budget.Placement) == nil {
			undotted[joined(n.Key())] = n
		}
	}
	all = true
	for _, p := range missing {
		if a.meter.reserve(0) != nil { // a limit or the context ends the search; the problems are still reported
			return false
		}
		n := undotted[joined(p.Key)]
		if key := p.missingKey; n == nil {
			n = a.closestSibling(misspelling{key.under, key.rest[0]})
			if n != nil && len(key.rest) > 1 {
				found := a.find.path(n, key.rest[1:]...)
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
		a.comparisonsLeft--
		if a.comparisonsLeft < 0 {
			return nil
		}
		if !a.unused[child] || len(child.Name) > maxCompared || len(name) > maxCompared {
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
	put(&a.near, m, best)
	return best
}

// maxCompared is the length of the longest names whose spelling is compared.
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

const (
	compiledHint  = "torch.compile put _orig_mod into the keys; use record.Remap(`_orig_mod\\.`, \"\")"
	omegaConfHint = "OmegaConf keeps its values under _content and _val; use record.Remap(`\\b_content\\.|\\._val$`, \"\"), " +
		"and for a map also record.Drop(`\\b_(metadata|parent)\\b`)"
)

// wrapperHint looks along each problem's key for the segments that a Python library inserts.
func wrapperHint(root *node, problems []problem) string {
	for _, p := range problems {
		if p.Kind != Missing && p.Kind != WrongType {
			continue
		}
		segments := strings.Split(p.Key, ".")
		for n := root; n != nil; {
			switch {
			case n.Child("_content") != nil && n.Child("_metadata") != nil:
				return omegaConfHint
			case n.Child("_orig_mod") != nil && n.Parent != nil && (len(segments) == 0 || segments[0] != "_orig_mod"):
				return compiledHint // at the root it is a prefix like any other
			case len(segments) == 0:
				n = nil
			default:
				n = n.Child(segments[0])
				segments = segments[1:]
			}
		}
	}
	return ""
}
