package keyspace

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// part is a value under the top-level key. Flat keys make many.
type part struct {
	value     any
	whole     bool   // its path is the top-level key
	rest      string // or else, what follows that
	source    step
	ancestors []walk.ID
}

// search finds the parts without entering anything else.
type search struct {
	parts   []part
	reached int      // the most bytes of the top-level key that some path starts with
	there   []string // segments that follow those
}

const (
	maxListed = 12
	// maxWays bounds the ways to one path, which shared containers can multiply.
	maxWays = 1 << 10
)

func partsUnder(tree any, key string) ([]part, error) {
	if key == "" {
		return []part{{value: tree, whole: true, source: step{root: true}}}, nil
	}
	var s search
	ways := maxWays
	s.enter(tree, &step{root: true}, nil, key, 0, &ways)
	if ways < 0 {
		return nil, fault.AtKey(fault.New(fault.ErrAmbiguous, "more than %d containers are on this path", maxWays), key)
	}
	if len(s.parts) > 0 {
		return s.parts, nil
	}
	where, keys := "the root", "no keys"
	if s.reached > 0 {
		where = fault.Quote(key[:s.reached-1])
	}
	for i, name := range s.there {
		if s.there[i] = fault.Quote(name); i == maxListed {
			s.there[i] = "..."
		}
	}
	if len(s.there) > 0 {
		keys = strings.Join(s.there, ", ")
	}
	return nil, fault.AtKey(fault.New(fault.ErrNotFound, "the top-level key is not there; %s has %s", where, keys), key)
}

// enter looks in container for top[from:].
func (s *search) enter(container any, at *step, ancestors []walk.ID, top string, from int, ways *int) {
	children, ok := nested.Children(container)
	if *ways--; !ok || *ways < 0 {
		return
	}
	s.note(from, "", false)
	ancestors = append(slices.Clip(ancestors), walk.IDOf(container))
	want := top[from:]
	for key, child := range children {
		source := step{before: at, key: key}
		switch {
		case key == want:
			s.parts = append(s.parts, part{value: child, whole: true, source: source, ancestors: ancestors})
		case startsWith(key, want):
			s.parts = append(s.parts, part{value: child, rest: key[len(want)+1:], source: source, ancestors: ancestors})
		case startsWith(want, key):
			s.note(from+len(key)+1, "", false)
			s.enter(child, new(source), ancestors, top, from+len(key)+1, ways)
		default:
			common := 0
			for i := 0; i < min(len(key), len(want)) && key[i] == want[i]; i++ {
				if key[i] == '.' {
					common = i + 1
				}
			}
			name, _, _ := strings.Cut(key[common:], ".")
			s.note(from+common, name, true)
		}
	}
}

func startsWith(key, segments string) bool {
	return len(key) > len(segments) && key[len(segments)] == '.' && strings.HasPrefix(key, segments)
}

func (s *search) note(reached int, name string, named bool) {
	if reached > s.reached {
		s.reached, s.there = reached, nil
	}
	if named && reached == s.reached && len(s.there) <= maxListed && !slices.Contains(s.there, name) {
		s.there = append(s.there, name)
	}
}
