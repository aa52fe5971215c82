package matfile

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/lazy"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// builder turns the values of a tree into plans. After an error its plans are invalid.
type builder struct {
	*plan
	walk.Failure
	scope      *scope.Scope
	references references
	charKind   string // of the char arrays with three or more axes
}

var namePattern = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)

func (b *builder) validName(key any) string {
	name, ok := key.(string)
	if ok && namePattern().MatchString(name) {
		return name
	}
	advice := errors.New("rename it")
	if !ok {
		name = nested.Repr(key)
		advice = errors.New("make the key such a string, or the dict a list")
	} else if strings.Contains(name, ".") {
		advice = fmt.Errorf("nest dicts, which become structs, or replace its dots with %w", fault.Cure("record.Remap"))
	}
	b.Fail(fault.Type("%s is not a MATLAB name, which is an ASCII letter and then up to 62 letters, digits and underscores; %w",
		fault.Quote(name), advice))
	return ""
}

func (b *builder) value(name string, v any) {
	if b.Fail(b.scope.Canceled()) {
		return
	}
	switch v := v.(type) {
	case nil:
		b.matrix(header{name: name, class: mxDouble, dims: []int{0, 0}}, func() { b.element(miDouble, nil) })
	case bool:
		b.tensor(name, tensor.Scalar(v))
	case int64:
		b.tensor(name, tensor.Scalar(v))
	case float64:
		b.tensor(name, tensor.Scalar(v))
	case complex128:
		b.tensor(name, tensor.Scalar(v))
	case *big.Int:
		if !v.IsUint64() {
			b.Fail(fault.Type("a MAT-file cannot hold %s, which needs over 64 bits; save it as a float or a string", nested.Describe(v)))
		}
		b.tensor(name, tensor.Scalar(v.Uint64()))
	case []byte:
		t, _ := tensor.New(v) // a vector always fits
		b.tensor(name, t)
	case *tensor.Tensor:
		b.tensor(name, v)
	case string:
		b.string(name, v)
	case *nested.Dict:
		b.structs(header{name: name, class: mxStruct}, "", oneStruct(v))
	case *nested.List:
		b.list(name, v)
	case nested.Tuple:
		b.cell(name, grid{1, len(v)}, v)
	case *nested.Object:
		b.object(name, v)
	case *nested.Set:
		b.Fail(fault.Type("a MAT-file cannot hold %s; make it a list, or drop it with %w", nested.Describe(v), fault.Cure("codec.TensorsOnly")))
	default:
		b.Fail(errCannotHold(v))
	}
}

func errCannotHold(v any) error {
	return fault.Type("a MAT-file cannot hold %s; save it as a pickle, or keep just the tensors with %w", nested.Describe(v), fault.Cure("codec.TensorsOnly"))
}

// list writes what a list was loaded from, if it still has that form, and otherwise a row of cells.
func (b *builder) list(name string, list *nested.List) {
	note, items, fits := restoreShape(list.Origin, list.Items)
	switch {
	case !fits:
	case note.kind == structKind:
		if s, ok := structArrayOf(note, items); ok {
			b.structs(header{name: name, class: mxStruct}, "", s)
			return
		}
	case note.kind == charKind, note.kind == scipyKind:
		if b.charMatrix(name, note, items) {
			return
		}
	default: // a cell, or an array of objects that was changed
		b.cell(name, note.dims, items)
		return
	}
	b.cell(name, grid{1, len(list.Items)}, list.Items)
}

// restoreShape returns a list's items in column-major order, if they fit the note in origin.
func restoreShape(origin *nested.Object, items []any) (shapeNote, []any, bool) {
	note, ok := shapeNoteOf(origin)
	if ok {
		items, ok = note.dims.gather(items)
	}
	return note, items, ok
}

func (b *builder) cell(name string, g grid, items []any) {
	b.matrix(header{name: name, class: mxCell, dims: matrixShape(g)}, func() {
		for i := 0; i < len(items) && !b.Failed(); i++ {
			b.value("", items[i])
			if b.Failed() {
				b.FailedAt(g.path(int64(i)))
			}
		}
	})
}

// structArray is dicts with the same keys, in column-major order.
type structArray struct {
	dims  grid
	keys  []any
	dicts []*nested.Dict
}

