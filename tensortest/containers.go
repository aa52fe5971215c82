package tensortest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
)

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func isContainer(v any) bool {
	_, ok := nested.Children(v)
	return ok
}

func isList(v any) bool {
	_, ok := nested.Items(v)
	return ok
}

func isModule(v any) bool {
	o, _ := v.(*nested.Object)
	return o != nil && o.IsModule()
}

func isOpaque(v any) bool {
	o, _ := v.(*nested.Object)
	return o != nil && o.Opaque
}

// child is a value in a container.
type child struct {
	segment    string
	key, value any
}

// id tells the key 1 from the key "1".
func (c child) id() string {
	if is[string](c.key) {
		return c.segment
	}
	return "\x00" + c.segment
}

func childrenOf(container any) (all []child) {
	var keys []any
	switch c := container.(type) {
	case *nested.Dict:
		keys = slices.Collect(c.Keys())
	case *nested.Set: // it has no order of its own
		container = slices.SortedFunc(c.All(), func(a, b any) int { return strings.Compare(nested.Repr(a), nested.Repr(b)) })
	}
	children, ok := nested.Children(container)
	if !ok {
		return nil
	}
	for segment, value := range children {
		c := child{segment, segment, value}
		if len(all) < len(keys) {
			c.key = keys[len(all)]
		}
		all = append(all, c)
	}
	return all
}

// setChild replaces c, which is child i of a dict, a list or a tuple. It reports false for any other container.
func setChild(container any, i int, c child, v any) bool {
	if d, ok := container.(*nested.Dict); ok {
		d.Set(c.key, v)
		return true
	}
	items, ok := nested.Items(container)
	if ok {
		items[i] = v
	}
	return ok
}

func keysOf(container any) Form {
	keys := new(nested.List)
	for _, c := range childrenOf(container) {
		keys.Items = append(keys.Items, c.key)
	}
	return Form(nested.Repr(keys))
}

// isReordered reports whether two containers have the same keys in different orders.
func isReordered(a, b any) bool {
	matches, unmatched := matchBy(childrenOf(a), childrenOf(b), child.id)
	return unmatched == nil && !slices.Contains(matches, -1) && !slices.IsSorted(matches)
}

// attributes returns o's __dict__ and __slots__. It reports false if o has another kind of state.
func attributes(o *nested.Object) (own, slots *nested.Dict, ok bool) {
	state := o.State
	if pair, isPair := state.(nested.Tuple); isPair && len(pair) == 2 && is[*nested.Dict](pair[1]) {
		state, slots = pair[0], pair[1].(*nested.Dict)
	}
	own, ok = state.(*nested.Dict)
	return own, slots, ok || state == nil
}

// attributesOf returns a tensor's attributes.
func attributesOf(v any) *nested.Dict {
	extras := new(nested.Dict)
	for key, value := range nested.Extras(v) {
		extras.Set(key, value)
	}
	return extras
}

// plainOrigin stands in for a missing Origin.
var plainOrigin = &nested.Object{Construction: nested.Named}

// originOf returns a dict's Origin. One that is Named is a format's note, not a Python class.
func originOf(v any) *nested.Object {
	if d, ok := v.(*nested.Dict); ok {
		return cmp.Or(d.Origin, plainOrigin)
	}
	return plainOrigin
}

func isDictSubclass(v any) bool { return originOf(v).Construction != nested.Named }

// stateOf returns the attributes that Python set on a dict, or nil.
func stateOf(v any) any {
	if isDictSubclass(v) {
		return originOf(v).State
	}
	return nil
}

// isMapping reports whether v is one of the forms that a state dict takes: a dict, an OrderedDict or a module.
func isMapping(v any) bool {
	if o, ok := v.(*nested.Object); ok {
		return o.IsModule() || strings.HasPrefix(o.Class.String(), "__torch__.") // TorchScript
	}
	return is[*nested.Dict](v) && (!isDictSubclass(v) || originOf(v).Class.String() == "collections.OrderedDict")
}

var constructions = map[nested.Construction]string{
	nested.Called:     "a call of ",
	nested.Allocated:  "an instance of ",
	nested.Named:      "the global ",
	nested.Persistent: "a persistent id",
}

// kindOf names a container's class, with the arguments that are not its items.
func kindOf(container any, l likeness) Form {
	switch v := container.(type) {
	case *nested.Object:
		return Form(constructions[v.Construction] + v.Class.String())
	case *nested.Set:
		if v.Frozen {
			return "frozenset"
		}
		return "set"
	case *nested.Dict:
		if isDictSubclass(v) {
			return subclassOf(v.Origin)
		}
		return "dict"
	case *nested.List:
		// A Named origin notes an array's shape, which another format writes differently.
		if v.Origin != nil && (v.Origin.Construction != nested.Named || l == sameFormat) {
			return subclassOf(v.Origin)
		}
		return "list"
	}
	return "tuple"
}

func subclassOf(origin *nested.Object) Form {
	if args := slices.Concat(origin.Args, origin.ListItems); len(args) > 0 {
		return Form(origin.Class.String() + nested.Repr(args))
	}
	return Form(origin.Class.String())
}
