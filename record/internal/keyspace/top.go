package keyspace

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// part is a value under the top-level key. With flat keys there is one for each.
type part struct {
	value     any
	whole     bool   // its path is the top-level key
	rest      string // otherwise, the rest of its path
	source    step
	ancestors []walk.ID
}

// search finds the parts without entering anything else.
type search struct {
	parts     []part
	extras    bool     // it looks among those too
	reached   int      // the longest prefix of the top-level key that exists, in bytes
	nextNames []string // the segments after that prefix, for the error
}

const (
	maxListed = 12
	// maxSearched bounds the containers searched, which shared containers can multiply.
	maxSearched = 1 << 10
)

func partsUnder(tree any, key string) ([]part, error) {
	if key == "" {
		return []part{{value: tree, whole: true, source: step{root: true}}}, nil
	}
	var s search
	budget := maxSearched
	s.enter(tree, &step{root: true}, nil, key, 0, &budget)
	if len(s.parts) == 0 {
		s = search{extras: true}
		s.enter(tree, &step{root: true}, nil, key, 0, &budget)
	}
	if budget < 0 {
		return nil, fault.AtKey(fault.New(fault.ErrAmbiguous, "more than %d containers are on this path", maxSearched), key)
	}
	if len(s.parts) > 0 {
		return s.parts, nil
	}
	where, keys := "the root", "no keys"
	if s.reached > 0 {
		where = fault.Quote(key[:s.reached-1])
	}
	for i, name := range s.nextNames {
		s.nextNames[i] = fault.Quote(name)
		if i == maxListed {
			s.nextNames[i] = "..."
		}
	}
	if len(s.nextNames) > 0 {
		keys = strings.Join(s.nextNames, ", ")
	}
	return nil, fault.AtKey(fault.New(fault.ErrNotFound, "the top-level key is not there; %s has %s", where, keys), key)
}

// enter looks in container for top[from:].
func (s *search) enter(container any, at *step, ancestors []walk.ID, top string, from int, budget *int) {
	children, ok := nested.Children(container)
	*budget--
	if !ok || *budget < 0 {
		return
	}
	s.recordPrefix(from, "", false)
	ancestors = append(slices.Clip(ancestors), walk.IDOf(container))
	want := top[from:]
	if s.extras {
		children = withExtras(container, children)
	}
	for key, child := range children {
		source := step{before: at, key: key}
		switch {
		case key == want:
			s.parts = append(s.parts, part{value: child, whole: true, source: source, ancestors: ancestors})
		case startsWith(key, want):
			s.parts = append(s.parts, part{value: child, rest: key[len(want)+1:], source: source, ancestors: ancestors})
		case startsWith(want, key):
			s.recordPrefix(from+len(key)+1, "", false)
			s.enter(child, new(source), ancestors, top, from+len(key)+1, budget)
		default:
			common := 0
			for i := 0; i < min(len(key), len(want)) && key[i] == want[i]; i++ {
				if key[i] == '.' {
					common = i + 1
				}
			}
			name, _, _ := strings.Cut(key[common:], ".")
			s.recordPrefix(from+common, name, true)
		}
	}
}

func startsWith(key, segments string) bool {
	return len(key) > len(segments) && key[len(segments)] == '.' && strings.HasPrefix(key, segments)
}

func (s *search) recordPrefix(reached int, name string, named bool) {
	if reached > s.reached {
		s.reached = reached
		s.nextNames = nil
	}
	if named && reached == s.reached && len(s.nextNames) <= maxListed && !slices.Contains(s.nextNames, name) {
		s.nextNames = append(s.nextNames, name)
	}
}
