// Package unpickle runs pickles without running Python: it builds the tree of
// package nested. A class that its resolver does not know becomes an inert object.
//
// It does not use gopickle's unpickler, which allocates whatever a length claims.
package unpickle

import (
	"cmp"
	"errors"
	"io"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/options"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/mem"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// Class says how to read a Python class or function without running it. With neither
// function set, its instances stay inert.
type Class struct {
	// Call stands in for calling it.
	Call func(args nested.Tuple) (any, error)
	// Build returns what takes the place of an inert instance that is given a state.
	Build func(instance *nested.Object, state any) (any, error)
	// Foreign says that the class has code of its own, so it does not count as understood.
	Foreign bool

	plugin any
}

// Errors that the functions of a Class return to the loader.
var (
	ErrInert     = errors.New("the value stays an inert object")
	ErrArguments = errors.New("wrong arguments")
)

// Resolver returns the class of a global, or nil.
type Resolver func(nested.Global) *Class

// Loader holds the state that all pickles of one file share.
type Loader struct {
	// Checkpoint is set for the pickles of a file from torch.save.
	Checkpoint bool

	source  *source.Source
	scope   *scope.Scope
	resolve Resolver
	globals map[nested.Global]*nested.Object
	classes map[*nested.Object]*Class // of the globals

	replaced    map[*nested.Object]any // by Class.Build
	held        []nested.Tuple
	unfinalized bool // Finalize has work to do

	dimensions mem.Slab[int]
	ints       mem.Slab[int64]

	read, spent int64 // see CountWork
	nesting     int
	input       *Input // of the running pickle
}

// NewLoader returns a loader that looks classes up with the Resolver that resolver makes for it.
func NewLoader(in *source.Source, resolver func(*Loader) Resolver) *Loader {
	l := &Loader{source: in, scope: in.Scope(), globals: map[nested.Global]*nested.Object{}, classes: map[*nested.Object]*Class{}}
	l.resolve = resolver(l)
	return l
}

// Scope returns the scope of the load.
func (l *Loader) Scope() *scope.Scope { return l.scope }

// RunStorage is Run for the pickle that fills s from an offset on, as in a member of an archive.
func (l *Loader) RunStorage(s *storage.Storage, offset int, persistent func(id any) (any, error)) (any, error) {
	if err := l.scope.Limits.CheckExpansion(s.Size(), s.Stored()); err != nil {
		return nil, s.WrapErr(err)
	}
	r, err := s.NewReader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	in := l.FromReader(r, s.Size())
	in.take(offset)
	v, err := l.Run(in, persistent)
	if s.Checksummed() {
		// The checksum is verified at the end, and a mismatch explains a parse error best.
		if _, damage := io.Copy(io.Discard, r); damage != nil {
			return nil, damage
		}
	}
	return v, err
}

// CountWork charges for work that a two-byte reference can repeat without end, such as
// copying a string. The units are those of package budget.
func (l *Loader) CountWork(units int64) error {
	const pollEvery = 1 << 16
	before := l.spent
	l.spent = saturate.Add(l.spent, units)
	if before/pollEvery != l.spent/pollEvery {
		if err := l.scope.Canceled(); err != nil {
			return err
		}
	}
	if limit := l.scope.Limits.SharedValues; l.spent > limit && l.spent/budget.WorkPerInputByte > l.read {
		return fault.Limit("SharedValues", limit, "the work of expanding the shared references in %d bytes of pickle", l.read)
	}
	return nil
}

// global returns the object for g, which is the same on each call.
func (l *Loader) global(g nested.Global) (*nested.Object, error) {
	if err := l.CountWork(int64(len(g.Module) + len(g.Name))); err != nil {
		return nil, err
	}
	if known, ok := l.globals[g]; ok {
		return known, nil
	}
	class := l.resolve(g)
	if plugin, ok := options.Get[plugins](&l.scope.Options)[g]; ok {
		class = &Class{plugin: plugin}
		l.source.NoteClass()
	}
	if onGlobal := l.scope.OnGlobal; onGlobal != nil {
		if err := onGlobal(g.Module, g.Name, class != nil && !class.Foreign); err != nil {
			return nil, err
		}
	}
	named := &nested.Object{Class: g, Construction: nested.Named}
	l.globals[g] = named
	l.classes[named] = class
	return named, nil
}

// NameOf returns the global that v is, if it is one.
func NameOf(v any) (nested.Global, bool) {
	o, ok := v.(*nested.Object)
	if !ok || o.Construction != nested.Named {
		return nested.Global{}, false
	}
	return o.Class, true
}

// classOf returns the class of a global or of its instance, or nil.
func (l *Loader) classOf(o *nested.Object) *Class {
	const longest = 256 // longer names are not ours, and slow to look up
	if o.Callee != nil || len(o.Class.Module)+len(o.Class.Name) > longest {
		return nil
	}
	return l.classes[l.globals[o.Class]]
}

// Call stands in for callee(*args).
func (l *Loader) Call(callee any, args nested.Tuple) (any, error) {
	return l.construct(callee, nested.Object{Construction: nested.Called, Args: args})
}

// Allocate stands in for class.__new__(class, *args, **keywords).
func (l *Loader) Allocate(class any, args nested.Tuple, keywords *nested.Dict) (any, error) {
	if keywords.Len() == 0 {
		keywords = nil
	}
	return l.construct(class, nested.Object{Construction: nested.Allocated, Args: args, Keywords: keywords})
}

func (l *Loader) construct(callee any, call nested.Object) (any, error) {
	if p, ok := callee.(*plugged); ok {
		return l.callPlugin(p.value, call)
	}
	o, ok := callee.(*nested.Object)
	switch {
	case !ok:
		return nil, fault.Damaged("%s cannot be called", brief(callee))
	case o.Construction != nested.Named:
		call.Callee = o
		return new(call), nil
	}
	call.Class = o.Class
	switch class := l.classes[o]; {
	case class != nil && class.plugin != nil:
		return l.callPlugin(class.plugin, call)
	case class != nil && class.Call != nil && call.Keywords == nil:
		if v, err := l.apply(class, o, call.Args); !errors.Is(err, ErrInert) {
			return v, err
		}
	}
	return new(call), nil
}

// maxNesting bounds the functions that call others, and the pickles inside pickles.
const maxNesting = 8

func (l *Loader) apply(class *Class, named *nested.Object, args nested.Tuple) (any, error) {
	l.nesting++
	defer func() { l.nesting-- }()
	if l.nesting > maxNesting {
		return nil, fault.Unsupported("calls are nested more than %d deep", maxNesting)
	}
	v, err := class.Call(args)
	if errors.Is(err, ErrArguments) {
		return nil, fault.Damaged("%s cannot take the arguments %s", named.Class, brief(args))
	}
	switch v.(type) {
	case *tensor.Tensor:
		l.unfinalized = true
		err = cmp.Or(err, l.CountWork(budget.TensorWork))
	case Placeholder:
		l.unfinalized = true
	}
	return v, err
}

// Builder is a tensor's origin that takes a state.
type Builder interface{ Build(state any) error }

// Build gives target its state, and returns target or what replaces it.
func (l *Loader) Build(target, state any) (any, error) {
	var o *nested.Object
	switch t := target.(type) {
	case *plugged:
		return t, l.buildPlugged(t, state)
	case *tensor.Tensor:
		if b, ok := (*array.Array)(t).Resolve().Origin().(Builder); ok {
			return t, b.Build(state)
		}
	case *nested.Dict:
		o = t.Origin
	case *nested.List:
		o = t.Origin
	case *nested.Object:
		o = t
	}
	switch {
	case o == nil || o.Construction == nested.Named:
		return nil, fault.Damaged("%s cannot be given a state", brief(target))
	case o.State != nil:
		return nil, fault.Unsupported("%s is given a second state", brief(target))
	}
	if class := l.classOf(o); class != nil && class.Build != nil && target == any(o) {
		if v, err := l.replace(class, o, state); !errors.Is(err, ErrInert) {
			return v, err
		}
	}
	o.State = state
	return target, nil
}

func (l *Loader) replace(class *Class, o *nested.Object, state any) (any, error) {
	v, err := class.Build(o, state)
	if errors.Is(err, ErrArguments) {
		return nil, fault.Damaged("%s cannot take the state %s", o.Class, brief(state))
	} else if err != nil {
		return nil, err
	}
	if l.replaced == nil {
		l.replaced = map[*nested.Object]any{}
	}
	l.replaced[o] = v
	l.unfinalized = true
	return v, l.CountWork(budget.ReplaceWork)
}

// Built returns v or, if Class.Build has replaced that instance, the replacement.
// A class needs it to look inside its arguments.
func (l *Loader) Built(v any) any {
	if o, ok := v.(*nested.Object); ok && l.replaced != nil {
		if built, ok := l.replaced[o]; ok {
			return built
		}
	}
	return v
}

// brief returns a short repr of v, for an error.
func brief(v any) string {
	const most = 120
	text := nested.Repr(v)
	if len(text) > most {
		return text[:most] + "..."
	}
	return text
}
