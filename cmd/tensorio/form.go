package main

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// likeness says how much of a value's form two files' formats both keep.
type likeness int

const (
	unlike     likeness = iota // only paths and values can be compared
	bothPython                 // a pickle and a PyTorch file
	sameFormat
)

func likenessOf(a, b *input) likeness {
	switch {
	case a.Format() == b.Format():
		return sameFormat
	case isPython(a.Format()) && isPython(b.Format()):
		return bothPython
	}
	return unlike
}

func isPython(format string) bool { return format == "pickle" || format == "pth" }

// form stands in a pair for how values are held, such as a container's kind. Two forms in a pair always differ.
type form struct {
	text     string
	harmless bool // if both are, the pair is close
}

// kindOf names a container's class, with the arguments that are not its items.
func kindOf(v any, l likeness) string {
	var origin *nested.Object
	switch v := v.(type) {
	case *nested.Object:
		prefixes := map[nested.Construction]string{
			nested.Called: "a call of ", nested.Allocated: "an instance of ", nested.Named: "the global ", nested.Persistent: "a persistent id",
		}
		return prefixes[v.Construction] + v.Class.String()
	case *nested.Set:
		if v.Frozen {
			return "frozenset"
		}
	case *nested.Dict:
		origin = pythonOrigin(v)
	case *nested.List:
		// A named origin is a format's note of an array's shape, which another format writes differently.
		if v.Origin != nil && (v.Origin.Construction != nested.Named || l == sameFormat) {
			origin = v.Origin
		}
	}
	if origin == nil {
		return display.Type(v)
	}
	if args := slices.Concat(origin.Args, origin.ListItems); len(args) > 0 {
		return origin.Class.String() + nested.Repr(args)
	}
	return origin.Class.String()
}

// pythonOrigin returns how Python built v, if it is a dict of a class of its own.
func pythonOrigin(v any) *nested.Object {
	if d, ok := v.(*nested.Dict); ok && d.Origin != nil && d.Origin.Construction != nested.Named {
		return d.Origin
	}
	return nil
}

// stateOf returns the attributes of a dict, or nil.
func stateOf(v any) any {
	if origin := pythonOrigin(v); origin != nil {
		return origin.State
	}
	return nil
}

// extrasOf returns the values that a format has put beside a dict's entries.
func extrasOf(v any) *nested.Dict {
	if d, ok := v.(*nested.Dict); ok && d.Origin != nil {
		return d.Origin.Extras
	}
	return nil
}

// isMapping reports whether v is one of the forms that a state dict takes: a dict, an OrderedDict or a module.
func isMapping(v any) bool {
	_, isDict := v.(*nested.Dict)
	origin := pythonOrigin(v)
	return isModule(v) || isScriptModule(v) || isDict && (origin == nil || origin.Class.String() == "collections.OrderedDict")
}

func isScriptModule(v any) bool {
	o, ok := v.(*nested.Object)
	return ok && strings.HasPrefix(o.Class.String(), "__torch__.")
}

func keysOf(container any) string {
	keys := new(nested.List)
	for _, c := range childrenOf(container) {
		keys.Items = append(keys.Items, c.key)
	}
	return display.Brief(keys)
}

// formOf says how a leaf is held, where that is not part of its value.
func formOf(leaf any) form {
	switch v := leaf.(type) {
	case *tensor.Tensor:
		if parts, sparse := v.Sparse(); sparse {
			return form{"a sparse " + string(parts.Layout) + " tensor", true}
		}
		return form{"a tensor", true}
	case numberList:
		return form{"a list", true}
	}
	return form{text: nested.Describe(leaf)}
}
