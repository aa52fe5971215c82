package matfile

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// builder turns the values of a tree into plans.
type builder struct {
	*plan
	scope     *scope.Scope
	path      []string // of the current value; after an error, of the one that failed
	subsystem *tensor.Tensor
}

func (b *builder) variable(key, value any) (*plan, error) {
	name, err := b.validName(key)
	if err != nil {
		return nil, err
	}
	b.plan = &plan{name: name}
	b.path = append(b.path[:0], name)
	err = b.value(name, value)
	if err == nil {
		b.path = b.path[:0]
	}
	return b.plan, err
}

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)

func (b *builder) validName(key any) (string, error) {
	name, ok := key.(string)
	if ok && namePattern.MatchString(name) {
		return name, nil
	}
	advice := errors.New("rename it")
	if !ok {
		name = nested.Repr(key)
		advice = errors.New("make the key such a string, or the dict a list")
	} else if strings.Contains(name, ".") {
		advice = fmt.Errorf("nest dicts, which become structs, or replace its dots with %w", fault.Cure("record.Remap"))
	}
	b.path = append(b.path, name)
	return "", fault.Type("%s is not a MATLAB name, which is an ASCII letter and then up to 62 letters, digits and underscores; %w",
		fault.Quote(name), advice)
}

func (b *builder) child(key string, v any) error {
	b.path = append(b.path, key)
	err := b.value("", v)
	if err == nil {
		b.path = b.path[:len(b.path)-1]
		err = b.scope.Canceled()
	}
	return err
}

func (b *builder) value(name string, v any) error {
	switch v := v.(type) {
	case nil:
		return b.matrix(matrixHeader{name: name, class: mxDouble, dims: []int{0, 0}}, func() error {
			b.element(miDouble, nil)
			return nil
		})
	case bool:
		return b.tensor(name, tensor.Scalar(v))
	case int64:
		return b.tensor(name, tensor.Scalar(v))
	case float64:
		return b.tensor(name, tensor.Scalar(v))
	case complex128:
		return b.tensor(name, tensor.Scalar(v))
	case *big.Int:
		if !v.IsUint64() {
			return fault.Type("a MAT-file cannot hold %s, which needs over 64 bits; save it as a float or a string", nested.Describe(v))
		}
		return b.tensor(name, tensor.Scalar(v.Uint64()))
	case []byte:
		t, err := tensor.New(v)
		if err != nil {
			return err
		}
		return b.tensor(name, t)
	case *tensor.Tensor:
		return b.tensor(name, v)
	case string:
		return b.string(name, v)
	case *nested.Dict:
		return b.structs(matrixHeader{name: name, class: mxStruct}, "", oneStruct(v))
	case *nested.List:
		return b.list(name, v)
	case nested.Tuple:
		return b.cell(name, grid{1, len(v)}, v)
	case *nested.Object:
		return b.object(name, v)
	case *nested.Set:
		return fault.Type("a MAT-file cannot hold %s; make it a list, or drop it with %w", nested.Describe(v), fault.Cure("codec.TensorsOnly"))
	}
	return errCannotHold(v)
}

func errCannotHold(v any) error {
	return fault.Type("a MAT-file cannot hold %s; save it as a pickle, or keep just the tensors with %w", nested.Describe(v), fault.Cure("codec.TensorsOnly"))
}

// list writes what a list was loaded from, if it still has that form, and otherwise a row of cells.
func (b *builder) list(name string, list *nested.List) error {
	if note, items, ok := restoreShape(list.Origin, list.Items); ok {
		switch note.kind {
		case cellKind:
			return b.cell(name, note.dims, items)
		case structKind:
			if s, ok := structArrayOf(note, items); ok {
				return b.structs(matrixHeader{name: name, class: mxStruct}, "", s)
			}
		case charKind:
			if dims, points, ok := charMatrixOf(note.dims, items); ok {
				return b.char(name, dims, points)
			}
		}
	}
	return b.cell(name, grid{1, len(list.Items)}, list.Items)
}

