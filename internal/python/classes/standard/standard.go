// Package standard reads the classes of Python's own library inside pickles.
package standard

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/python/pickle/pickler"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/nested"
)

// reader makes tree values of the calls into Python's own library. Arguments
// that pickle itself would not write leave the call inert.
type reader struct{ *unpickle.Loader }

// callOf returns what stands in for calling the named global, or nil.
func callOf(name string) func(reader, nested.Global, nested.Tuple) (any, error) {
	switch name {
	case "builtins.bytes", "builtins.bytearray", "_codecs.encode":
		return reader.bytes
	case "builtins.complex":
		return reader.complex
	case "builtins.set", "builtins.frozenset":
		return reader.set
	case "builtins.list", "builtins.tuple", "collections.deque":
		return reader.list
	case "builtins.dict", "collections.OrderedDict", "collections.Counter":
		return reader.dict
	case "collections.defaultdict":
		return reader.defaultDict
	case "copyreg._reconstructor":
		return reader.reconstructor
	case "copyreg.__newobj__", "copyreg.__newobj_ex__":
		return reader.newObject
	}
	return nil
}

// dataTypes are the built-in types that stay inert objects, but count as understood.
var dataTypes = []string{"object", "bool", "int", "float", "str", "range", "slice", "Ellipsis"}

// Resolver returns the standard library's classes for the pickles of l.
func Resolver(l *unpickle.Loader) unpickle.Resolver {
	return func(g nested.Global) *unpickle.Class {
		if call := callOf(g.String()); call != nil && !strings.Contains(g.Name, ".") {
			return &unpickle.Class{Call: func(args nested.Tuple) (any, error) { return call(reader{l}, g, args) }}
		}
		if g == (nested.Global{Module: "builtins", Name: "getattr"}) {
			return &unpickle.Class{Call: reader{l}.attribute, Foreign: true}
		}
		if g.Module == "builtins" && slices.Contains(dataTypes, g.Name) {
			return new(unpickle.Class)
		}
		return nil
	}
}

// attribute takes (global, name), which is how protocols before 4 spell a dotted name.
func (r reader) attribute(args nested.Tuple) (any, error) {
	const longest = 256
	if len(args) != 2 {
		return nil, unpickle.ErrInert
	}
	outer, named := unpickle.NameOf(args[0])
	name, _ := args[1].(string)
	size := len(outer.Module) + len(outer.Name) + len(name)
	if !named || size > longest || name == "" || strings.ContainsAny(name, ".\r\n") || !utf8.ValidString(name) {
		return nil, unpickle.ErrInert
	}
	return pickler.Name(outer.Module, outer.Name+"."+name), r.CountWork(int64(size))
}

func (r reader) bytes(g nested.Global, args nested.Tuple) (any, error) {
	switch encodes := g.Name == "encode"; {
	case len(args) == 0 && !encodes:
		return []byte{}, nil
	case len(args) == 1 && !encodes && unpickle.IsBytes(args[0]):
		return args[0], nil
	case len(args) == 2 && (args[1] == "latin1" || args[1] == "latin-1"):
		return r.Latin1(args[0])
	}
	return nil, unpickle.ErrInert
}

func (reader) complex(_ nested.Global, args nested.Tuple) (any, error) {
	var parts [2]float64
	ok := len(args) <= len(parts)
	for i := 0; i < len(args) && ok; i++ {
		parts[i], ok = args[i].(float64)
	}
	if !ok {
		return nil, unpickle.ErrInert
	}
	return complex(parts[0], parts[1]), nil
}

// items returns a copy of the sequence that is the first argument, if there is one.
func (r reader) items(args nested.Tuple, maxArgs int) ([]any, error) {
	if len(args) == 0 {
		return nil, nil
	}
	items, ok := nested.Items(args[0])
	if !ok || len(args) > maxArgs {
		return nil, unpickle.ErrInert
	}
	if err := r.CountWork(budget.CopyWork * int64(len(items))); err != nil {
		return nil, err
	}
	return slices.Clone(items), r.Scope().CountValues(int64(len(items)))
}

