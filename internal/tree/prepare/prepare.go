// Package prepare turns what a caller gives to a save into a tree that holds
// only the types of package nested, with the save's options applied.
package prepare

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Rules is what a save's format and its adapters ask of [Tree].
type Rules struct {
	// TypedScalars makes 0-d tensors of Go's sized numbers, such as a float32,
	// instead of the tree's wider numbers.
	TypedScalars bool
	// Text makes a dict of an object from which keys were selected.
	Text bool
	// Flat says that only the tensors of an object will be written.
	Flat bool
	// NoCast leaves CastFloats to the encoder.
	NoCast bool
	// Final says that the tree goes to an encoder and no further, so its tensors may heed the context of the save.
	Final bool
	// Adapt, if set, offers a replacement for a Go value.
	Adapt func(v any) (replacement any, ok bool, err error)
	// Tensor, if set, replaces each tensor, and the options do not apply to it.
	Tensor func(*tensor.Tensor) *tensor.Tensor

	format dispatch.Codec // nil if it is not known
}

// RulesFor returns the rules of a save by c to path, with the adapters that apply to it.
// It also notes the format in the save's origin.
func RulesFor(c dispatch.Codec, path string, typedScalars bool, sc *scope.Scope) Rules {
	sc.Origin.SetFormat(c.Name())
	return Rules{format: c, TypedScalars: typedScalars, Final: true, Adapt: dispatch.NewSaver(c, path, &sc.Options).AdaptForSave}
}

// Tree returns a copy of v as a tree, and the bytes in its tensors. The copy
// keeps sharing and cycles, shares tensors' data, and is within the limit on
// depth along the first way to each container.
func Tree(v any, sc *scope.Scope, rules Rules) (tree any, bytes int64, err error) {
	p := preparer{Rules: rules, scope: sc, done: map[seen]any{}}
	tree, err = p.value(v)
	if err != nil {
		return nil, 0, fault.AtKey(err, strings.Join(p.path, "."))
	}
	if rules.Final {
		noteSources(sc, p.arrays)
	}
	if sc.TensorsOnly {
		tree, err = tensorsOnly(tree, sc)
		if err != nil {
			return nil, 0, err
		}
	}
	bytes, err = array.CheckTotal(&sc.Limits, 0, p.arrays)
	return tree, bytes, err
}

// noteSources tells a save which loads its arrays come from.
func noteSources(sc *scope.Scope, arrays []*array.Array) {
	var last *scope.Scope
	for _, s := range array.Sources(arrays...) {
		if from := s.Scope(); from != last {
			sc.Origin.AddLoad(from.Origin)
			last = from
		}
	}
}

type preparer struct {
	Rules
	scope                      *scope.Scope
	done                       map[seen]any
	path                       []string // left as it is by an error
	depth                      int
	steps                      int64
	intBytes, distinctIntBytes int64 // of big integers
	arrays                     []*array.Array
	alive                      []any // adapters' results, whose addresses are in done
}

// seen needs the type because a pointer to an array has the address of its first element.
type seen struct {
	id  walk.ID
	typ any
}

func (p *preparer) child(key string, v any) (any, error) {
	p.path = append(p.path, key)
	v, err := p.value(v)
	if err == nil {
		p.path = p.path[:len(p.path)-1]
	}
	return v, err
}

func (p *preparer) value(v any) (any, error) {
	p.steps++
	if err := p.scope.Poll(p.steps); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil, bool, int64, float64, complex128, string, []byte:
		return v, nil
	case *big.Int:
		if v == nil {
			return nil, nil
		} else if v.IsInt64() {
			return v.Int64(), nil
		}
		return v, p.countInteger(v)
	}
	if walk.IsNilPointer(v) {
		return nil, nil
	}
	at := seenAs(v)
	if copied, ok := p.done[at]; ok {
		return copied, nil
	}
	if t, ok := v.(*tensor.Tensor); ok {
		prepared, err := p.tensor(t)
		p.done[at] = prepared
		return prepared, err
	}
	if err := p.scope.Reserve(containerBytes + copyBytes(v)); err != nil {
		return nil, err
	}
	p.depth++
	defer func() { p.depth-- }()
	return p.container(v, at)
}

// enter notes a container's copy before it is filled, which closes cycles.
func (p *preparer) enter(at seen, copied any) error {
	if at != (seen{}) {
		p.done[at] = copied
	}
	if err := p.scope.Limits.CheckDepth(p.depth); err != nil {
		p.path = p.path[:min(len(p.path), 8)]
		return err
	}
	return nil
}

func (p *preparer) container(v any, at seen) (any, error) {
	var copied any
	var fill func() error
	switch v := v.(type) {
	case *nested.Dict:
		d := new(nested.Dict)
		copied, fill = d, func() error { return p.fillDict(d, v) }
	case *nested.List:
		l := &nested.List{Items: make([]any, len(v.Items))}
		copied, fill = l, func() error {
			return firstError(p.fill(l.Items, v.Items), func() error { return into(p, &l.Origin, v.Origin) })
		}
	case nested.Tuple:
		t := make(nested.Tuple, len(v))
		copied, fill = t, func() error { return p.fill(t, v) }
	case *nested.Set:
		s := &nested.Set{Frozen: v.Frozen}
		copied, fill = s, func() error { return p.fillSet(s, v) }
	case *nested.Object:
		if p.Text && walk.Tree.Edited(v) {
			d := Entries(v)
			p.alive = append(p.alive, d)
			return p.container(d, at)
		}
		if p.Flat && v.IsModule() {
			p.scope.Origin.PassOver("all of a module but its state_dict")
		}
		o := new(*v)
		copied, fill = o, func() error { return p.fillObject(o, v) }
	default:
		return p.goValue(v, at)
	}
	return copied, firstError(p.enter(at, copied), fill)
}

