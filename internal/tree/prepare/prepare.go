// Package prepare turns the value that a caller saves into a tree that holds
// only the types of package nested, with the save's options applied.
package prepare

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/dispatch"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Rules says how [Tree] converts values for one format.
type Rules struct {
	// TypedScalars turns Go's sized numbers, such as a float32, into 0-d
	// tensors. Otherwise they become the tree's int64 and float64.
	TypedScalars bool
	// Text turns an object into a dict if record.Keep or record.Drop has edited it.
	Text bool
	// Flat says that the format writes only the tensors of an object.
	Flat bool
	// Columns turns a pickled frame into a dict of its columns.
	Columns bool
	// NoCast leaves CastFloats to the encoder.
	NoCast bool
	// Final says that only an encoder will read the tensors, so those reads can use the save's context.
	Final bool
	// Entry says that the tree is only one entry of a file, so decoded tensors cannot be written as they were stored.
	Entry bool
	// KeepCodes says that a later pass follows, so a quantized weight's codes are left as they are, and not refused.
	KeepCodes bool
	// Adapt, if set, may replace any Go value.
	Adapt func(v any) (replacement any, ok bool, err error)
	// Tensor, if set, replaces each tensor. The save's options are then not applied to tensors.
	Tensor func(*tensor.Tensor) *tensor.Tensor

	format dispatch.Codec // nil if it is not known
}

// RulesFor returns the rules for saving to path with c, including the adapters that apply.
// It also records the format in the save's origin.
func RulesFor(c dispatch.Codec, path string, typedScalars bool, sc *scope.Scope) Rules {
	sc.Origin.SetFormat(c.Name())
	return Rules{format: c, TypedScalars: typedScalars, Final: true, Adapt: dispatch.NewSaver(c, path, &sc.Options).AdaptForSave}
}