func (r reader) set(g nested.Global, args nested.Tuple) (any, error) {
	set := &nested.Set{Frozen: g.Name == "frozenset"}
	members, err := r.items(args, 1)
	for i := 0; i < len(members) && err == nil; i++ {
		members[i], err = r.Key(members[i])
		set.Add(members[i])
	}
	return set, err
}

func (r reader) list(g nested.Global, args nested.Tuple) (any, error) {
	if g.Name != "deque" {
		items, err := r.items(args, 1)
		if g.Name == "tuple" {
			return nested.Tuple(items), err
		}
		return nested.NewList(items...), err
	}
	items, err := r.items(args, 2)
	deque := &nested.List{Items: items, Origin: &nested.Object{Class: g}}
	if len(args) == 2 {
		deque.Origin.Args = nested.Tuple{nested.Tuple{}, args[1]} // maxlen
	}
	return deque, err
}

// newDict allocates a dict together with its origin, since each tensor of a checkpoint has an empty OrderedDict.
func newDict(class nested.Global) *nested.Dict {
	if class.Module == "builtins" {
		return new(nested.Dict)
	}
	both := new(struct {
		dict   nested.Dict
		origin nested.Object
	})
	both.origin.Class = class
	both.dict.Origin = &both.origin
	return &both.dict
}

// dict takes a dict, or the pairs that Python 2 gave an OrderedDict.
func (r reader) dict(g nested.Global, args nested.Tuple) (any, error) {
	d := newDict(g)
	if len(args) == 0 {
		return d, nil
	}
	set := func(key, value any) error {
		key, err := r.Key(key)
		if err != nil {
			return err
		}
		d.Set(key, value)
		return r.CountWork(budget.EntryWork)
	}
	if entries, ok := args[0].(*nested.Dict); ok && len(args) == 1 {
		for key, value := range entries.All() {
			if err := set(key, value); err != nil {
				return nil, err
			}
		}
		return d, r.Scope().CountValues(int64(d.Len()))
	}
	pairs, err := r.items(args, 1)
	for i := 0; i < len(pairs) && err == nil; i++ {
		if pair, _ := nested.Items(pairs[i]); len(pair) == 2 && g.Name != "Counter" {
			err = set(pair[0], pair[1])
		} else {
			err = unpickle.ErrInert
		}
	}
	return d, err
}

func (reader) defaultDict(g nested.Global, args nested.Tuple) (any, error) {
	if len(args) > 1 {
		return nil, unpickle.ErrInert
	}
	return &nested.Dict{Origin: &nested.Object{Class: g, Args: args}}, nil
}

// reconstructor takes (class, base, contents), which is how protocols 0 and 1 make an instance.
func (r reader) reconstructor(_ nested.Global, args nested.Tuple) (any, error) {
	if len(args) != 3 {
		return nil, unpickle.ErrArguments
	}
	base, _ := unpickle.NameOf(args[1])
	entries, isDict := args[2].(*nested.Dict)
	items, isList := args[2].(*nested.List)
	switch name := base.String(); {
	case name == "builtins.object" && args[2] == nil:
		return r.Allocate(args[0], nil, nil)
	case name == "builtins.dict" && isDict && entries.Origin == nil, name == "builtins.list" && isList:
		class, named := unpickle.NameOf(args[0])
		o := &nested.Object{Class: class, Construction: nested.Allocated, DictItems: entries}
		if isList {
			o.ListItems = slices.Clip(items.Items)
			o.DictItems = new(nested.Dict)
		}
		if named {
			o.DictItems.Origin = pickler.Name(base.Module, base.Name) // so that the pickler makes it this way again
			return o, r.CountWork(int64(len(o.ListItems)))
		}
	}
	return nil, unpickle.ErrInert
}

// newObject takes (class, *args) or (class, args, keywords).
func (r reader) newObject(g nested.Global, args nested.Tuple) (any, error) {
	if g.Name == "__newobj__" && len(args) > 0 {
		return r.Allocate(args[0], args[1:], nil)
	}
	if len(args) == 3 {
		positional, isTuple := args[1].(nested.Tuple)
		if keywords, isDict := args[2].(*nested.Dict); isTuple && isDict {
			return r.Allocate(args[0], positional, keywords)
		}
	}
	return nil, unpickle.ErrArguments
}
