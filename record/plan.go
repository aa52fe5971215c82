package record

import (
	"reflect"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// planner matches keys with a destination. It reads no tensor and changes no
// field, but notes what commit has to do.
type planner struct {
	*settings
	plan
	space *keyspace.Space
	owned *source.File // the file, if it is about to be closed
	// workLeft is how many more values may be planned. A recursive type with two
	// fields for one key would otherwise double them at each level.
	workLeft                     int64
	stop                         error // why planning ended early: a limit, or the context
	steps, copied, unpackedItems int64 // see budget.go

	folded          map[*node]map[string][]*node
	activeFallbacks map[visit]bool // to stop a fallback from recursing
	chosen          map[visit]choice
	bestFits        map[reflect.Type]converterFit
	arrays          map[arrayID]*tensor.Tensor
	records         map[*storage.Storage]bool // of the structured arrays whose columns are taken
	jsonBytes       int                       // given to UnmarshalJSON methods so far
}

// plan only grows, so that a copy of it can undo a trial.
type plan struct {
	problems []problem
	notes    []problem // problems that an option or a tag allows
	unlisted int       // problems and notes past maxListed
	taken    []use
	claims   []claim
	fills    []*fill
	tensors  []*assignment
	kept     []any      // trees that go to the caller
	late     []lateCall // run once the tensors are read; these may fail
	sets     []func()   // assignments, which run last, inner values first
}

type node = keyspace.Node

type visit struct {
	n *node
	t reflect.Type
}

// use records that a field used a leaf, perhaps as part of a whole container.
type use struct {
	leaf  *keyspace.Leaf
	at    *place
	whole bool
}

// maxHops ends the descent into a type such as "type P *P".
const maxHops = 32

var (
	tensorType  = reflect.TypeFor[*tensor.Tensor]()
	treePackage = reflect.TypeFor[nested.Dict]().PkgPath()
)

func isTensorType(t reflect.Type) bool { return t == tensorType || t == tensorType.Elem() }

// isTreeType reports whether t is one of package nested's containers.
func isTreeType(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath() == treePackage && (t.Kind() == reflect.Struct || t.Kind() == reflect.Slice)
}

// isNone reports whether a field of type t gets None from n. If n is also a prefix
// of other keys, a struct, map, slice or array gets those instead.
func isNone(n *node, t reflect.Type) bool {
	if !n.Scalar() {
		return false
	} else if v := reflect.ValueOf(n.Leaf.Value); v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		return false
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	kind := t.Kind()
	return len(n.Children) == 0 || isTensorType(t) || isTreeType(t) ||
		kind != reflect.Struct && kind != reflect.Map && kind != reflect.Slice && kind != reflect.Array
}

// decode plans to put what is at n into s.
func (p *planner) decode(n *node, s slot) {
	t := s.v.Type()
	switch kind := t.Kind(); {
	case !p.visit(n):
	case s.hops > maxHops:
		p.reject(n, s, fault.Type("the type %v refers only to itself, so it can hold no value", t))
	case p.decodeAlias(n, s):
	case isNone(n, t):
		p.decodeNone(n, s)
	case p.wouldWriteToView(n, s.v):
		p.decodeAnew(s, func(made slot) { p.decode(n, made) })
	case p.decodeCustom(n, s), p.decodeObject(n, s):
	case isTensorType(t):
		p.decodeTensor(n, s)
	case kind == reflect.Interface:
		p.decodeInterface(n, s)
	case isTreeType(t):
		p.decodeTree(n, s)
	case kind == reflect.Pointer:
		p.decode(n, p.deref(s))
	case n.Tensors == 0 && s.layout == nil && hasJSONMethod(t):
		p.decodeJSON(n, s)
	default:
		p.decodeBuiltIn(n, s)
	}
}

// decodeBuiltIn fills a struct, a map, a slice, an array or a scalar.
func (p *planner) decodeBuiltIn(n *node, s slot) {
	t := s.v.Type()
	switch kind := t.Kind(); {
	case p.decodeStructured(n, s), p.decodeElements(n, s):
	case isOpaqueObject(n):
		p.mismatch(n, s)
	case kind == reflect.Struct && t != bigIntType:
		p.decodeStruct(n, s)
	case kind == reflect.Map:
		p.decodeMap(n, s)
	case kind == reflect.Slice, kind == reflect.Array:
		p.decodeList(n, s)
	default:
		p.decodeScalar(n, s)
	}
}

func (p *planner) decodeNone(n *node, s slot) {
	switch kind := s.v.Kind(); {
	case s.optional:
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map, kind == reflect.Interface:
		p.set(s, reflect.Zero(s.v.Type()))
	case p.decodeCustom(n, s):
	case !p.allowMissing:
		p.reject(n, s, fault.Type("None does not go into %v; use a pointer, or tag the field optional", s.v.Type()))
	}
	p.markUsed(n, s)
}

// deref returns the slot that s points to, which is new if s is nil.
func (p *planner) deref(s slot) slot {
	if !s.v.IsNil() {
		if s.hops == 0 {
			p.claim(s.v, s.at)
		}
		return s.inside(s.v.Elem(), false)
	}
	p.reserve(int64(s.v.Type().Elem().Size())) // a failure ends the next step
	made := reflect.New(s.v.Type().Elem())
	p.set(s, made)
	return s.inside(made.Elem(), true)
}

// set assigns v to s: now if s is not yet part of the destination, and otherwise
// at commit. Whatever is still to be filled in v must be behind a reference.
func (p *planner) set(s slot, v reflect.Value) {
	if s.fresh {
		s.v.Set(v)
	} else {
		p.setLater(s.v, v)
	}
}

// setLater copies v to dst once all that was planned before has been done.
func (p *planner) setLater(dst, v reflect.Value) { p.sets = append(p.sets, func() { dst.Set(v) }) }

// markUsed marks n's own leaf as used.
func (p *planner) markUsed(n *node, s slot) {
	if n.Leaf != nil && n.Leaf.Index >= 0 {
		p.taken = append(p.taken, use{n.Leaf, s.at, false})
	}
}

// markAllUsed marks as used all that n's Value holds.
func (p *planner) markAllUsed(n *node, s slot, whole bool) {
	if n.Scalar() {
		p.markUsed(n, s)
		return
	}
	const useBytes = 48
	p.workLeft -= int64(n.Leaves)
	if !p.reserve(useBytes * int64(n.Leaves)) {
		return
	}
	for leaf := range n.All() {
		if leaf.Index >= 0 {
			p.taken = append(p.taken, use{leaf, s.at, whole})
		}
	}
}

// enter reports whether n has keys or items to look at, and marks it used if it is
// an empty or a packed container.
func (p *planner) enter(n *node, s slot) bool {
	if !n.Scalar() {
		p.markUsed(n, s)
	} else if len(n.Children) == 0 {
		p.mismatch(n, s)
		return false
	}
	return true
}

func (p *planner) decodeInterface(n *node, s slot) {
	if types, ok := p.variants[s.v.Type()]; ok {
		p.decodeVariant(n, s, types)
	} else if held := s.v.Elem(); holdsStruct(held) {
		p.decode(n, p.deref(slot{v: held, at: s.at, layout: s.layout, hops: s.hops}))
	} else {
		p.decodeTree(n, s)
	}
}

// holdsStruct reports whether v points to one of the caller's own structs.
func holdsStruct(v reflect.Value) bool {
	return v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct &&
		!isTreeType(v.Type()) && v.Type() != tensorType && v.Type().Elem() != bigIntType
}

// decodeTree assigns the tree's own value. Only CastFloats makes it copy the containers.
func (p *planner) decodeTree(n *node, s slot) {
	tree, err := n.Value()
	if _, isTensor := tree.(*tensor.Tensor); err == nil && p.castFloats != "" && n.Tensors > 0 && !isTensor {
		tree, err = p.castTree(tree, n, s)
	}
	v := reflect.ValueOf(tree)
	if v.Kind() == reflect.Pointer && v.Type().Elem() == s.v.Type() {
		v = v.Elem()
	}
	switch {
	case err != nil:
		p.reject(n, s, err)
		return
	case !v.IsValid() || !v.Type().AssignableTo(s.v.Type()):
		p.mismatch(n, s)
		return
	case v.Type() == tensorType:
		p.decodeTensor(n, s)
		return
	case p.rejectLayout(n, s):
		return
	default:
		p.kept = append(p.kept, tree)
		p.set(s, v)
	}
	p.markAllUsed(n, s, true)
}

// mismatch handles a value that no built-in rule can put into s: it tries a
// default converter, and otherwise reports a problem.
func (p *planner) mismatch(n *node, s slot) {
	if p.decodeByDefault(n, s) {
		return
	}
	t := s.v.Type()
	advice := ""
	switch element, _ := prepare.Element(t); {
	case t.Kind() == reflect.Interface:
		advice = "; name its types with record.Variants, or give a record.Converter" + p.registered()
	case element.PkgPath() != "" && n.Tensors > 0 && n.Scalar() || len(p.converters) > 0:
		advice = "; it needs a record.Converter" + p.registered()
	}
	p.reject(n, s, fault.Type("%s does not go into %v%s", describe(n), t, advice))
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
