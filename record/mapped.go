package record

import (
	"reflect"
	"runtime/debug"

	"github.com/tensorio/tensorio/internal/tree/prepare"
)

// decodeAnew has decode fill a new value, which then replaces what s holds.
func (p *planner) decodeAnew(s slot, decode func(made slot)) {
	made := s.inside(reflect.New(s.v.Type()).Elem(), true)
	decode(made)
	p.setLater(s.v, made.v)
}

// viewsMapping reports whether v is slices of numbers, one of which is a view of a mapped file.
func viewsMapping(v reflect.Value) bool {
	if kind := v.Kind(); kind != reflect.Slice && kind != reflect.Array || v.Len() == 0 {
		return false
	}
	element, rank := prepare.Element(v.Type())
	if _, _, numeric := prepare.DTypeOf(element); !numeric {
		return false
	}
	_, rows, _ := prepare.Rows(v, rank)
	return !writable(rows...)
}

// writable tries a write that changes nothing. Unlike a list of our open mappings,
// that also finds the views of a file that has been closed, and of mappings by other code.
func writable(rows ...[]byte) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { ok = recover() == nil }()
	for _, row := range rows {
		if len(row) > 0 {
			store(&row[0], row[0])
		}
	}
	return true
}

// store is not inlined, or the compiler would drop a write of what is there already.
//
//go:noinline
func store(at *byte, b byte) { *at = b }