func oneStruct(d *nested.Dict) structArray {
	return structArray{grid{1, 1}, slices.Collect(d.Keys()), []*nested.Dict{d}}
}

func structArrayOf(note shapeNote, items []any) (structArray, bool) {
	s := structArray{dims: note.dims, keys: note.fields}
	for i, item := range items {
		d, ok := item.(*nested.Dict)
		if i == 0 {
			s.keys = slices.Collect(d.Keys())
		}
		lacks := func(key any) bool { _, has := d.Get(key); return !has }
		if !ok || d.Len() != len(s.keys) || slices.ContainsFunc(s.keys, lacks) {
			return s, false
		}
		s.dicts = append(s.dicts, d)
	}
	return s, true
}

func (b *builder) structs(o header, className string, s structArray) {
	o.dims = matrixShape(s.dims)
	b.matrix(o, func() {
		if o.class == mxObject {
			b.element(miInt8, []byte(className))
		}
		b.fieldNames(s.keys)
		for i := 0; i < len(s.dicts) && !b.Failed(); i++ {
			b.fields(s.dicts[i], s.keys)
			if b.Failed() && len(s.dicts) > 1 {
				b.FailedAt(s.dims.path(int64(i)))
			}
		}
	})
}

func (b *builder) fields(d *nested.Dict, keys []any) {
	for _, key := range keys {
		field, _ := d.Get(key)
		b.value("", field)
		if b.FailedAt(key) {
			return
		}
	}
}

// fieldNames checks that the keys are names, and writes them in slots of one width.
func (b *builder) fieldNames(keys []any) {
	names := make([]string, len(keys))
	width := 1
	seen := nameCounts{}
	for i, key := range keys {
		names[i] = seen.original(key)
		if names[i] == "" {
			names[i] = b.validName(key)
		}
		if b.FailedAt(key) {
			return
		}
		seen[names[i]]++
		width = max(width, len(names[i])+1)
	}
	slots := make([]byte, len(names)*width)
	for i, name := range names {
		copy(slots[i*width:], name)
	}
	b.integers(miInt32, width)
	b.element(miInt8, slots)
}

// original returns the name that distinct would next turn into key, or "" if there is none.
func (seen nameCounts) original(key any) string {
	renamed, _ := key.(string)
	renamed, ok := strings.CutPrefix(renamed, "_")
	number, name, _ := strings.Cut(renamed, "_")
	if !ok || seen[name] == 0 || number != strconv.Itoa(seen[name]) {
		return ""
	}
	return name
}

// object writes an object, a function handle or an opaque value as the reader made it.
func (b *builder) object(name string, o *nested.Object) {
	bare := o.State == nil && len(o.ListItems) == 0
	classdef := o.Class.Module == module && o.Construction == nested.Allocated
	switch {
	case (o.Class.Module != module || classdef && !bare) && walk.Tree.Edited(o):
		b.value(name, prepare.Entries(o))
	case classdef:
		b.Fail(fault.Type("%s can be written only as it was loaded, with all that holds it; "+
			"undo the change, or save its State as a struct", nested.Describe(o)))
	case o.Class.Module != module || o.DictItems.Len() > 0:
		b.Fail(errCannotHold(o))
	case len(o.Args) == 1 && o.Class.Name == functionClass && bare:
		b.matrix(header{name: name, class: mxFunction, dims: []int{1, 1}}, func() { b.value("", o.Args[0]) })
	case len(o.Args) == opaqueArgs && bare:
		b.opaque(name, o)
	case len(o.Args) > 0:
		b.Fail(errCannotHold(o))
	default:
		s, ok := objectFields(o)
		if !ok {
			b.Fail(fault.Type("%s must have a dict as its State, or keep the shape and the fields that it was loaded with", nested.Describe(o)))
		}
		b.structs(header{name: name, class: mxObject}, o.Class.Name, s)
	}
}

// objectFields undoes newObject.
func objectFields(o *nested.Object) (structArray, bool) {
	if state, ok := o.State.(*nested.Dict); ok && len(o.ListItems) == 0 {
		return oneStruct(state), true
	}
	origin, _ := o.State.(*nested.Object)
	if note, items, ok := restoreShape(origin, o.ListItems); ok {
		return structArrayOf(note, items)
	}
	return structArray{}, false
}
