// Package dispatch finds the function that a user registered for a Go type and
// a second key. It serves record's converters, whose second key is the target's
// type, and registry's adapters, whose second key is a format.
package dispatch

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
)

// Entry is one registered function.
type Entry[K comparable, F any] struct {
	Type reflect.Type
	Key  K
	Func F
}

// String returns the two keys.
func (e Entry[K, F]) String() string { return fmt.Sprintf("(%v, %v)", e.Type, e.Key) }

// Table is an immutable set of entries, so goroutines can share it.
type Table[K comparable, F any] []Entry[K, F]

func (t Table[K, F]) index(e Entry[K, F]) int {
	return slices.IndexFunc(t, func(other Entry[K, F]) bool { return other.Type == e.Type && other.Key == e.Key })
}

// With returns t and the entries, which replace those that have the same keys.
func (t Table[K, F]) With(entries ...Entry[K, F]) Table[K, F] {
	if len(entries) > 0 {
		t = slices.Clone(t)
	}
	for _, e := range entries {
		if i := t.index(e); i >= 0 {
			t[i] = e
		} else {
			t = append(t, e)
		}
	}
	return t
}

// String lists what is registered.
func (t Table[K, F]) String() string {
	if len(t) == 0 {
		return "nothing"
	}
	names := make([]string, len(t))
	for i, e := range t {
		names[i] = e.String()
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// Global is a table that any goroutine may add to.
type Global[K comparable, F any] struct {
	mu    sync.RWMutex
	table Table[K, F]
}

// Add adds an entry. It is an error if one with the same keys is registered.
func (g *Global[K, F]) Add(e Entry[K, F]) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.table.index(e) >= 0 {
		return fault.New(fault.ErrAmbiguous, "%v is already registered", e)
	}
	g.table = g.table.With(e)
	return nil
}

// Table returns what has been added so far.
func (g *Global[K, F]) Table() Table[K, F] {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.table
}

// Fit ranks how well an entry's second key matches a lookup.
type Fit int

// The fits, from the worst to the best.
const (
	None Fit = iota
	Default
	General
	Exact
)

// Match is the result of a lookup. Its Fit is None if nothing was found.
type Match[F any] struct {
	Func   F
	Fit    Fit
	layers int // how many embedded fields lie between the value and the registered type
}

// Find tries typ, then the type of its only field if that is embedded, and so on down.
// Last it tries the interfaces that typ implements. At each step the best fit wins,
// and a tie is an error.
func (t Table[K, F]) Find(typ reflect.Type, fit func(K) Fit) (Match[F], error) {
	if len(t) == 0 || typ == nil {
		return Match[F]{}, nil
	}
	var tried []reflect.Type // a type can embed a pointer to itself
	for inner := typ; inner != nil && !slices.Contains(tried, inner); inner = wrapped(inner) {
		m, err := t.best(typ, fit, func(registered reflect.Type) bool { return registered == inner })
		m.layers = len(tried)
		if m.Fit != None || err != nil {
			return m, err
		}
		tried = append(tried, inner)
	}
	return t.best(typ, fit, func(registered reflect.Type) bool {
		return registered.Kind() == reflect.Interface && typ.Implements(registered)
	})
}

func (t Table[K, F]) best(typ reflect.Type, fit func(K) Fit, accept func(reflect.Type) bool) (Match[F], error) {
	var m Match[F]
	var tied Table[K, F]
	for _, e := range t {
		if !accept(e.Type) {
			continue
		}
		if f := fit(e.Key); f > m.Fit {
			m, tied = Match[F]{Func: e.Func, Fit: f}, append(tied[:0], e)
		} else if f == m.Fit && f != None {
			tied = append(tied, e)
		}
	}
	if len(tied) > 1 {
		return Match[F]{}, fault.New(fault.ErrAmbiguous, "these match %v equally well: %v; register one for the exact types", typ, tied)
	}
	return m, nil
}

// wrapped returns the type of a struct's only field, if that is embedded, or else nil.
// For a pointer to a struct it returns a pointer to the field, unless the field is a pointer or an interface.
func wrapped(t reflect.Type) reflect.Type {
	indirect := t.Kind() == reflect.Pointer
	if indirect {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() != 1 || !t.Field(0).Anonymous || !t.Field(0).IsExported() {
		return nil
	}
	inner := t.Field(0).Type
	if indirect && !isReference(inner) {
		return reflect.PointerTo(inner)
	}
	return inner
}

func isReference(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface
}

// Argument returns the part of v that the function takes.
func (m Match[F]) Argument(v any) (any, error) {
	value := reflect.ValueOf(v)
	for range m.layers {
		indirect := value.Kind() == reflect.Pointer
		value = reflect.Indirect(value)
		if value.IsValid() {
			value = value.Field(0)
		}
		if !value.IsValid() || isReference(value.Type()) && value.IsNil() {
			return nil, fault.Type("the embedded field of the %T is nil", v)
		}
		if indirect && !isReference(value.Type()) {
			value = value.Addr()
		}
	}
	return value.Interface(), nil
}