// firstError returns err or, if that is nil, runs the steps until one fails.
func firstError(err error, steps ...func() error) error {
	for _, step := range steps {
		if err == nil {
			err = step()
		}
	}
	return err
}

// into prepares a part of a container that has no path of its own.
func into[T any](p *preparer, dst *T, src T) error {
	// Such a part adds no depth, except for an object: those can form an endless chain.
	if _, chained := any(src).(*nested.Object); !chained {
		p.depth--
		defer func() { p.depth++ }()
	}
	v, err := p.value(src)
	*dst, _ = v.(T)
	return err
}

func (p *preparer) fill(dst, src []any) (err error) {
	for i := 0; i < len(src) && err == nil; i++ {
		dst[i], err = p.child(strconv.Itoa(i), src[i])
	}
	return err
}

func (p *preparer) fillDict(dst, src *nested.Dict) error {
	dst.Grow(src.Len())
	for key, value := range src.All() {
		if err := p.entry(dst, key, value); err != nil {
			return err
		}
	}
	if src.Origin == nil {
		return nil
	}
	// No format has a place for a dict's extras, so they become entries.
	for key, value := range src.Origin.Extras.All() {
		if err := p.entry(dst, key, value); err != nil {
			return err
		}
	}
	// An origin's items are the file's metadata, which the options leave alone.
	origin := new(*src.Origin)
	origin.DictItems = nil
	origin.Extras = nil
	p.alive = append(p.alive, origin)
	if err := into(p, &dst.Origin, origin); err != nil {
		return err
	}
	dst.Origin.DictItems = src.Origin.DictItems
	return nil
}

func (p *preparer) entry(dst *nested.Dict, key, value any) error {
	key, err := p.key(key)
	if err != nil {
		return err
	}
	name, ok := key.(string)
	if !ok {
		name = nested.Repr(key)
	}
	if _, taken := dst.Get(key); taken {
		return fault.New(fault.ErrAmbiguous, "two keys become %s", fault.Quote(name))
	}
	value, err = p.child(name, value)
	dst.Set(key, value)
	return err
}

func (p *preparer) key(key any) (any, error) {
	defer func(typed bool) { p.TypedScalars = typed }(p.TypedScalars)
	p.TypedScalars = false
	if err := checkKey(key, p.scope); err != nil {
		return nil, err
	}
	return p.value(key)
}

func (p *preparer) fillSet(dst, src *nested.Set) error {
	for member := range src.All() {
		member, err := p.key(member)
		if err != nil {
			return err
		}
		dst.Add(member)
	}
	return nil
}

func (p *preparer) fillObject(dst, src *nested.Object) error {
	dst.Args, dst.ListItems = slices.Clone(src.Args), slices.Clone(src.ListItems)
	return firstError(into(p, &dst.Callee, src.Callee),
		func() error { return p.fill(dst.Args, src.Args) },
		func() error { return into(p, &dst.Keywords, src.Keywords) },
		func() error { return into(p, &dst.State, src.State) },
		func() error { return into(p, &dst.DictItems, src.DictItems) },
		func() error { return p.fillExtras(dst, src) },
		func() error { return p.fill(dst.ListItems, src.ListItems) })
}

// fillExtras gives the copy a snapshot of its own, unless that would hide an edit.
func (p *preparer) fillExtras(dst, src *nested.Object) error {
	err := into(p, &dst.Extras, src.Extras)
	if dst.Extras != nil && !walk.Tree.ExtrasEdited(src) {
		walk.Tree.SnapshotExtras(dst)
	}
	return err
}

func (p *preparer) tensor(t *tensor.Tensor) (*tensor.Tensor, error) {
	if p.Tensor != nil {
		return p.Tensor(t), p.scope.Reserve(tensorBytes)
	}
	a := (*array.Array)(t).ResolveDuring(p.scope)
	err := a.Broken()
	if p.scope.Densify && a.Sparse() != nil {
		a = a.Dense()
	} else if p.scope.Densify && (a.Quantization() != nil || a.DType().IsBlock()) {
		a, err = a.Dequantize()
	}
	if err == nil && p.scope.CastFloats != "" && p.NoCast {
		err = checkCast(p.scope.CastFloats)
	} else if err == nil && p.scope.CastFloats != "" {
		a, err = CastFloats(a, p.scope.CastFloats)
	}
	if err == nil {
		err = p.scope.Reserve(a.Footprint() + tensorBytes)
	}
	if err != nil {
		return nil, err
	}
	if p.Final {
		a = a.Under(p.scope)
	}
	if s := a.Sparse(); s != nil {
		p.arrays = append(p.arrays, s.Indices, s.Values)
	} else {
		p.arrays = append(p.arrays, a)
	}
	return (*tensor.Tensor)(a), nil
}
