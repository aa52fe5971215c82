package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

type problem struct {
	Problem
	missingKey // if it is Missing
}

var errMissing = fault.New(fault.ErrNotFound, "key not found")

// reject notes why what is at n cannot go into s. Its keys then count as used,
// which keeps one mistake from being reported twice.
func (p *planner) reject(n *node, s slot, err error) {
	if located, ok := err.(*fault.Error); ok && located.File == p.file && located.Offset < 0 { //nolint:errorlint // a wrapper's text must stay
		err = located.Err
	}
	p.addProblem(&p.problems, problem{Problem: Problem{Kind: kindOf(err), FileKey: fileKey(n), Key: n.Key(), Field: s.at.String(), Err: err}})
	p.markAllUsed(n, s, errors.Is(err, fault.ErrAmbiguous))
}

func (p *planner) missing(where missingKey, s slot) {
	allowed := s.optional || p.allowMissing
	if allowed && len(p.notes) >= maxListed || !allowed && len(p.problems) >= maxListed { // spares spelling its key
		p.unlisted++
		return
	}
	found := problem{Problem{Kind: Missing, Key: where.key(), Field: s.at.String(), Err: errMissing}, where}
	if allowed {
		p.addProblem(&p.notes, found)
	} else {
		p.addProblem(&p.problems, found)
	}
}

// fileKey returns the path in the file of a node's leaf or, as far as that can
// be told from its first leaf, of a group of keys.
func fileKey(n *node) string {
	for leaf := range n.All() {
		if leaf.Node == n {
			return leaf.FileKeys()
		}
		key := leaf.FileKey()
		for below := leaf.Node; below != n && below != nil; below = below.Parent {
			key = key[:max(0, strings.LastIndexByte(key, '.'))]
		}
		return key
	}
	return n.Key()
}

// mustBeUsed is true of every tensor but extras and the batch count, which PyTorch keeps only for training.
func mustBeUsed(leaf *keyspace.Leaf) bool {
	return leaf.IsTensor() && !leaf.Extra && leaf.Node.Name != batchCount
}

const batchCount = "num_batches_tracked"

// checkLeaves finds the unused tensors and the duplicate keys. It returns
// the use of each leaf, which is zero for an unused one.
func (p *planner) checkLeaves() []use {
	uses := make([]use, len(p.space.Leaves)+len(p.space.Hidden))
	for _, t := range p.taken {
		if first := &uses[t.leaf.Index]; first.leaf == nil || !t.whole && first.whole {
			*first = t
		}
	}
	for i, leaf := range p.space.Leaves {
		if p.stop != nil {
			break
		}
		if first := leaf.Node.Leaf; first.Duplicate != nil && p.duplicateMatters(first, uses) {
			if leaf == first {
				p.problems = append(p.problems, problem{Problem: Problem{
					Kind: Ambiguous, FileKey: leaf.FileKey(), Key: leaf.Node.Key(), Field: uses[i].at.String(), Err: leaf.DuplicateError(),
				}})
			}
		} else if uses[i].leaf == nil && mustBeUsed(leaf) && !p.allowUnused {
			p.addProblem(&p.problems, unused(leaf))
		}
	}
	return uses
}

// duplicateMatters reports whether a leaf's duplicate key is a problem.
func (p *planner) duplicateMatters(leaf *keyspace.Leaf, uses []use) bool {
	if t := uses[leaf.Index]; t.leaf != nil {
		return !t.whole
	}
	return leaf.Renamed() || !p.allowUnused && (leaf.IsTensor() || leaf.Duplicate.IsTensor())
}

func unused(leaf *keyspace.Leaf) problem {
	return problem{Problem: Problem{Kind: Unused, FileKey: leaf.FileKeys(), Key: leaf.Node.Key(), Err: ErrUnused}}
}

func idleRules(space *keyspace.Space) (notes []Problem) {
	for _, rule := range space.Idle {
		if !rule.Required {
			notes = append(notes, idle(rule))
		}
	}
	return notes
}

func idle(rule keyspace.IdleRule) Problem {
	return Problem{Kind: IdleRule, Err: fault.New(fault.ErrNotFound, "%s matches no key", rule.Call)}
}

// buildReport makes the report, if it is wanted or there is an error to hold it.
func (p *planner) buildReport(uses []use) error {
	if len(p.problems) == 0 && p.report == nil {
		return nil
	}
	for i, leaf := range p.space.Leaves {
		switch {
		case uses[i].leaf != nil || !p.allowUnused && mustBeUsed(leaf):
		case p.stop != nil: // a limit or the context cuts the notes short
			p.unlisted++
		default:
			p.addProblem(&p.notes, unused(leaf))
		}
	}
	for _, leaf := range p.unusedHiddenTensors(uses) {
		p.addProblem(&p.notes, unused(leaf))
	}
	hints := newAdviser(p, uses).advise()
	if p.unlisted > 0 {
		hints = append(hints, fmt.Sprintf("%d more problems and notes are not listed", p.unlisted))
	}
	r := Report{File: p.file, Problems: sorted(p.problems), Notes: append(sorted(p.notes), idleRules(p.space)...), Hints: hints}
	if p.report != nil {
		*p.report = r
	}
	if len(r.Problems) == 0 {
		return nil
	}
	return &Error{r}
}

func sorted(problems []problem) (list []Problem) {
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
