package record

import (
	"encoding"
	"reflect"
	"strconv"
	"time"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/internal/python/pytime"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// objectAt returns the object at n, or nil.
func objectAt(n *node) *nested.Object {
	if !n.Intact() && (n.Leaf == nil || len(n.Children) > 0) {
		return nil
	}
	v, _ := n.Value()
	o, _ := v.(*nested.Object)
	return o
}

// isOpaqueObject reports whether n is an object, such as range(3), whose content
// has no keys. It must not be taken for an empty container.
func isOpaqueObject(n *node) bool {
	o := objectAt(n)
	if o == nil || n.Leaf == nil || len(n.Children) > 0 {
		return false
	}
	_, hasAttributes := o.State.(*nested.Dict)
	return len(o.Args) > 0 || o.Keywords.Len() > 0 || o.Construction == nested.Named || o.State != nil && !hasAttributes
}

// decodeObject reports whether n is an object that stands for a simpler value, and s is for that.
func (p *planner) decodeObject(n *node, s slot) bool {
	t := s.v.Type()
	if t.Kind() == reflect.Interface || t.Kind() == reflect.Pointer && t != tensorType || isTreeType(t) {
		return false
	}
	if p.decodeSparse(n, s) {
		return true
	}
	o := objectAt(n)
	if o == nil {
		return false
	}
	if date, kind, ok := pytime.Time(o); ok && p.decodeDate(n, s, date, kind) {
		return true
	}
	decode := p.objectDecoder(n, s, o)
	if decode == nil {
		return false
	}
	if n.Tensors == 0 && !isOpaqueObject(n) {
		return len(p.attempt(decode)) == 0 // or else its attributes may fit
	}
	p.decodeOrDefault(n, s, decode)
	return true
}

// objectDecoder returns nil if o has no simpler value that is worth trying for s.
func (p *planner) objectDecoder(n *node, s slot, o *nested.Object) func() {
	t := s.v.Type()
	isList := t.Kind() == reflect.Slice || t.Kind() == reflect.Array
	value, ok := everyday.Value(o)
	if items, isTuple := everyday.Tuple(o); isTuple {
		switch {
		case isRow(t):
			return func() { p.decodeByPosition(n, s, items) }
		case n.Child("0") != nil:
			return nil // its items have keys of their own
		case isList:
			return func() { p.decodeAs(n, s, items) }
		}
	}
	if f, isDecimal := everyday.Float(o); isDecimal && s.v.CanFloat() {
		value = f
	}
	switch _, isText := value.(string); {
	case !ok, isText && !takesText(t):
		return nil
	case isList:
		return func() { p.decodeAnew(s, func(made slot) { p.decodeAs(n, made, p.sharedArray(o, value)) }) }
	}
	return func() { p.decodeAs(n, s, p.sharedArray(o, value)) }
}

// sharedArray gives one tensor to the array.arrays that have the same bytes, so that the limit on expansion sees them.
func (p *planner) sharedArray(o *nested.Object, value any) any {
	t, ok := value.(*tensor.Tensor)
	if !ok || t.Len() == 0 {
		return value
	}
	data, _ := o.Args[len(o.Args)-1].([]byte)
	id := arrayID{&data[0], len(data), o.Args[len(o.Args)-2]}
	if _, known := p.arrays[id]; !known {
		put(&p.arrays, id, t)
	}
	return p.arrays[id]
}

type arrayID struct {
	first  *byte
	size   int
	format any
}

// isText reports whether o stands for text, although it may have attributes, as a UUID does.
func isText(o *nested.Object) bool {
	value, ok := everyday.Value(o)
	_, isString := value.(string)
	return ok && isString
}

func takesText(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return t.Kind() == reflect.String || t == durationType || pointer.Implements(textUnmarshalerType) || pointer.Implements(jsonUnmarshalerType)
}

// decodeByPosition fills a struct from a namedtuple, whose names are not in the file.
func (p *planner) decodeByPosition(n *node, s slot, items nested.Tuple) {
	info, _ := structs.Of(s.v.Type())
	if len(info.Fields) != len(items) {
		p.reject(n, s, fault.Shape("%s has %d items, which go by position, but %v has %d fields", describe(n), len(items), s.v.Type(), len(info.Fields)))
		return
	}
	if n.Child("0") == nil {
		n = p.standIn(n, s, items)
	}
	if n == nil || p.rejectLayout(n, s) {
		return
	}
	n = p.unpacked(n)
	var embedded []embedding
	for i, f := range info.Fields {
		field := slot{at: &place{parent: s.at, name: f.GoName}, layout: f.Layout, optional: f.Optional}
		var ok bool
		field.v, field.fresh, ok = p.fieldByIndex(s, f.Index, true, &embedded)
		switch item := n.Child(strconv.Itoa(i)); {
		case item == nil:
			p.missing(missingKey{n, []string{strconv.Itoa(i)}}, field)
		case !ok:
			p.reject(item, field, errBehindNil)
		default:
			p.decode(item, field)
		}
	}
}

// decodeDate reports whether s has a method that takes a date's text.
func (p *planner) decodeDate(n *node, s slot, date time.Time, kind pytime.Kind) bool {
	v := reflect.New(s.v.Type()).Elem()
	self, ok := hook[encoding.TextUnmarshaler](v)
	if !ok {
		return false
	}
	// A time.Time insists on an hour and a zone.
	if err := self.UnmarshalText([]byte(pytime.Format(date, kind))); err != nil && self.UnmarshalText([]byte(date.Format(time.RFC3339Nano))) != nil {
		p.reject(n, s, typeError(err))
		return true
	}
	if v.Type() == timeType && date.Location().String() != "" {
		v.Set(reflect.ValueOf(date)) // text has no place for the zone's name
	}
	p.markAllUsed(n, s, false)
	p.set(s, v)
	return true
}
