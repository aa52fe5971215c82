package record

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/record/internal/fields"
)

// slot is a Go value that is to be filled.
type slot struct {
	v        reflect.Value // addressable
	at       *place
	layout   *fields.Layout
	optional bool
	fresh    bool // v is not yet part of the destination
	hops     int  // steps into v that used no key
}

// place is the path of fields and subscripts to a slot. It is nil for the destination itself.
type place struct {
	parent    *place
	name      string
	subscript bool
}

// String returns a Go expression such as Layers[0].Weight.
func (p *place) String() string {
	var buf [24]string
	parts := buf[:0]
	for ; p != nil; p = p.parent {
		if p.subscript {
			parts = append(parts, "]", p.name, "[")
			continue
		}
		parts = append(parts, p.name)
		if p.parent != nil {
			parts = append(parts, ".")
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

// inside returns the slot of what s points to or wraps.
func (s slot) inside(v reflect.Value, fresh bool) slot {
	s.v = v
	s.fresh = fresh
	s.hops++
	return s
}

// element returns the slot of an item of s.
func (s slot) element(v reflect.Value, subscript string, fresh bool) slot {
	return slot{v: v, at: &place{s.at, subscript, true}, layout: s.layout, fresh: fresh}
}
