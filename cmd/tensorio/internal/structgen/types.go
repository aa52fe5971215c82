package structgen

import (
	"slices"

	"github.com/tensorio/tensorio/tensor"
)

type kind int

const (
	plain     kind = iota // a bool, a number, a string or any
	array                 // *tensor.Tensor
	structure             // a struct
	sequence              // a slice
	byNumber              // map[int]T
	byName                // map[string]T
)

// goType is the type of a value, or of all the values at one position in repeated layers.
type goType struct {
	kind    kind
	tensors bool   // it is or holds a tensor
	name    string // of a plain type
	note    string

	dtypes []tensor.DType
	shapes []string // the first few
	shape  []int    // holds the constant varies where lengths differ; nil if ranks differ

	fields      []field
	element     *goType
	least, most int // the range of the number of elements
}

const varies = -1

type field struct {
	key      string
	typ      *goType
	optional bool
}

func (t *goType) add(f field) {
	t.fields = append(t.fields, f)
	t.tensors = t.tensors || f.typ.tensors
}

func (t *goType) keys() (keys []string) {
	for _, f := range t.fields {
		keys = append(keys, f.key)
	}
	return keys
}

// hasKeys reports whether t has fields, and all their keys pass the test.
func (t *goType) hasKeys(test func(string) bool) bool {
	return len(t.fields) > 0 && !slices.ContainsFunc(t.fields, func(f field) bool { return !test(f.key) })
}

// merged returns one type for all the fields, or nil if they are not alike.
func merged(fields []field) *goType {
	t := fields[0].typ
	for i := 1; i < len(fields) && t != nil; i++ {
		t = merge(t, fields[i].typ)
	}
	return t
}

func merge(a, b *goType) *goType {
	var t *goType
	switch {
	case a.kind == plain && b.kind == plain && a.name == b.name:
		t = a
	case a.kind == array && b.kind == array:
		t = mergeTensors(a, b)
	case a.kind == structure && b.kind == structure:
		t = mergeStructs(a, b)
	case a.element != nil && b.element != nil && (a.kind == byName) == (b.kind == byName):
		if element := merge(a.element, b.element); element != nil {
			t = &goType{kind: max(a.kind, b.kind), tensors: element.tensors, element: element, least: min(a.least, b.least), most: max(a.most, b.most)}
			if a.note == b.note {
				t.note = a.note
			}
		}
	}
	if t == nil && !a.tensors && !b.tensors {
		return &goType{kind: plain, name: "any"}
	}
	return t
}

func mergeTensors(a, b *goType) *goType {
	t := &goType{kind: array, tensors: true, dtypes: union(a.dtypes, b.dtypes), shapes: union(a.shapes, b.shapes)}
	if a.shape != nil && b.shape != nil && len(a.shape) == len(b.shape) {
		t.shape = slices.Clone(a.shape)
		for axis, length := range b.shape {
			if t.shape[axis] != length {
				t.shape[axis] = varies
			}
		}
	}
	return t
}

// union stops once there are too many to list.
func union[T comparable](a, b []T) []T {
	for _, v := range b {
		if len(a) <= maxListed && !slices.Contains(a, v) {
			a = append(slices.Clip(a), v)
		}
	}
	return a
}

// mergeStructs lets some layers have a part that others lack, as ResNet's have
// "downsample". A tensor that only one has marks another kind of layer.
func mergeStructs(a, b *goType) *goType {
	inB := make(map[string]field, len(b.fields))
	for _, f := range b.fields {
		inB[f.key] = f
	}
	t := &goType{kind: structure}
	shared := 0
	for _, f := range a.fields {
		if other, ok := inB[f.key]; ok {
			f.typ = merge(f.typ, other.typ)
			f.optional = f.optional || other.optional
			shared++
			delete(inB, f.key)
		} else {
			f.optional = true
		}
		if f.typ == nil {
			return nil
		}
		t.add(f)
	}
	for _, f := range b.fields {
		if _, only := inB[f.key]; only {
			f.optional = true
			t.add(f)
		}
	}
	if 2*shared <= len(t.fields) || slices.ContainsFunc(t.fields, func(f field) bool { return f.optional && f.typ.kind == array }) {
		return nil
	}
	return t
}
