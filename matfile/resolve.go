package matfile

import (
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// referenceMark is the first word of a reference to objects. Then come the rank,
// the dimensions, the id of each object, and the id of their class.
const referenceMark = 0xdd000000

// resolver replaces the references in a tree by what they mean, and marks those values for a save.
type resolver struct {
	values
	*subsystem
	open func() (*subsystem, error) // called at the first reference, and then nil

	again *secondReading

	containers map[walk.ID]*stored.Replaced // the ones that are resolved, or are being
	instances  map[uint32]any               // by id
	zones      map[*tensor.Tensor]string    // of the datetimes that have one
	depth      int
	inside     bool // it is in the subsystem, where a reference is not wrapped in an opaque value
}

func newResolver(d *decoder, open func() (*subsystem, error)) *resolver {
	return &resolver{
		values:     values{decoder: d, sources: map[walk.ID]bool{}},
		open:       open,
		again:      &secondReading{scope: d.scope},
		containers: map[walk.ID]*stored.Replaced{},
		instances:  map[uint32]any{},
		zones:      map[*tensor.Tensor]string{},
	}
}

// resolveObjects decodes the objects of a file in place. They stay opaque if open gives no subsystem.
func (d *decoder) resolveObjects(in *source.Source, root *nested.Dict, open func() (*subsystem, error)) error {
	r := newResolver(d, open)
	if r.resolve(root); r.Failed() {
		return r.Err()
	}
	arrays, _ := walk.Reachable([]any{root})
	for _, a := range arrays {
		in.TrackTensor(a)
	}
	return nil
}

// resolve returns what v means, and its mark if v is an object or holds any.
func (r *resolver) resolve(v any) (any, *stored.Replaced) {
	r.depth++
	defer func() { r.depth-- }()
	if r.Fail(r.scope.Canceled()) {
		return nil, nil
	}
	o, _ := v.(*nested.Object)
	switch {
	case o != nil && len(o.Args) > 0:
		return r.opaque(o)
	case r.inside:
		if meant, class, ok := r.dereference(v, false); ok {
			return meant, r.mark(meant, r.wrap(class, v))
		}
	}
	return v, r.container(v)
}

// container resolves the children of v, if it has any.
func (r *resolver) container(v any) *stored.Replaced {
	if _, ok := nested.Children(v); !ok || r.Fail(r.scope.Limits.CheckDepth(r.depth)) {
		return nil
	}
	id := walk.IDOf(v)
	if n, known := r.containers[id]; known {
		return n
	}
	r.containers[id] = nil
	var n *stored.Replaced
	replaceChildren(v, &r.Failure, func(key, child any) any {
		meant, part := r.resolve(child)
		if part != nil {
			r.Fail(r.scope.Reserve(budget.Entry + budget.DictIndex))
			n = n.With(key, part)
		}
		return meant
	})
	if n == nil {
		return nil
	}
	if d, ok := v.(*nested.Dict); ok {
		d.Origin = marker(structKind)
		stored.Mark(d, n)
	}
	r.containers[id] = n
	return n
}

// opaque resolves an opaque value or a function handle. Only those of classdef objects change.
func (r *resolver) opaque(o *nested.Object) (any, *stored.Replaced) {
	if len(o.Args) > opaqueContents && o.Args[opaqueSystem] == classdefSystem {
		if meant, _, ok := r.dereference(o.Args[opaqueContents], true); ok {
			return meant, r.mark(meant, o)
		}
		o.Opaque = true
	}
	if r.inside && o.Class.Name == functionClass {
		o.Construction = nested.Allocated // its references are bare here, so a save of it alone would break them
	}
	return o, nil
}

// wrap returns the opaque value that a variable would have for a reference.
func (r *resolver) wrap(class string, reference any) *nested.Object {
	if r.block == nil {
		return newInert(class, classdefSystem, reference)
	}
	return newInert(class, classdefSystem, reference, r.block)
}

// dereference returns what v refers to, and its class. Unless v is sure to be a reference,
// one that is malformed is taken for numbers that happen to start with the mark.
func (r *resolver) dereference(v any, sure bool) (meant any, class string, ok bool) {
	switch {
	case r.isMarked(field(v, "EnumerationInstanceTag")) && r.hasSubsystem():
		class = r.className(scalar[uint32](&r.values, field(v, "ClassName"), dtype.Uint32))
		return r.enumeration(v, class), class, true
	case !r.isMarked(v) || !r.hasSubsystem():
		return nil, "", false
	}
	words := elements[uint32](&r.values, v, dtype.Uint32)
	g, ids, ok := r.parseReference(words)
	if !ok {
		if sure {
			r.damaged("a reference of %d words does not fit the file's %d objects", len(words), len(r.objects)/objectWords-1)
		}
		return nil, "", false
	}
	class = r.className(words[len(words)-1])
	items := make([]any, len(ids))
	for i, id := range ids {
		items[i] = r.instance(id)
		if r.Failed() && len(ids) > 1 {
			r.FailedAt(g.path(int64(i)))
			break
		}
	}
	return r.arranged(items, g, class), class, true
}

// isMarked reports whether v is a column of words that starts with referenceMark.
func (r *resolver) isMarked(v any) bool {
	a := arrayOf(v)
	if !isDense(v, dtype.Uint32) || a.Count() == 0 || !slices.Equal(a.Shape()[1:], []int{1}) {
		return false
	}
	first, err := a.Slice(0, 0, 1, 1)
	if r.Fail(err) {
		return false
	}
	first.Untrack() // a load has no use for this view
	words, err := array.Elements[uint32](first, dtype.Uint32)
	return !r.Fail(err) && words[0] == referenceMark
}

func (r *resolver) hasSubsystem() bool {
	if r.open != nil {
		s, err := r.open()
		r.open = nil
		r.subsystem = s
		r.Fail(subsystemErr(err))
	}
	return r.subsystem != nil && !r.Failed()
}

func (s *subsystem) parseReference(words []uint32) (g grid, ids []uint32, ok bool) {
	const fixedWords = 3
	if len(words) < fixedWords || words[1] < 2 || int64(words[1]) > int64(len(words)-fixedWords) {
		return nil, nil, false
	}
	dims, ids := words[2:][:words[1]], words[2+words[1]:len(words)-1]
	g, ok = gridOf(dims)
	isAbsent := func(id uint32) bool { return !s.hasObject(id) }
	return g, ids, ok && countOf(g) == int64(len(ids)) && !slices.ContainsFunc(ids, isAbsent)
}

// replaceChildren replaces, in place, the values in a struct, a cell or an old-style object. It stops at f's first error.
func replaceChildren(v any, f *walk.Failure, replace func(key, child any) any) {
	d, _ := v.(*nested.Dict)
	items, _ := nested.Items(v)
	if o, ok := v.(*nested.Object); ok {
		d, _ = o.State.(*nested.Dict)
		items = o.ListItems
	}
	for key, child := range d.All() {
		if d.Set(key, replace(key, child)); f.FailedAt(key) {
			return
		}
	}
	for i, item := range items {
		if items[i] = replace(int64(i), item); f.FailedAtIndex(i) {
			return
		}
	}
}
