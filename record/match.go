package record

import (
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// matcher is the first part of a load. It walks the destination's type beside the
// keys, notes which keys are used, and hands each value and its field to the placer.
//
// The matcher itself chooses the rule for a value, and can undo one that fails.
// Structs, containers, variants and objects each have a matcher of their own, which calls match for the values inside.
type matcher struct {
	find     *finder
	place    *placer
	problems *problemList
	meter    *meter
	custom   *customTypes
	uses     usage

	allowMissing, allowUnused bool

	structs    structMatcher
	containers containerMatcher
	variants   variantMatcher
	objects    objectMatcher
}

func newMatcher(space *keyspace.Space, s *settings, place *placer, problems *problemList) *matcher {
	m := &matcher{
		find:         &finder{root: space.Root, meter: place.meter, custom: &s.custom},
		place:        place,
		problems:     problems,
		meter:        place.meter,
		custom:       &s.custom,
		uses:         usage{place.meter, make([]use, 0, len(space.Leaves))},
		allowMissing: s.allowMissing,
		allowUnused:  s.allowUnused,
	}
	m.structs = structMatcher{matcher: m}
	m.containers = containerMatcher{matcher: m, compact: s.rules.Compact}
	m.variants = variantMatcher{matcher: m}
	m.objects = objectMatcher{matcher: m}
	return m
}

// visit is a key matched with a type.
type visit struct {
	n *node
	t reflect.Type
}

// errMismatch says that a rule does not apply to a value and a type, so the
// next rule is tried. The user never sees it.
var errMismatch = errors.New("no rule applies")

func isMismatch(err error) bool { return errors.Is(err, errMismatch) }

// match plans to put the value at n into s, or reports why it cannot.
func (m *matcher) match(n *node, s slot) {
	switch {
	case !m.meter.visit(n):
	case n.HasUnread && !m.takesOnlyFields(n, s.v.Type()):
		m.meter.readAll(n)
	default:
		m.settle(n, s, m.dispatch(n, s))
	}
}

// takesOnlyFields reports whether a value of type t takes from the group n only the keys that its fields name.
func (m *matcher) takesOnlyFields(n *node, t reflect.Type) bool {
	t = pointee(t)
	return n.Leaf == nil && t.Kind() == reflect.Struct && !structs.Opaque(t) && !m.custom.converts(t) && !hasJSONMethod(t)
}

// settle handles the error that a rule returned. A mismatch goes to the default converter, if there is one.
// An error becomes a problem, and its keys count as used, so that one mistake is not reported twice.
func (m *matcher) settle(n *node, s slot, err error) {
	if isMismatch(err) {
		err = m.uses.whole(n, s, m.place.user.convert(n, s, dispatch.Default))
	}
	if isMismatch(err) {
		err = m.custom.mismatchError(n, s.v.Type())
	}
	if err != nil {
		m.problems.reject(failure{site{n, s.at}, err})
		m.uses.addAll(n, s, errors.Is(err, fault.ErrAmbiguous))
	}
}

// dispatch tries the rules in their order of precedence.
func (m *matcher) dispatch(n *node, s slot) error {
	t := s.v.Type()
	switch {
	case s.hops > maxHops:
		return errEndlessType(t)
	case n.IsAlias():
		expanded, err := keyspace.Expand(n)
		if err == nil {
			m.uses.add(n, s)
			m.match(expanded, s)
		}
		return err
	case isOnlyRow(n, t):
		return m.objects.matchAs(n, s, nested.NewList(n.Leaf.Value))
	case isNone(n, t):
		return m.uses.whole(n, s, m.place.none(n, s, m.allowMissing))
	case wouldWriteToView(n, s.v, m.custom):
		m.place.replace(s, func(made slot) { m.match(n, made) })
		return nil
	}
	if err := m.uses.whole(n, s, m.place.user.fill(n, s)); !isMismatch(err) {
		return err
	}
	if takesRows(n, t) && s.layout == nil {
		return m.attemptOrDefault(n, s, m.objects.matchRows)
	}
	if err := m.objects.matchObject(n, s); !isMismatch(err) {
		return err
	}
	switch kind := t.Kind(); {
	case isTensorType(t):
		return m.uses.each(n, s, m.place.tensors.tensor(n, s))
	case kind == reflect.Interface && m.custom.variants[t] != nil:
		return m.variants.matchVariant(n, s)
	case kind == reflect.Interface && holdsStruct(s.v.Elem()):
		m.match(n, m.place.deref(slot{v: s.v.Elem(), at: s.at, layout: s.layout, hops: s.hops}))
	case kind == reflect.Interface, isTreeType(t):
		return m.uses.whole(n, s, m.place.tree(n, s))
	case kind == reflect.Pointer:
		m.match(n, m.place.deref(s))
	case n.Tensors == 0 && s.layout == nil && hasJSONMethod(t):
		// If the method cannot read this form of value, try the built-in rules, since a save may have used them.
		refused, err := m.place.user.json(n, s)
		if err == nil || refused || len(m.attempt(n, s, m.matchBuiltIn)) > 0 {
			return m.uses.whole(n, s, err)
		}
	default:
		return m.matchBuiltIn(n, s)
	}
	return nil
}

// matchBuiltIn fills a struct, a map, a slice, an array or a scalar.
func (m *matcher) matchBuiltIn(n *node, s slot) error {
	t := s.v.Type()
	if takesColumns(n, t) {
		return m.attemptOrDefault(n, s, m.objects.matchStructured)
	}
	if err := m.uses.each(n, s, m.place.tensors.elements(n, s)); !isMismatch(err) {
		return err
	}
	switch {
	case takesTextAsLists(n, t):
		return m.attemptOrDefault(n, s, m.objects.matchTextAsLists)
	case isOpaqueObject(n):
		return errMismatch
	case t.Kind() == reflect.Struct && t != bigIntType:
		return m.structs.matchStruct(n, s)
	case t.Kind() != reflect.Map && !isListType(t):
		return m.uses.each(n, s, m.place.scalar(n, s))
	case !m.enter(n, s):
		return errMismatch
	case t.Kind() == reflect.Map:
		return m.containers.matchMap(n, s)
	}
	return m.containers.matchList(n, s)
}

// enter reports whether n has keys or items to match. An empty or a packed container counts as used.
func (m *matcher) enter(n *node, s slot) bool {
	if n.Scalar() {
		return len(n.Children) > 0
	}
	m.uses.add(n, s)
	return true
}

// trial runs match, and returns the problems and the uses that it added.
// Undo removes those, and the steps that match added to the plan.
func (m *matcher) trial(match func()) (problems []problem, uses []use, undo func()) {
	plan, list, used := *m.place.plan, *m.problems, m.uses
	match()
	undo = func() { *m.place.plan, *m.problems, m.uses = plan, list, used }
	return m.problems.problems[len(list.problems):], m.uses.list[len(used.list):], undo
}

// attempt runs a rule. If that finds problems, it undoes the rule and returns them.
func (m *matcher) attempt(n *node, s slot, rule func(*node, slot) error) []problem {
	problems, _, undo := m.trial(func() { m.settle(n, s, rule(n, s)) })
	if len(problems) > 0 {
		undo()
	}
	return slices.Clone(problems)
}

// attemptOrDefault runs a rule. If that fails it tries the default converter, and without one reports the rule's problems.
func (m *matcher) attemptOrDefault(n *node, s slot, rule func(*node, slot) error) error {
	problems := m.attempt(n, s, rule)
	if len(problems) == 0 {
		return nil
	}
	if err := m.place.user.convert(n, s, dispatch.Default); !isMismatch(err) {
		return m.uses.whole(n, s, err)
	}
	m.problems.problems = append(m.problems.problems, problems...)
	return m.uses.each(n, s, nil)
}

func errEndlessType(t reflect.Type) error {
	return fault.Type("the type %v refers only to itself, so it can hold no value", t)
}

// isNone reports whether a field of type t gets None from n. If n is also a prefix
// of other keys, a struct, map, slice or array gets those instead.
func isNone(n *node, t reflect.Type) bool {
	if !n.Scalar() {
		return false
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if x, ok := n.Leaf.Value.(float64); ok { // pandas has NaN for a missing string
		return math.IsNaN(x) && t == reflect.TypeFor[string]()
	}
	if n.Leaf.Value != nil && !walk.IsNilPointer(n.Leaf.Value) {
		return false
	}
	takesKeys := t.Kind() == reflect.Struct || t.Kind() == reflect.Map || isListType(t)
	return len(n.Children) == 0 || !takesKeys || isTensorType(t) || isTreeType(t)
}

// holdsStruct reports whether v points to one of the caller's own structs.
func holdsStruct(v reflect.Value) bool {
	return v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct &&
		!isTreeType(v.Type()) && v.Type() != tensorType && v.Type().Elem() != bigIntType
}

// use records that a field took a leaf, perhaps as part of a whole container.
type use struct {
	leaf  *keyspace.Leaf
	at    *fieldPath
	whole bool
}

// usage lists the leaves that fields have taken.
type usage struct {
	meter *meter
	list  []use
}

// add marks n's own leaf as used.
func (u *usage) add(n *node, s slot) {
	if n.Leaf != nil && n.Leaf.Index >= 0 {
		u.list = append(u.list, use{n.Leaf, s.at, false})
	}
}

// addAll marks as used every leaf of n's value.
func (u *usage) addAll(n *node, s slot, whole bool) {
	if n.Scalar() {
		u.add(n, s)
		return
	}
	u.meter.workLeft -= int64(n.Leaves)
	if u.meter.reserve(budget.KeyUse*int64(n.Leaves)) != nil {
		return
	}
	for leaf := range n.All() {
		if leaf.Index >= 0 {
			u.list = append(u.list, use{leaf, s.at, whole})
		}
	}
}

// each marks n's leaves as used by s, unless placing them failed with err. It returns err.
func (u *usage) each(n *node, s slot, err error) error {
	if err == nil {
		u.addAll(n, s, false)
	}
	return err
}

// whole does the same for a field that takes n as one value. Duplicate keys inside that value are allowed.
func (u *usage) whole(n *node, s slot, err error) error {
	if err == nil {
		u.addAll(n, s, true)
	}
	return err
}

// byLeaf returns the use of each leaf of the space. It is zero for an unused leaf.
func (u *usage) byLeaf(space *keyspace.Space) []use {
	uses := make([]use, len(space.Leaves)+len(space.Hidden))
	for _, next := range u.list {
		if first := &uses[next.leaf.Index]; first.leaf == nil || first.whole && !next.whole {
			*first = next
		}
	}
	return uses
}