// Tree returns a copy of v as a tree, and the total size of its tensors. The copy keeps
// shared references and cycles, and copies no elements. The depth limit is checked along
// the first path to each container.
func Tree(v any, sc *scope.Scope, rules Rules) (tree any, bytes int64, err error) {
	p := preparer{Rules: rules, scope: sc, done: map[seen]any{}}
	if rules.Final && rules.format != nil && !rules.Flat {
		p.restorer = &stored.Restorer{Format: rules.format.Name(), Scope: sc}
		tree = p.restored(p.restorer.Root(v))
		p.restorer.Finish(tree, v)
	} else {
		tree = p.value(v)
	}
	if p.Failed() {
		return nil, 0, p.Err()
	}
	if root, ok := tree.(*nested.Dict); ok && rules.Final {
		tree, err = p.chooseForms(root)
		if err != nil {
			return nil, 0, err
		}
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

// noteSources records in the save's origin which loads its arrays come from.
func noteSources(sc *scope.Scope, arrays []*array.Array) {
	var last *scope.Scope
	for _, s := range array.Sources(arrays...) {
		if from := s.Scope(); from != last {
			sc.Origin.AddLoad(from.Origin)
			last = from
		}
	}
}

// preparer copies one tree. After an error its results are invalid.
type preparer struct {
	Rules
	walk.Failure
	scope  *scope.Scope
	done   map[seen]any // the copy of each value prepared so far
	arrays []*array.Array
	depth  int
	steps  int64

	restorer *stored.Restorer // nil if no value is to be written as it was stored
	place    *stored.Replaced // describes the container that is being copied

	hasForms bool // some tensor came with a stored form

	intBytes, distinctIntBytes int64 // the size of big integers, with and without repeats
}

// seen identifies a value. It needs the type because a pointer to an array has the address of its first element.
type seen struct {
	id  walk.ID
	typ any
}

// member prepares v, or what was stored for it. place describes what was loaded where v is.
func (p *preparer) member(v any, place *stored.Replaced) any {
	if p.restorer == nil {
		return p.value(v)
	}
	return p.restored(p.restorer.Restore(v, place))
}

// restored prepares what the restorer has chosen.
func (p *preparer) restored(v any, inner *stored.Replaced, err error) any {
	if p.Fail(err) {
		return nil
	}
	outer := p.place
	p.place = inner
	v = p.value(v)
	p.place = outer
	return v
}

func (p *preparer) value(v any) any {
	p.steps++
	if p.Fail(p.scope.Poll(p.steps)) {
		return nil
	}
	switch v := v.(type) {
	case nil, bool, int64, float64, complex128, string, []byte:
		return v
	case *big.Int:
		return p.integer(v)
	}
	if walk.IsNilPointer(v) {
		return nil
	}
	at := seenAs(v)
	if copied, ok := p.done[at]; ok {
		return copied
	}
	if t, ok := v.(*tensor.Tensor); ok {
		prepared, err := p.tensor(t)
		p.Fail(err)
		p.done[at] = prepared
		return prepared
	}
	if p.Fail(p.scope.Reserve(budget.SavedContainer + copyBytes(v))) {
		return nil
	}
	p.depth++
	defer func() { p.depth-- }()
	return p.container(v, at)
}

// enter records a container's copy before it is filled, so that a cycle can refer to it.
func enter[T any](p *preparer, at seen, copied T) T {
	if at != (seen{}) {
		p.done[at] = copied
	}
	p.Fail(p.scope.Limits.CheckDepth(p.depth))
	return copied
}

func (p *preparer) container(v any, at seen) any {
	switch v := v.(type) {
	case *nested.Dict:
		return p.dict(v, at)
	case *nested.List:
		l := enter(p, at, &nested.List{Items: slices.Clone(v.Items)})
		p.items(l.Items)
		l.Origin = part(p, v.Origin)
		return l
	case nested.Tuple:
		t := enter(p, at, slices.Clone(v))
		p.items(t)
		return t
	case *nested.Set:
		s := enter(p, at, &nested.Set{Frozen: v.Frozen})
		for member := range v.All() {
			s.Add(p.key(member))
		}
		return s
	case *nested.Object:
		return p.object(v, at)
	}
	return p.goValue(v, at)
}

// part prepares a part of a container that has no path of its own, such as an object's state.
func part[T any](p *preparer, v T) T {
	// Such a part does not count as a level, unless it is an object: objects can form an endless chain.
	if _, chained := any(v).(*nested.Object); !chained {
		p.depth--
		defer func() { p.depth++ }()
	}
	prepared, _ := p.value(v).(T)
	return prepared
}

// items prepares the items in place.
func (p *preparer) items(items []any) {
	for i := 0; i < len(items) && !p.Failed(); i++ {
		items[i] = p.member(items[i], p.place.Item(i))
		p.FailedAtIndex(i)
	}
}

func (p *preparer) dict(src *nested.Dict, at seen) *nested.Dict {
	d := enter(p, at, new(nested.Dict))
	d.Grow(src.Len())
	for key, value := range src.All() {
		p.entry(d, key, value)
	}
	if src.Origin == nil {
		return d
	}
	// No format can store a dict's extras, so they become entries.
	for key, value := range src.Origin.Extras.All() {
		p.entry(d, key, value)
	}
	// An origin's DictItems are metadata, to which the options do not apply.
	origin := new(*src.Origin)
	origin.DictItems = nil
	origin.Extras = nil
	d.Origin = part(p, origin)
	if !p.Failed() {
		d.Origin.DictItems = src.Origin.DictItems
	}
	return d
}

func (p *preparer) entry(d *nested.Dict, key, value any) {
	key = p.key(key)
	if p.Failed() {
		return
	}
	if _, taken := d.Get(key); taken {
		p.Fail(fault.New(fault.ErrAmbiguous, "two keys are both saved as %s", fault.Quote(walk.Tree.Segment(key))))
		return
	}
	d.Set(key, p.member(value, p.place.Part(key)))
	p.FailedAt(key)
}

// key prepares a dict's key or a set's member. It returns nil after an error.
func (p *preparer) key(key any) any {
	defer func(typed bool) { p.TypedScalars = typed }(p.TypedScalars)
	p.TypedScalars = false
	if p.Failed() || p.Fail(checkKey(key, p.scope)) {
		return nil
	}
	key = p.value(key)
	if p.Failed() {
		return nil
	}
	return key
}

func (p *preparer) object(src *nested.Object, at seen) any {
	if p.Text && walk.Tree.Edited(src) {
		return p.dict(Entries(src), at)
	}
	if p.Columns && walk.Tree.IsFrame(src) {
		p.scope.Origin.PassOver("all of a frame but its columns")
		return p.dict(columnsOf(src), at)
	}
	if p.Flat && src.IsModule() {
		p.scope.Origin.PassOver("all of a module but its state_dict")
	}
	o := enter(p, at, new(*src))
	o.Args = slices.Clone(src.Args)
	o.ListItems = slices.Clone(src.ListItems)
	o.Callee = part(p, src.Callee)
	p.items(o.Args)
	o.Keywords = part(p, src.Keywords)
	o.State = part(p, src.State)
	o.DictItems = part(p, src.DictItems)
	o.Extras = part(p, src.Extras)
	// The copy has new containers, so it needs a new snapshot. If the original was edited,
	// the copy keeps the old snapshot, so that the edit is still detected.
	if o.Extras != nil && !walk.Tree.ExtrasEdited(src) {
		walk.Tree.SnapshotExtras(o)
	}
	p.items(o.ListItems)
	return o
}

func (p *preparer) tensor(t *tensor.Tensor) (*tensor.Tensor, error) {
	if p.Tensor != nil {
		return p.Tensor(t), p.scope.Reserve(budget.SavedTensor)
	}
	a := (*array.Array)(t).ResolveDuring(p.scope)
	err := a.Broken()
	p.hasForms = p.hasForms || a.Form() != nil
	if p.scope.Densify || p.scope.CastFloats != "" {
		refusal := stored.CheckCast(a)
		if refusal != nil && p.KeepCodes {
			return t, nil
		}
		if err := cmp.Or(err, refusal); err != nil {
			return nil, err
		}
		if a.Form() != nil {
			a = a.WithForm(nil)
		}
	}
	if p.scope.Densify && a.Sparse() != nil {
		a = a.Dense()
	} else if p.scope.Densify && (a.Quantization() != nil || a.DType().IsBlock()) {
		a, err = a.Dequantize()
	}
	if err == nil && p.scope.CastFloats != "" && p.NoCast {
		err = checkCast(p.scope.CastFloats)
	} else if err == nil && p.Final && p.scope.CastFloats.IsBlock() {
		err = fault.Type("codec.CastFloats makes blocks of %s only for GGUF", p.scope.CastFloats)
	} else if err == nil && p.scope.CastFloats != "" {
		a, err = CastFloats(a, p.scope.CastFloats)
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
	return (*tensor.Tensor)(a), p.scope.Reserve(a.Footprint() + budget.SavedTensor)
}