// restoreShape returns a list's items in column-major order, if they fit the note in origin.
func restoreShape(origin *nested.Object, items []any) (shapeNote, []any, bool) {
	note, ok := shapeNoteOf(origin)
	if ok {
		items, ok = note.dims.gather(items)
	}
	return note, items, ok
}

func (b *builder) cell(name string, g grid, items []any) error {
	return b.matrix(matrixHeader{name: name, class: mxCell, dims: matrixShape(g)}, func() error {
		for i, item := range items {
			if err := b.child(g.path(int64(i)), item); err != nil {
				return err
			}
		}
		return nil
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

func (b *builder) structs(o matrixHeader, className string, s structArray) error {
	o.dims = matrixShape(s.dims)
	return b.matrix(o, func() error {
		if o.class == mxObject {
			b.element(miInt8, []byte(className))
		}
		if err := b.fieldNames(s.keys); err != nil {
			return err
		}
		for i, d := range s.dicts {
			prefix := ""
			if len(s.dicts) > 1 {
				prefix = s.dims.path(int64(i)) + "."
			}
			for _, key := range s.keys {
				field, _ := d.Get(key)
				if err := b.child(prefix+key.(string), field); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// fieldNames checks that the keys are names, and writes them in slots of one width.
func (b *builder) fieldNames(keys []any) (err error) {
	names := make([]string, len(keys))
	width := 1
	seen := nameCounts{}
	for i, key := range keys {
		names[i] = seen.original(key)
		if names[i] == "" {
			names[i], err = b.validName(key)
			if err != nil {
				return err
			}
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
	return nil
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

// object is the inverse of reader.object, reader.function and reader.opaque.
func (b *builder) object(name string, o *nested.Object) error {
	if o.Class.Module != module && walk.Tree.Edited(o) {
		return b.value(name, prepare.Entries(o))
	}
	if o.Class.Module != module || o.DictItems.Len() > 0 {
		return errCannotHold(o)
	}
	bare := o.State == nil && len(o.ListItems) == 0
	switch {
	case len(o.Args) == 1 && o.Class.Name == functionClass && bare:
		return b.matrix(matrixHeader{name: name, class: mxFunction, dims: []int{1, 1}}, func() error { return b.value("", o.Args[0]) })
	case len(o.Args) == opaqueArgs && bare:
		return b.opaque(name, o)
	case len(o.Args) > 0:
		return errCannotHold(o)
	}
	if state, ok := o.State.(*nested.Dict); ok && len(o.ListItems) == 0 {
		return b.structs(matrixHeader{name: name, class: mxObject}, o.Class.Name, oneStruct(state))
	}
	origin, _ := o.State.(*nested.Object)
	if note, items, ok := restoreShape(origin, o.ListItems); ok {
		if s, ok := structArrayOf(note, items); ok {
			return b.structs(matrixHeader{name: name, class: mxObject}, o.Class.Name, s)
		}
	}
	return fault.Type("%s must have a dict as its State, or keep the shape and the fields that it was loaded with", nested.Describe(o))
}

func (b *builder) opaque(name string, o *nested.Object) error {
	system, ok := o.Args[opaqueSystem].(string)
	if !ok {
		return errCannotHold(o)
	}
	if subsystem, ok := o.Args[opaqueSubsystem].(*tensor.Tensor); ok {
		if walk.Tree.Edited(o) {
			return fault.Type("%s shares the file's subsystem data with objects that were left out, and saving it would "+
				"keep their contents; keep all of MATLAB's objects, or none", nested.Describe(o))
		}
		if b.subsystem != nil && b.subsystem.Identity() != subsystem.Identity() {
			return fault.Type("a MAT-file cannot hold opaque values from two loads, since each refers to its own file's subsystem data; save them to separate files")
		}
		b.subsystem = subsystem
	}
	return b.matrix(matrixHeader{name: name, class: mxOpaque}, func() error {
		b.element(miInt8, []byte(system))
		b.element(miInt8, []byte(o.Class.Name))
		return b.value("", o.Args[opaqueContents])
	})
}
