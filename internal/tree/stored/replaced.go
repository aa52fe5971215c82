package stored

import (
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Replaced describes a value that a convention put in place of a stored one, or a container
// that holds such values. With it a [Restorer] writes back what was stored.
//
// A save finds it in one of three ways. A tensor, an object and a container with an Origin carry
// it wherever they are moved. Other values are known by their address, or else by their place,
// if a container that they were loaded in is saved too.
type Replaced struct {
	Format string // a save in any other format ignores it

	// Value is what was stored, or nil if that cannot be written back.
	Value any
	// Meant returns the value as it was loaded, without the caller's edits.
	Meant func() (any, error)
	// Loss says what is lost if Value is not written. It may be empty.
	Loss string
	// Refusal, if set, is the error of saving the value at all.
	Refusal error
	// NeedsName says that Value cannot be all of a file. As the root of a save, the value is a plain container.
	NeedsName bool

	given any               // the value, if it does not carry this
	parts map[any]*Replaced // by key or index
}

// With adds what describes the member under a key, a string or an int64. It returns r, or a new one if that is nil.
func (r *Replaced) With(key any, part *Replaced) *Replaced {
	if r == nil {
		r = &Replaced{Format: part.Format, parts: map[any]*Replaced{}}
	}
	r.parts[key] = part
	return r
}

// Part returns what describes the member under a key, or nil. So does a nil r.
func (r *Replaced) Part(key any) *Replaced {
	if name, ok := key.(string); ok && r != nil {
		return r.parts[name]
	}
	return nil
}

// Item is Part for a list.
func (r *Replaced) Item(i int) *Replaced {
	if r == nil {
		return nil
	}
	return r.parts[int64(i)]
}

// each visits r and its parts at any depth, except those in seen, to which it adds.
func (r *Replaced) each(seen map[*Replaced]bool, visit func(*Replaced)) {
	if seen[r] {
		return
	}
	seen[r] = true
	visit(r)
	for _, part := range r.parts {
		part.each(seen, visit)
	}
}

// Mark has r describe v, which a decoder is still building. If v has been marked before, it returns that mark, and otherwise r.
func Mark(v any, r *Replaced) *Replaced {
	if first, ok := Carried(v).(*Replaced); ok {
		return first
	}
	if !Carry(v, r) {
		r.given = v
	}
	return r
}

// Carry leaves a note on v, which its copies keep. It reports false if v has no room for one.
func Carry(v, note any) bool {
	if t, ok := v.(*tensor.Tensor); ok && t != nil {
		(*array.Array)(t).SetOrigin(note)
		return true
	}
	if d, ok := v.(*nested.Dict); ok && d.Origin == nil {
		d.Origin = &nested.Object{Construction: nested.Named}
	}
	o := holderOf(v)
	if o != nil {
		*walk.Tree.Note(o) = note
	}
	return o != nil
}

// Carried returns the note on v, or nil.
func Carried(v any) any {
	if t, ok := v.(*tensor.Tensor); ok && t != nil {
		return (*array.Array)(t).Origin()
	}
	if o := holderOf(v); o != nil {
		return *walk.Tree.Note(o)
	}
	return nil
}

// holderOf returns the object that keeps the note of a container, or nil.
func holderOf(v any) *nested.Object {
	switch v := v.(type) {
	case *nested.Dict:
		if v != nil {
			return v.Origin
		}
	case *nested.List:
		if v != nil {
			return v.Origin
		}
	case *nested.Object:
		return v
	}
	return nil
}
