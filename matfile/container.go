package matfile

import (
	"cmp"
	"fmt"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/nested"
)

// module is the Class.Module of every object from a MAT-file.
const module = "MATLAB"

const functionClass = "function_handle"

// The indexes in the Args of an opaque value.
const (
	opaqueSystem = iota // such as "MCOS" or "java"
	opaqueContents
	opaqueSubsystem
	opaqueArgs
)

// enter checks the limits for a container at depth that declares n matrices.
func (r *reader) enter(depth int, n int64) {
	r.Fail(r.scope.Limits.CheckDepth(depth))
	if left := max(0, r.end-r.at); n > left/tagSize {
		r.damaged("%d values are declared, but only %d bytes are left for them", n, left)
	}
	r.Fail(r.scope.CountValues(n))
}

func (r *reader) cell(h header, depth int) any {
	g := grid(h.dims)
	depth += g.levels()
	r.enter(depth, countOf(g))
	return r.items(shapeNote{kind: cellKind, dims: g}, func() any { return r.matrix(depth) })
}

// items returns the list of a cell or a struct array, calling next for each item.
func (r *reader) items(note shapeNote, next func() any) any {
	count := countOf(note.dims)
	items := make([]any, 0, min(count, 256)) // capped, because many nested containers can claim the same bytes
	for i := int64(0); i < count && !r.Failed(); i++ {
		items = append(items, next())
		if r.Failed() {
			r.FailedAt(note.dims.path(i))
		}
	}
	if r.Failed() {
		return nil
	}
	list, err := r.list(items, note)
	r.Fail(err)
	return list
}

// list arranges column-major items, and notes what they were in MATLAB.
func (d *decoder) list(items []any, note shapeNote) (any, error) {
	if err := d.scope.CountValues(note.dims.innerLists()); err != nil {
		return nil, err
	}
	list := note.dims.arrange(items)
	list.Origin = note.origin()
	return list, nil
}

// unbackedList also accounts for the inner lists, of which axes of length 1 make any number from few items.
func (d *decoder) unbackedList(items []any, note shapeNote) (any, error) {
	if err := d.reserveUnbacked(saturate.Mul(note.dims.innerLists(), budget.Container)); err != nil {
		return nil, err
	}
	return d.list(items, note)
}

// structure returns a dict for one struct, and a list for any other number.
func (r *reader) structure(h header, depth int) any {
	fields := r.fieldNames()
	count := countOf(h.dims)
	note := shapeNote{kind: structKind, dims: h.dims}
	depth++
	if count > 1 {
		depth += note.dims.levels()
	}
	if len(fields) == 0 {
		r.Fail(r.reserveUnbacked(saturate.Mul(saturate.Add(count, note.dims.innerLists()), budget.Container)))
	}
	r.enter(depth, saturate.Mul(count, int64(len(fields))))
	r.Fail(r.scope.CountValues(count))
	switch count {
	case 0:
		note.fields = fields
	case 1:
		return r.fields(fields, depth)
	}
	return r.items(note, func() any { return r.fields(fields, depth) })
}

func (r *reader) fields(names []any, depth int) *nested.Dict {
	d := new(nested.Dict)
	d.Grow(len(names))
	for i := 0; i < len(names) && !r.Failed(); i++ {
		d.Set(names[i], r.matrix(depth))
		r.FailedAt(names[i])
	}
	return d
}

// fieldNames returns distinct strings, boxed once for all the dicts that use them.
func (r *reader) fieldNames() []any {
	b := r.field("the width of a struct's names", miInt32, miUint32)
	if len(b) != 4 {
		r.damaged("expected 4 bytes for the width of a struct's names, found %d", len(b))
		return nil
	}
	width := int(int32(r.Uint32(b)))
	b = r.field("a struct's names", miInt8, miUint8, miUTF8)
	if len(b) == 0 {
		return nil
	}
	if width <= 0 || width > len(b) {
		r.damaged("a struct has %d bytes of names that are %d wide", len(b), width)
		return nil
	}
	count := int64(len(b) / width)
	if r.Fail(cmp.Or(r.scope.Limits.CheckMembers(count), r.scope.CountValues(count))) {
		return nil
	}
	names := make([]any, count)
	seen := nameCounts{}
	for i := range names {
		names[i] = seen.distinct(r.parseName(b[i*width:][:width]))
	}
	return names
}

// nameCounts counts how often a struct has used each name.
type nameCounts map[string]int

// distinct renames the repeats of x to _1_x, _2_x and so on, as SciPy does.
func (seen nameCounts) distinct(name string) string {
	key := name
	for seen[key] > 0 {
		key = fmt.Sprintf("_%d_%s", seen[name], name)
		seen[name]++
	}
	seen[key]++
	return key
}

func newObject(class string, state any) *nested.Object {
	o := &nested.Object{Class: nested.Global{Module: module, Name: class}, State: state}
	if list, ok := state.(*nested.List); ok {
		o.State, o.ListItems = list.Origin, list.Items
	}
	return o
}

// contents reads the one matrix inside a function handle or an opaque value.
func (r *reader) contents(depth int) any {
	r.enter(depth+1, 1)
	v := r.matrix(depth + 1)
	r.ClearPath() // what lies inside has no path
	return v
}

func newInert(class string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: class}, Args: args}
}

func (r *reader) opaque(depth int) any {
	system := r.identifier()
	o := newInert(r.identifier(), make([]any, opaqueArgs)...)
	o.Args[opaqueSystem] = system
	o.Args[opaqueContents] = r.contents(depth)
	r.opaques = append(r.opaques, o)
	return o
}
