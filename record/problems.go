package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// problemList collects what is wrong in a call, and what is worth a note.
type problemList struct {
	file  string
	meter *meter

	problems []problem
	notes    []problem // problems that an option or a tag allows
	unlisted int       // problems and notes past maxListed
}

// maxListed is the most problems, and the most notes, that a list keeps.
const maxListed = 1 << 18

type problem struct {
	Problem
	missingKey missingKey // of a field whose key is missing
}

var (
	errMissing = fault.New(fault.ErrNotFound, "key not found")
	errViewed  = errors.New("the field shares the tensor's memory")
)

// add appends to the problems or to the notes. Past maxListed it only counts.
func (l *problemList) add(list *[]problem, found problem) {
	if len(*list) >= maxListed {
		l.unlisted++
		return
	}
	*list = append(*list, found)
	_ = l.meter.reserve(budget.Problem + int64(len(found.Key)+len(found.FileKey)+len(found.Field)))
}

// reject adds a problem for each failure.
func (l *problemList) reject(failures ...failure) {
	for _, f := range failures {
		if located, ok := f.err.(*fault.Error); ok && located.File == l.file && located.Offset < 0 { //nolint:errorlint // a wrapper's text must stay
			f.err = located.Err
		}
		l.add(&l.problems, f.problem(kindOf(f.err), f.err))
	}
}

func (at site) problem(kind Kind, err error) problem {
	p := Problem{Kind: kind, Field: at.at.String(), Err: err}
	if at.node != nil {
		p.FileKey, p.Key = at.node.FileKey(), at.node.Key()
	}
	return problem{Problem: p}
}

// missing adds a problem for a field that has no key, or a note if that is allowed.
func (l *problemList) missing(key missingKey, at *fieldPath, allowed bool) {
	list := &l.problems
	if allowed {
		list = &l.notes
	}
	if len(*list) >= maxListed { // do not format a key that will not be listed
		l.unlisted++
		return
	}
	l.add(list, problem{Problem{Kind: Missing, Key: key.String(), Field: at.String(), Err: errMissing}, key})
}

// batchCount is a buffer that PyTorch keeps only for training.
const batchCount = "num_batches_tracked"

// mustBeUsed reports whether it is a problem if no field takes leaf.
func mustBeUsed(leaf *keyspace.Leaf) bool {
	hasTensors := leaf.IsTensor() || leaf.Unread() != nil && leaf.Unread().HasTensors
	return hasTensors && !leaf.Extra && leaf.Node.Name != batchCount && !isInTable(leaf.Node)
}

func unused(leaf *keyspace.Leaf) problem {
	return problem{Problem: Problem{Kind: Unused, FileKey: leaf.FileKeys(), Key: leaf.Node.Key(), Err: ErrUnused}}
}

// checkLeaves adds the unused tensors and the duplicate keys. Uses has an item for each leaf.
func (l *problemList) checkLeaves(space *keyspace.Space, uses []use, allowUnused bool) {
	for i, leaf := range space.Leaves {
		switch first := leaf.Node.Leaf; {
		case l.meter.err != nil:
			return
		case first.Duplicate != nil && duplicateMatters(first, uses[first.Index], allowUnused):
			if leaf == first {
				p := Problem{Kind: Ambiguous, FileKey: leaf.FileKey(), Key: leaf.Node.Key(), Field: uses[i].at.String(), Err: leaf.DuplicateError()}
				l.problems = append(l.problems, problem{Problem: p})
			}
		case uses[i].leaf == nil && mustBeUsed(leaf) && !allowUnused:
			l.add(&l.problems, unused(leaf))
		}
	}
}

func duplicateMatters(leaf *keyspace.Leaf, u use, allowUnused bool) bool {
	if u.leaf != nil {
		return !u.whole
	}
	return leaf.Renamed() || !allowUnused && (leaf.IsTensor() || leaf.Duplicate.IsTensor())
}

