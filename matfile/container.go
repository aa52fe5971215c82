package matfile

import (
	"fmt"

	"github.com/tensorio/tensorio/internal/core/fault"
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

// child reads a container's next value. It calls key only to explain an error.
func (r *reader) child(depth int, key func() string) (any, error) {
	v, err := r.matrix(depth)
	if err != nil {
		r.errPath = append(r.errPath, key())
	}
	return v, err
}

// enter checks the limits for a container at depth that declares n matrices.
func (r *reader) enter(depth int, n int64) error {
	if err := r.scope.Limits.CheckDepth(depth); err != nil {
		return err
	}
	if left := max(0, r.end-r.at); n > left/tagSize {
		return fault.Damaged("%d values are declared, but only %d bytes are left for them", n, left)
	}
	return r.scope.CountValues(n)
}

// newItems caps the preallocation, since each of many nested containers can claim the same bytes.
func newItems(count int64) []any { return make([]any, 0, min(count, 256)) }

func (r *reader) cell(h header, depth int) (any, error) {
	g := grid(h.dims)
	depth += g.levels()
	if err := r.enter(depth, h.count); err != nil {
		return nil, err
	}
	items := newItems(h.count)
	for i := range h.count {
		item, err := r.child(depth, func() string { return g.path(i) })
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return r.list(items, shapeNote{kind: cellKind, dims: g})
}

// list arranges column-major items, and notes what they were in MATLAB.
func (d *decoder) list(items []any, note shapeNote) (*nested.List, error) {
	if err := d.scope.CountValues(note.dims.innerLists()); err != nil {
		return nil, err
	}
	list := note.dims.arrange(items)
	list.Origin = note.origin()
	return list, nil
}

// emptyDict is about the bytes that a struct with no fields takes.
const emptyDict = 64

// structure returns a dict for one struct, and a list for any other number.
func (r *reader) structure(h header, depth int) (any, error) {
	fields, err := r.fieldNames()
	if err != nil {
		return nil, err
	}
	g := grid(h.dims)
	depth++
	if h.count > 1 {
		depth += g.levels()
	}
	if len(fields) == 0 {
		err = r.reserveUnbacked(saturate.Mul(saturate.Add(h.count, g.innerLists()), emptyDict))
	}
	if err == nil {
		err = r.enter(depth, saturate.Mul(h.count, int64(len(fields))))
	}
	if err == nil {
		err = r.scope.CountValues(h.count)
	}
	if err != nil {
		return nil, err
	}
	items := newItems(h.count)
	for i := range h.count {
		d, err := r.fields(fields, depth)
		if h.count == 1 {
			return d, err
		}
		if err != nil {
			r.errPath = append(r.errPath, g.path(i))
			return nil, err
		}
		items = append(items, d)
	}
	note := shapeNote{kind: structKind, dims: g}
	if h.count == 0 {
		note.fields = fields
	}
	return r.list(items, note)
}

func (r *reader) fields(names []any, depth int) (*nested.Dict, error) {
	d := new(nested.Dict)
	d.Grow(len(names))
	for _, name := range names {
		v, err := r.child(depth, func() string { return name.(string) })
		if err != nil {
			return nil, err
		}
		d.Set(name, v)
	}
	return d, nil
}

// fieldNames returns distinct strings, boxed once for all the dicts that use them.
func (r *reader) fieldNames() ([]any, error) {
	b, err := r.field("the width of a struct's names", miInt32, miUint32)
	if err != nil {
		return nil, err
	}
	if len(b) != 4 {
		return nil, fault.Damaged("expected 4 bytes for the width of a struct's names, found %d", len(b))
	}
	width := int(int32(r.uint32(b)))
	b, err = r.field("a struct's names", miInt8, miUint8, miUTF8)
	if err != nil || len(b) == 0 {
		return nil, err
	}
	if width <= 0 || width > len(b) {
		return nil, fault.Damaged("a struct has %d bytes of names that are %d wide", len(b), width)
	}
	if err := r.scope.Limits.CheckMembers(int64(len(b) / width)); err != nil {
		return nil, err
	}
	if err := r.scope.CountValues(int64(len(b) / width)); err != nil {
		return nil, err
	}
	names := make([]any, len(b)/width)
	seen := nameCounts{}
	for i := range names {
		name, err := parseName(b[i*width:][:width])
		if err != nil {
			return nil, err
		}
		names[i] = seen.distinct(name)
	}
	return names, nil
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

// object reads an object of a class from before classdef: a struct with a class's name.
func (r *reader) object(h header, depth int) (any, error) {
	name, err := r.identifier()
	if err != nil {
		return nil, err
	}
	state, err := r.structure(h, depth)
	if err != nil {
		return nil, err
	}
	return newObject(name, state), nil
}

func newObject(class string, state any) *nested.Object {
	o := &nested.Object{Class: nested.Global{Module: module, Name: class}, State: state}
	if list, ok := state.(*nested.List); ok {
		o.State, o.ListItems = list.Origin, list.Items
	}
	return o
}

// contents reads the one matrix inside a function handle or an opaque value.
func (r *reader) contents(depth int) (any, error) {
	if err := r.enter(depth+1, 1); err != nil {
		return nil, err
	}
	v, err := r.matrix(depth + 1)
	if err != nil {
		r.errPath = nil // what lies inside has no path
	}
	return v, err
}

func (r *reader) function(depth int) (any, error) {
	contents, err := r.contents(depth)
	return newInert(functionClass, contents), err
}

func newInert(class string, args ...any) *nested.Object {
	return &nested.Object{Class: nested.Global{Module: module, Name: class}, Args: args}
}

func (r *reader) opaque(depth int) (any, error) {
	system, err := r.identifier()
	if err != nil {
		return nil, err
	}
	name, err := r.identifier()
	if err != nil {
		return nil, err
	}
	o := newInert(name, make([]any, opaqueArgs)...)
	o.Args[opaqueSystem] = system
	o.Args[opaqueContents], err = r.contents(depth)
	r.opaques = append(r.opaques, o)
	return o, err
}
