package keyspace

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// part is a value under the top-level key. With flat keys, each key gives one.
type part struct {
	value     any
	whole     bool   // its path is exactly the top-level key
	rest      string // otherwise, its path after that key
	extra     bool   // it is an extra that is listed beside flat keys
	source    step
	ancestors []walk.ID
}

// search finds the parts. It enters only the containers on the way to them.
type search struct {
	top      string
	extras   bool // extras are searched too
	searched int  // containers, which shared references can multiply
	parts    []part
	err      error // of reading a value on the way

	// For the error.
	reached   int      // the length of the longest prefix of top that exists
	nextNames []string // the segments that follow that prefix, quoted
}

func partsUnder(tree any, key string) ([]part, error) {
	if key == "" {
		return []part{{value: tree, whole: true, source: step{root: true}}}, nil
	}
	s := search{top: key}
	s.enter(tree, &step{root: true}, nil, 0)
	if s.err != nil {
		return nil, s.err
	}
	if len(s.parts) == 0 {
		s = search{top: key, extras: true, searched: s.searched}
		s.enter(tree, &step{root: true}, nil, 0)
	}
	if s.searched > maxSearched {
		return nil, fault.AtKey(fault.New(fault.ErrAmbiguous, "more than %d containers are on this path", maxSearched), key)
	}
	if len(s.parts) > 0 {
		return s.parts, nil
	}
	where, keys := "the root", cmp.Or(strings.Join(s.nextNames, ", "), "no keys")
	if s.reached > 0 {
		where = fault.Quote(key[:s.reached-1])
	}
	return nil, fault.AtKey(fault.New(fault.ErrNotFound, "the top-level key was not found; %s has %s", where, keys), key)
}

const maxSearched = 1 << 10

// enter looks in container for top[from:].
func (s *search) enter(container any, at *step, ancestors []walk.ID, from int) {
	children, ok := walk.Tree.ChildrenUnread(container)
	s.searched++
	s.reach(from)
	if !ok || s.searched > maxSearched {
		return
	}
	ancestors = append(slices.Clip(ancestors), walk.IDOf(container))
	want := s.top[from:]
	try := func(key string, child any) {
		source := step{before: at, key: key}
		if key == want || startsWith(key, want) || startsWith(want, key) {
			var err error
			child, err = walk.Read(child)
			s.err = cmp.Or(s.err, err)
		}
		switch {
		case key == want:
			s.parts = append(s.parts, part{value: child, whole: true, source: source, ancestors: ancestors})
		case startsWith(key, want):
			s.parts = append(s.parts, part{value: child, rest: key[len(want)+1:], source: source, ancestors: ancestors})
		case startsWith(want, key):
			s.enter(child, new(source), ancestors, from+len(key)+1)
		default:
			s.noteMiss(key, from)
		}
	}
	for key, child := range children {
		try(key, child)
	}
	if s.extras {
		extras, _ := walk.Tree.Extras(container)
		for _, m := range extras {
			try(m.Key, m.Value)
		}
	} else if d, ok := container.(*nested.Dict); ok && d.Origin != nil {
		for key, value := range d.Origin.Extras.All() {
			if key, _ := key.(string); startsWith(key, want) {
				try(key, value)
				s.parts[len(s.parts)-1].extra = true
			}
		}
	}
}

func startsWith(key, segments string) bool {
	return len(key) > len(segments) && key[len(segments)] == '.' && strings.HasPrefix(key, segments)
}

// reach records that a prefix of top exists.
func (s *search) reach(length int) {
	if length > s.reached {
		s.reached = length
		s.nextNames = nil
	}
}

// noteMiss records the segment at which key departs from top[from:].
func (s *search) noteMiss(key string, from int) {
	const maxListed = 12
	name, rest, more := strings.Cut(key, ".")
	if more && startsWith(s.top[from:], name) {
		s.noteMiss(rest, from+len(name)+1)
		return
	}
	s.reach(from)
	if from < s.reached || len(s.nextNames) > maxListed || slices.Contains(s.nextNames, fault.Quote(name)) {
		return
	}
	s.nextNames = append(s.nextNames, fault.Quote(name))
	if len(s.nextNames) > maxListed {
		s.nextNames[maxListed] = "..."
	}
}
