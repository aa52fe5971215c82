package record

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

type node = keyspace.Node

// slot is a Go value that is to be filled.
type slot struct {
	v        reflect.Value // addressable
	at       *fieldPath
	layout   *fields.Layout
	optional bool
	fresh    bool // v is not yet part of the destination, so it can be set before the commit
	hops     int  // pointers and wrappers entered since the last key
}

// maxHops ends the descent into a type such as "type P *P".
const maxHops = 32

// inside returns the slot of what s points to or wraps.
func (s slot) inside(v reflect.Value, fresh bool) slot {
	s.v = v
	s.fresh = fresh
	s.hops++
	return s
}

// element returns the slot of an item of s.
func (s slot) element(v reflect.Value, subscript string, fresh bool) slot {
	return slot{v: v, at: &fieldPath{s.at, subscript, true}, layout: s.layout, fresh: fresh}
}

// fieldPath is the fields and subscripts that lead to a slot. It is nil for the destination itself.
type fieldPath struct {
	parent    *fieldPath
	name      string
	subscript bool
}

// String returns a Go expression such as Layers[0].Weight.
func (p *fieldPath) String() string {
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

// site is a key and the field that it matched. A later problem names both.
type site struct {
	node *node
	at   *fieldPath
}

// failure is an error at a site.
type failure struct {
	site
	err error
}
