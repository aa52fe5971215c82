package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

// structure walks two trees side by side, and pairs what their listed leaves do not
// show: the kinds of containers, classes, arguments, states and a module's settings.
type structure struct {
	likeness likeness
	listed   *listedPairs
	visited  map[[2]any]bool
	depth    int
	pairs    []pair
	kept     keptLeaves
	err      error
}

// opaque stands in a pair for an object whose value was not decoded, or for its counterpart.
type opaque struct{ class nested.Global }

// unlistedPairs returns the pairs at and below path that listed lacks.
func unlistedPairs(in *input, path string, a, b any, l likeness, listed *listedPairs) ([]pair, error) {
	s := structure{likeness: l, listed: listed, visited: map[[2]any]bool{}, kept: keptLeaves{in: in}}
	s.values([]byte(path), a, b)
	return s.pairs, s.err
}

func (s *structure) add(path []byte, a, b any) {
	if s.err != nil {
		return
	}
	s.err = s.kept.reserve(int64(len(path)))
	s.pairs = append(s.pairs, pair{path: string(path), a: a, b: b, likeness: s.likeness, unlisted: true})
}

// extend is join in place. The walk is depth first, so its levels can share
// one buffer; a string for each would take memory in the square of the depth.
func extend(path []byte, segment string) []byte {
	if len(path) > 0 {
		path = append(path, '.')
	}
	return append(path, segment...)
}

// enter reports whether two containers are met for the first time.
func (s *structure) enter(a, b any) bool {
	const maxDepth = 10_000 // keeps the recursion within the stack
	if s.depth > maxDepth {
		s.err = errors.New("values are nested too deeply to compare")
	}
	key := [2]any{identity(a), identity(b)}
	seen := s.visited[key]
	s.visited[key] = true
	return !seen && s.err == nil
}

func (s *structure) values(path []byte, a, b any) {
	if isTensor(a) && isTensor(b) && s.likeness != unlike {
		s.tensorAttributes(path, a, b)
	}
	if s.listed.covers(path, a, b) {
		return
	}
	if !isContainer(a) || !isContainer(b) {
		if neither := !isContainer(a) && !isContainer(b); neither || !s.listed.explains(path) {
			s.add(path, a, b)
		}
		return
	}
	if !s.enter(a, b) {
		return
	}
	s.depth++
	defer func() { s.depth-- }()
	objectA, _ := a.(*nested.Object)
	objectB, _ := b.(*nested.Object)
	if objectA != nil && objectB != nil {
		s.objects(path, objectA, objectB)
		return
	}
	if s.likeness != unlike && !s.listed.mayBeRebuilt(path, a) {
		s.kinds(path, a, b)
	}
	s.children(path, a, b, false)
	s.children(path, extrasOf(a), extrasOf(b), false)
}

// tensorAttributes pairs what Python code set on two tensors.
func (s *structure) tensorAttributes(path []byte, a, b any) {
	ownA, ownB := attributesOf(a), attributesOf(b)
	if ownA.Len()+ownB.Len() == 0 || !s.enter(a, b) {
		return
	}
	s.depth++
	defer func() { s.depth-- }()
	if ownA.Len() > 0 && ownB.Len() > 0 {
		s.children(path, ownA, ownB, false)
	} else { // state_dict() and detach() leave them behind
		s.add(path, form{"the attributes " + keysOf(ownA), true}, form{"the attributes " + keysOf(ownB), true})
	}
}

func (s *structure) kinds(path []byte, a, b any) {
	kindA, kindB := kindOf(a, s.likeness), kindOf(b, s.likeness)
	if kindA != kindB {
		s.add(path, form{kindA, isMapping(a)}, form{kindB, isMapping(b)})
	}
	if pythonOrigin(a) != nil && pythonOrigin(b) != nil && isReordered(a, b) {
		s.add(path, form{"the keys " + keysOf(a), true}, form{"the keys " + keysOf(b), true})
	}
	// A state dict's _metadata has the versions by which PyTorch reads it.
	stateA, stateB := stateOf(a), stateOf(b)
	if stateA != nil && stateB != nil {
		s.values(path, stateA, stateB)
	} else if (stateA != nil || stateB != nil) && kindA == kindB {
		s.add(path, form{"the attributes " + keysOf(stateA), true}, form{"the attributes " + keysOf(stateB), true})
	}
}