// checkRules adds the rules that matched no key, and those that could not make their tensor.
// A failed rule replaces the other problems of its key, which only follow from it. Uses may be nil.
func (l *problemList) checkRules(space *keyspace.Space, uses []use) {
	failed := map[string]bool{}
	for _, f := range space.Failures {
		failed[f.Key] = true
	}
	l.problems = slices.DeleteFunc(l.problems, func(p problem) bool { return failed[p.Key] })
	for _, rule := range space.Idle {
		list := &l.notes
		if rule.Required {
			list = &l.problems
		}
		*list = append(*list, problem{Problem: Problem{Kind: IdleRule, Err: fault.New(fault.ErrNotFound, "%s matches no key", rule.Call)}})
	}
	reported := map[string]bool{} // the parts of a split all fail alike
	for _, f := range space.Failures {
		if reported[f.Err.Error()] {
			continue
		}
		reported[f.Err.Error()] = true
		found := Problem{Kind: kindOf(f.Err), FileKey: f.Leaf.FileKeys(), Key: f.Key, Err: f.Err}
		if missing, ok := f.Err.(*fault.Error); ok && errors.Is(missing, fault.ErrNotFound) { //nolint:errorlint // a wrapped one comes from Derive's function
			found = Problem{Kind: Missing, Key: missing.Key, Err: missing.Err}
		}
		if uses != nil && f.Leaf.Node != nil {
			found.Field = uses[f.Leaf.Index].at.String()
		}
		l.problems = append(l.problems, problem{Problem: found})
	}
}

// noteViews says, for each fill under Share, whether it is a view or a copy.
func (l *problemList) noteViews(fills []*fill) {
	for _, f := range fills {
		if f.view != nil {
			l.notes = append(l.notes, f.problem(Viewed, errViewed))
		} else if f.viewErr != nil {
			l.notes = append(l.notes, f.problem(Copied, f.viewErr))
		}
	}
}

// noteUnusedColumns notes the columns of a structured array that no field took.
func (l *problemList) noteUnusedColumns(columns *node, uses []use) {
	used := map[*node]bool{}
	for _, u := range uses {
		used[u.leaf.Node] = true
	}
	for leaf := range columns.All() {
		if !used[leaf.Node] && leaf.Index >= 0 && l.meter.err == nil {
			l.add(&l.notes, unused(leaf))
		}
	}
}

// noteUnused notes the leaves that are allowed to be unused. A hidden tensor
// counts as used if it is inside one of the trees that the caller keeps.
func (l *problemList) noteUnused(space *keyspace.Space, uses []use, kept []any, allowUnused bool) {
	for i, leaf := range space.Leaves {
		switch {
		case uses[i].leaf != nil || !allowUnused && mustBeUsed(leaf):
		case l.meter.err != nil: // a limit or the context cuts the notes short
			l.unlisted++
		default:
			l.add(&l.notes, unused(leaf))
		}
	}
	isKept := map[walk.ID]bool{}
	for _, tree := range kept {
		isKept[walk.IDOf(tree)] = true
	}
	for _, leaf := range space.Hidden {
		used := uses[leaf.Index].leaf != nil || !leaf.IsListedTensor()
		for n := leaf.Node; n != nil && !used; n = n.Parent {
			used = n.Container != nil && isKept[walk.IDOf(n.Container)]
		}
		if !used {
			l.add(&l.notes, unused(leaf))
		}
	}
}

// report fills in dst, unless that is nil. It returns an *Error if there are problems.
func (l *problemList) report(dst *Report, hints []string) error {
	if l.unlisted > 0 {
		hints = append(hints, fmt.Sprintf("%d more problems and notes are not listed", l.unlisted))
	}
	r := Report{File: l.file, Problems: sortedByKind(l.problems), Notes: sortedByKind(l.notes), Hints: hints}
	if dst != nil {
		*dst = r
	}
	if len(r.Problems) == 0 {
		return nil
	}
	return &Error{r}
}

func sortedByKind(problems []problem) (list []Problem) {
	list = slices.Grow(list, len(problems))
	for _, kind := range kinds {
		for i := range problems {
			if problems[i].Kind == kind {
				list = append(list, problems[i].Problem)
			}
		}
	}
	return list
}

// describe says briefly what is at n.
func describe(n *node) string {
	if n.Scalar() || n.Intact() && n.IsList() || n.Leaves == 0 || len(n.Children) == 0 {
		v, _ := n.Value()
		return nested.Describe(v)
	}
	for leaf := range n.All() {
		return "a group of keys such as " + fault.Quote(leaf.Node.Key())
	}
	return "a group of keys"
}
