package tensortest

import (
	"errors"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// structure walks two trees side by side, and pairs what their listed leaves do not
// show: the kinds of containers, classes, arguments, states and a module's settings.
type structure struct {
	matcher  *matcher
	likeness likeness
	listed   listedPairs
	visited  map[[2]walk.ID]bool
	depth    int
	pairs    []Pair
	kept     walk.Kept
	err      error
}

// pairStructure returns the pairs at and below p, except those in listed.
func pairStructure(p Pair, listed listedPairs) ([]Pair, error) {
	s := structure{matcher: p.matcher, likeness: p.likeness, listed: listed, visited: map[[2]walk.ID]bool{}}
	s.kept = walk.Kept{Tree: p.Got, Limits: &p.matcher.scope.Limits}
	s.values([]byte(p.Path), p.Got, p.Want)
	return s.pairs, s.err
}

// add adds a pair. A status of 0 leaves the outcome to Compare.
func (s *structure) add(path []byte, a, b any, status Status) {
	if s.err != nil {
		return
	}
	s.err = s.kept.Add(int64(len(path)))
	p := s.matcher.pair(string(path), a, b)
	p.likeness = s.likeness
	p.status = max(p.status, status)
	s.pairs = append(s.pairs, p)
}

// addKeys reports that two containers differ in their keys.
func (s *structure) addKeys(path []byte, what Form, a, b any, status Status) {
	s.add(path, what+keysOf(a), what+keysOf(b), status)
}

// extend appends a segment to a path in place. The walk is depth first, so its levels can
// share one buffer; a string for each would take memory in the square of the depth.
func extend(path []byte, segment string) []byte {
	if len(path) > 0 {
		path = append(path, '.')
	}
	return append(path, segment...)
}

// values pairs a and b if they are leaves, and otherwise what is in them. It enters a pair of containers only once.
func (s *structure) values(path []byte, a, b any) {
	const maxDepth = 10_000 // keeps the recursion within the stack
	tensors := is[*tensor.Tensor](a) && is[*tensor.Tensor](b)
	containers := isContainer(a) && isContainer(b)
	covered := s.listed.covers(path, a, b)
	if !covered && !containers && (!isContainer(a) && !isContainer(b) || !s.listed.hasLeaf(path)) {
		s.add(path, a, b, 0)
	}
	ids := [2]walk.ID{walk.IDOf(a), walk.IDOf(b)}
	if enters := containers && !covered || tensors && s.likeness != unlike; !enters || s.visited[ids] || s.err != nil {
		return
	}
	s.visited[ids] = true
	s.depth++
	defer func() { s.depth-- }()
	switch {
	case s.depth > maxDepth:
		s.err = errors.New("values are nested too deeply to compare")
	case tensors:
		s.tensorAttributes(path, attributesOf(a), attributesOf(b))
	case is[*nested.Object](a) && is[*nested.Object](b):
		s.objects(path, a.(*nested.Object), b.(*nested.Object))
	default:
		s.containers(path, a, b)
	}
}

// tensorAttributes pairs what Python code set on two tensors.
func (s *structure) tensorAttributes(path []byte, a, b *nested.Dict) {
	if a.Len() > 0 && b.Len() > 0 {
		s.children(path, a, b, false)
	} else if a.Len()+b.Len() > 0 { // state_dict() and detach() drop them
		s.addKeys(path, "the attributes ", a, b, Close)
	}
}

func (s *structure) containers(path []byte, a, b any) {
	mayBeRebuilt := s.listed.renamed && s.listed.hasLeaf(path) && (is[*nested.Dict](a) || is[*nested.List](a))
	if isOpaque(a) || isOpaque(b) {
		s.add(path, kindOf(a, s.likeness), kindOf(b, s.likeness), Different)
	} else if s.likeness != unlike && !mayBeRebuilt {
		s.kinds(path, a, b)
	}
	s.children(path, a, b, false)
	s.children(path, originOf(a).Extras, originOf(b).Extras, false)
}

func (s *structure) kinds(path []byte, a, b any) {
	kindA, kindB := kindOf(a, s.likeness), kindOf(b, s.likeness)
	if kindA != kindB && isMapping(a) && isMapping(b) {
		s.add(path, kindA, kindB, Close)
	} else if kindA != kindB {
		s.add(path, kindA, kindB, Different)
	}
	if isDictSubclass(a) && isDictSubclass(b) && isReordered(a, b) {
		s.addKeys(path, "the keys ", a, b, Close)
	}
	// A state dict's _metadata matters: its versions decide how PyTorch loads it.
	stateA, stateB := stateOf(a), stateOf(b)
	if stateA != nil && stateB != nil {
		s.values(path, stateA, stateB)
	} else if (stateA != nil || stateB != nil) && kindA == kindB {
		s.addKeys(path, "the attributes ", stateA, stateB, Close)
	}
}

func (s *structure) objects(path []byte, a, b *nested.Object) {
	// Only Python's formats have objects, and they preserve the structure inside one.
	defer func(outer likeness) { s.likeness = outer }(s.likeness)
	s.likeness = max(s.likeness, bothPython)
	if classA, classB := kindOf(a, s.likeness), kindOf(b, s.likeness); classA != classB {
		s.add(path, classA, classB, Different)
	}
	if a.Opaque || b.Opaque {
		s.add(path, Form(a.Class.String()), Form(b.Class.String()), Unreadable)
		return
	}
	if a.Callee != nil || b.Callee != nil {
		s.values(extend(path, "@callee"), a.Callee, b.Callee)
	}
	s.arguments(path, a, b)
	s.children(extend(path, "@keywords"), a.Keywords, b.Keywords, false)
	ownA, slotsA, okA := attributes(a)
	ownB, slotsB, okB := attributes(b)
	if okA && okB {
		s.children(path, ownA, ownB, a.IsModule() && b.IsModule())
		s.children(path, slotsA, slotsB, false)
	} else {
		s.values(extend(path, "@state"), a.State, b.State)
	}
	s.children(path, a.DictItems, b.DictItems, false)
	s.children(path, a.ListItems, b.ListItems, false)
}

// arguments pairs the arguments of two objects, under the paths that nested.WalkAll gives them.
func (s *structure) arguments(path []byte, a, b *nested.Object) {
	argsA, argsB := slices.Clone(a.Args), slices.Clone(b.Args)
	alone := a.State == nil && b.State == nil && len(argsA) > 0 && len(argsB) > 0
	switch {
	case alone && a.IsModule() && b.IsModule():
		// The first is the module that torch.compile wraps, or the attributes of one from torch.fx.
		if isModule(argsA[0]) {
			s.values(extend(path, "_orig_mod"), argsA[0], argsB[0])
		} else {
			s.children(path, argsA[0], argsB[0], true)
		}
		argsA[0], argsB[0] = nil, nil
	case alone && a.ListItems == nil && a.DictItems == nil && a.Class.Module != "torch.return_types" && s.listed.hasLeaf(extend(path, "0")):
		s.children(path, argsA, argsB, false)
		return
	}
	s.children(extend(path, "@args"), argsA, argsB, false)
}

// children pairs what two containers hold under the same keys. If they are the attributes
// of modules, paths leave out "_parameters", "_buffers" and "_modules", as state_dict does.
func (s *structure) children(path []byte, a, b any, ofModules bool) {
	as, bs := childrenOf(a), childrenOf(b)
	matches, unmatched := matchBy(as, bs, child.id)
	for i, c := range as {
		if matches[i] < 0 {
			s.lone(path, c, a, b, false)
			continue
		}
		other := bs[matches[i]]
		if ofModules && slices.Contains([]string{"_parameters", "_buffers", "_modules"}, c.segment) {
			s.children(path, c.value, other.value, false)
			if c.segment == "_modules" && isReordered(c.value, other.value) { // a Sequential runs them in order
				s.addKeys(path, "the layers ", c.value, other.value, Different)
			}
		} else {
			s.values(extend(path, c.segment), c.value, other.value)
		}
		if isContainer(c.key) {
			s.values(extend(path, c.segment), c.key, other.key)
		}
	}
	for _, i := range unmatched {
		s.lone(path, bs[i], b, a, true)
	}
}

// lone handles a child whose key is in own, but not in other.
func (s *structure) lone(parent []byte, c child, own, other any, inWant bool) {
	path := extend(parent, c.segment)
	inOrder := func(own, others any) (a, b any) {
		if inWant {
			return others, own
		}
		return own, others
	}
	listed := s.listed.hasLeaf(path)
	switch {
	case s.listed.hasLoneLeaf[string(path)]:
	case s.likeness == unlike || isModule(own) || isModule(other) || s.listed.renamed && (listed || isModule(c.value)):
		// One side may nest what the other keeps flat, and a layer without weights has no key in a state dict.
		if !isContainer(c.value) || !strings.Contains(c.segment, ".") {
			return
		}
		if found, ok := nested.Lookup(other, c.segment); ok {
			a, b := inOrder(c.value, found)
			s.values(path, a, b)
		}
	case listed:
		a, b := inOrder(Form("the key "+nested.Repr(c.key)), Form("other keys for the same paths"))
		s.add(path, a, b, Different)
	default:
		a, b := inOrder(c.value, absent{})
		s.add(path, a, b, 0)
	}
}

// listedPairs is an index of the pairs of listed leaves, so that no difference is reported twice.
type listedPairs struct {
	byPath      map[string][]*Pair
	tensors     map[[2]any]bool
	hasLoneLeaf map[string]bool // has each path with a leaf at or below it; true if only one side has that leaf
	renamed     bool
}

func indexPairs(pairs []Pair, renamed bool) listedPairs {
	l := listedPairs{map[string][]*Pair{}, map[[2]any]bool{}, map[string]bool{}, renamed}
	for i, p := range pairs {
		if is[*tensor.Tensor](p.Got) && is[*tensor.Tensor](p.Want) {
			l.tensors[[2]any{p.Got, p.Want}] = true
		} else if !p.isLone() {
			l.byPath[p.Path] = append(l.byPath[p.Path], &pairs[i])
		}
		for path := p.Path; ; path = parentOf(path) {
			if lone, known := l.hasLoneLeaf[path]; known && (lone || !p.isLone()) {
				break
			}
			l.hasLoneLeaf[path] = p.isLone()
		}
	}
	return l
}

// covers reports whether a and b are a listed pair.
func (l listedPairs) covers(path []byte, a, b any) bool {
	if is[*tensor.Tensor](a) && is[*tensor.Tensor](b) {
		return l.tensors[[2]any{a, b}]
	}
	same := func(x, y any) bool {
		id := walk.IDOf(x)
		return id == walk.IDOf(y) && (id != walk.ID{} || sameScalar(x, y) || nested.Repr(x) == nested.Repr(y))
	}
	return slices.ContainsFunc(l.byPath[string(path)], func(p *Pair) bool { return same(p.Got, a) && same(p.Want, b) })
}

// hasLeaf reports whether a leaf is listed at or below path.
func (l listedPairs) hasLeaf(path []byte) bool {
	_, ok := l.hasLoneLeaf[string(path)]
	return ok
}