func (s *structure) objects(path []byte, a, b *nested.Object) {
	// Only Python's formats have objects, and those keep all that is inside one.
	defer func(outer likeness) { s.likeness = outer }(s.likeness)
	if s.likeness == unlike {
		s.likeness = bothPython
	}
	if classA, classB := kindOf(a, s.likeness), kindOf(b, s.likeness); classA != classB {
		s.add(path, form{text: classA}, form{text: classB})
	}
	if a.Opaque || b.Opaque {
		s.add(path, opaque{a.Class}, opaque{b.Class})
		return
	}
	if a.Callee != nil || b.Callee != nil {
		s.values(extend(path, calleeSegment), orNil(a.Callee), orNil(b.Callee))
	}
	s.arguments(path, a, b)
	s.children(extend(path, keywordsSegment), orEmpty(a.Keywords), orEmpty(b.Keywords), false)
	ownA, slotsA, okA := attributes(a)
	ownB, slotsB, okB := attributes(b)
	if okA && okB {
		s.children(path, ownA, ownB, a.IsModule() && b.IsModule())
		s.children(path, slotsA, slotsB, false)
	} else {
		s.values(extend(path, stateSegment), a.State, b.State)
	}
	s.children(path, orEmpty(a.DictItems), orEmpty(b.DictItems), false)
	s.children(path, nested.Tuple(a.ListItems), nested.Tuple(b.ListItems), false)
}

// arguments pairs those of two objects, under the paths that ls has for them.
func (s *structure) arguments(path []byte, a, b *nested.Object) {
	argsA, argsB := slices.Clone(a.Args), slices.Clone(b.Args)
	alone := a.State == nil && b.State == nil && len(argsA) > 0 && len(argsB) > 0
	switch {
	case alone && a.IsModule() && b.IsModule():
		// The first is the module that torch.compile wraps, or the attributes of one from torch.fx.
		if isModule(argsA[0]) {
			s.values(extend(path, compiledSegment), argsA[0], argsB[0])
		} else {
			s.children(path, argsA[0], argsB[0], true)
		}
		argsA[0] = nil
		argsB[0] = nil
	case alone && a.ListItems == nil && a.DictItems == nil && a.Class.Module != "torch.return_types" && s.listed.explains(extend(path, "0")):
		s.children(path, argsA, argsB, false)
		return
	}
	s.children(extend(path, argsSegment), argsA, argsB, false)
}

// children pairs what two containers hold under the same keys. If they are the
// attributes of modules, the dicts that make up a state_dict add nothing to a path.
func (s *structure) children(path []byte, a, b any, ofModules bool) {
	as, bs := childrenOf(a), childrenOf(b)
	matches, unmatched := match(as, bs, func(c child) string { return c.id })
	for i, c := range as {
		if matches[i] < 0 {
			s.alone(path, c, b, false)
			continue
		}
		other := bs[matches[i]]
		if ofModules && slices.Contains([]string{"_parameters", "_buffers", "_modules"}, c.segment) {
			s.children(path, c.value, other.value, false)
			if c.segment == "_modules" && isReordered(c.value, other.value) { // a Sequential runs them in order
				s.add(path, form{text: "the layers " + keysOf(c.value)}, form{text: "the layers " + keysOf(other.value)})
			}
		} else {
			s.values(extend(path, c.segment), c.value, other.value)
		}
		if isContainer(c.key) {
			s.values(extend(path, c.segment), c.key, other.key)
		}
	}
	for _, i := range unmatched {
		s.alone(path, bs[i], a, true)
	}
}

// alone handles a child whose key the other container lacks.
func (s *structure) alone(parent []byte, c child, other any, inB bool) {
	path := extend(parent, c.segment)
	inOrder := func(own, others any) (a, b any) {
		if inB {
			return others, own
		}
		return own, others
	}
	listed := s.listed.explains(path)
	switch {
	case s.listed.isUnmatched(path):
	case s.likeness == unlike || c.ofModule || isModule(other) || s.listed.isRemapped() && (listed || isModule(c.value)):
		// One may nest what the other keeps flat, and a layer without weights has no key in a state dict.
		if !isContainer(c.value) || !strings.Contains(c.segment, ".") {
			return
		}
		if found, ok := nested.Lookup(other, c.segment); ok {
			a, b := inOrder(c.value, found)
			s.values(path, a, b)
		}
	case listed:
		a, b := inOrder(form{text: "the key " + nested.Repr(c.key)}, form{text: "other keys for the same paths"})
		s.add(path, a, b)
	default:
		a, b := inOrder(c.value, absent{})
		s.add(path, a, b)
	}
}
