package record

import (
	"encoding"
	"reflect"
	"time"

	"github.com/tensorio/tensorio/internal/python/pytime"
	"github.com/tensorio/tensorio/nested"
)

// objectAt returns the object at n, if it has no keys.
func objectAt(n *node) *nested.Object {
	if n.Leaf == nil || len(n.Children) > 0 {
		return nil
	}
	o, _ := n.Leaf.Value.(*nested.Object)
	return o
}

// isOpaqueObject reports whether n is an object, such as range(3), whose content
// has no keys. It must not be taken for an empty container.
func isOpaqueObject(n *node) bool {
	o := objectAt(n)
	if o == nil {
		return false
	}
	_, hasAttributes := o.State.(*nested.Dict)
	return len(o.Args) > 0 || o.Keywords.Len() > 0 || o.Construction == nested.Named || o.State != nil && !hasAttributes
}

// decodeDate reports whether n is one of Python's dates, and s takes text.
func (p *planner) decodeDate(n *node, s slot) bool {
	date, kind, ok := pytime.Time(objectAt(n))
	if !ok {
		return false
	}
	v := reflect.New(s.v.Type()).Elem()
	text := pytime.Format(date, kind)
	if self, ok := hook[encoding.TextUnmarshaler](v); ok {
		// A time.Time insists on an hour and a zone.
		if err := self.UnmarshalText([]byte(text)); err != nil && self.UnmarshalText([]byte(date.Format(time.RFC3339Nano))) != nil {
			p.reject(n, s, typeError(err))
			return true
		}
	} else if !setText(v, text) {
		return false
	}
	p.markUsed(n, s)
	p.set(s, v)
	return true
}
