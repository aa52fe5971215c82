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

// place is the way from the destination to a slot. The destination's is nil.
type place struct {
	parent    *place
	name      string
	subscript bool
}

// String returns a Go expression such as Layers[0].Weight.
func (p *place) String() string {
	var room [24]string
	parts := room[:0]
	for ; p != nil; p = p.parent {
		if p.subscript {
			parts = append(parts, "]", p.name, "[")
		} else if parts = append(parts, p.name); p.parent != nil {
			parts = append(parts, ".")
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

// inside returns the slot of what s points to or wraps.
func (s slot) inside(v reflect.Value, fresh bool) slot {
	s.v, s.fresh, s.hops = v, fresh, s.hops+1
	return s
}

// element returns the slot of an item of s.
func (s slot) element(v reflect.Value, subscript string, fresh bool) slot {
	return slot{v: v, at: &place{s.at, subscript, true}, layout: s.layout, fresh: fresh}
}
