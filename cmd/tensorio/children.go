package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// child is a value in a container.
type child struct {
	segment, id string // id tells the key 1 from the key "1"
	key, value  any
	ofModule    bool
}

func childrenOf(container any) (all []child) {
	var keys []any
	switch c := container.(type) {
	case *nested.Dict:
		keys = slices.Collect(c.Keys())
	case *nested.Set: // its order is chance
		members := slices.Collect(c.All())
		slices.SortFunc(members, func(a, b any) int { return strings.Compare(nested.Repr(a), nested.Repr(b)) })
		container = members
	}
	children, ok := nested.Children(container)
	if !ok {
		return nil
	}
	for segment, value := range children {
		c := child{segment: segment, id: segment, key: segment, value: value, ofModule: isModule(container)}
		if len(all) < len(keys) {
			c.key = keys[len(all)]
		}
		if _, isString := c.key.(string); !isString {
			c.id = "\x00" + segment
		}
		all = append(all, c)
	}
	return all
}

// identity is equal for two references to one value. For a scalar it is the value.
func identity(v any) any {
	type slice struct {
		first any
		n     int
	}
	switch v := v.(type) {
	case nested.Tuple:
		if len(v) == 0 {
			return slice{}
		}
		return slice{&v[0], len(v)}
	case []byte:
		if len(v) == 0 {
			return slice{n: -1}
		}
		return slice{&v[0], len(v)}
	case float64: // NaN is not equal to itself
		return [1]string{strconv.FormatFloat(v, 'x', -1, 64)}
	case complex128:
		return [1]string{strconv.FormatComplex(v, 'x', -1, 128)}
	}
	return v
}

func isContainer(v any) bool {
	_, ok := nested.Children(v)
	return ok
}

func isTensor(v any) bool {
	_, ok := v.(*tensor.Tensor)
	return ok
}

func join(path, segment string) string {
	if path == "" {
		return segment
	}
	return path + "." + segment
}

// match finds for each of as its index in bs, or -1, and returns the indexes in bs that are left.
func match[T any](as, bs []T, key func(T) string) (matches, unmatched []int) {
	waiting := map[string][]int{} // two may have one key
	for i, b := range bs {
		waiting[key(b)] = append(waiting[key(b)], i)
	}
	matches = make([]int, len(as))
	for i, a := range as {
		matches[i] = -1
		if queue := waiting[key(a)]; len(queue) > 0 {
			matches[i] = queue[0]
			waiting[key(a)] = queue[1:]
		}
	}
	for _, queue := range waiting {
		unmatched = append(unmatched, queue...)
	}
	slices.Sort(unmatched)
	return matches, unmatched
}

// The segments for the parts of an object that are not attributes.
const (
	calleeSegment   = "@callee"
	argsSegment     = "@args"
	keywordsSegment = "@keywords"
	compiledSegment = "_orig_mod"
	stateSegment    = "@state"
)

// attributes returns the dicts of o's state, and reports whether it consists of them.
func attributes(o *nested.Object) (own, slots *nested.Dict, ok bool) {
	state := o.State
	if pair, isPair := state.(nested.Tuple); isPair && len(pair) == 2 {
		slots, ok = pair[1].(*nested.Dict)
		if !ok {
			return nil, nil, false
		}
		state = pair[0]
	}
	own, ok = state.(*nested.Dict)
	return orEmpty(own), orEmpty(slots), ok || state == nil
}

// attributesOf returns a tensor's attributes.
func attributesOf(v any) *nested.Dict {
	extras := new(nested.Dict)
	for key, value := range nested.Extras(v) {
		extras.Set(key, value)
	}
	return extras
}

func orEmpty(d *nested.Dict) *nested.Dict { return cmp.Or(d, new(nested.Dict)) }

func orNil(o *nested.Object) any {
	if o == nil {
		return nil
	}
	return o
}

func isModule(v any) bool {
	o, ok := v.(*nested.Object)
	return ok && o != nil && o.IsModule()
}

// isReordered reports whether two containers have the same keys in different orders.
func isReordered(a, b any) bool {
	matches, unmatched := match(childrenOf(a), childrenOf(b), func(c child) string { return c.id })
	return unmatched == nil && !slices.Contains(matches, -1) && !slices.IsSorted(matches)
}
