package tensortest

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// put sets the value at key. It fails if the old value there is not replaceable.
func put(tree *any, key string, got any, replaceable func(old any) bool) error {
	switch old, err := nested.Find(*tree, key); {
	case errors.Is(err, codec.ErrNotFound):
		return insert(*tree, key, got)
	case err != nil:
		return err
	case !replaceable(old):
		return fault.Type("the key %s holds something other than a tensor, which an update would lose", fault.Quote(key))
	case key == "":
		*tree = got
	case !replace(*tree, key, got):
		return fault.AtKey(fault.Unsupported("only a value in a dict or a list can be updated"), key)
	}
	return nil
}

func isNumbers(v any) bool { return is[*tensor.Tensor](v) || numbersAsTensor(v) != nil }

// splits calls try with each ancestor of path, the deepest first, and the
// path below that ancestor. It stops when try returns true.
func splits(tree any, path string, try func(parent any, rest string) bool) bool {
	for end := strings.LastIndexByte(path, '.'); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if parent, ok := nested.Lookup(tree, path[:end]); ok && try(parent, path[end+1:]) {
			return true
		}
	}
	return try(tree, path)
}

// insert puts got at a new path, in the deepest container on the way. The rest
// of the path becomes nested dicts, unless that container has dotted keys.
func insert(tree any, path string, got any) error {
	ok := splits(tree, path, func(parent any, rest string) bool {
		first, _, _ := strings.Cut(rest, ".")
		switch parent := parent.(type) {
		case *nested.Dict:
			if _, taken := nested.Lookup(parent, first); taken || hasDottedKeys(parent) {
				setFlat(parent, rest, got)
			} else {
				parent.Set(first, nest(rest, got))
			}
			return true
		case *nested.List:
			if first == strconv.Itoa(len(parent.Items)) {
				parent.Items = append(parent.Items, nest(rest, got))
				return true
			}
		}
		return false
	})
	if !ok {
		return fault.AtKey(fault.New(fault.ErrNotFound, "key not found, and there is no dict to add it to"), path)
	}
	return nil
}

// setFlat puts got at key in a dict of dotted keys. A container replaces the keys that start with key.
func setFlat(d *nested.Dict, key string, got any) {
	children, isContainer := nested.Children(got)
	for _, old := range slices.Collect(d.Keys()) {
		if name, _ := old.(string); isContainer && strings.HasPrefix(name, key+".") {
			d.Delete(old)
		}
	}
	if group, ok := got.(*nested.Dict); !ok || group.Len() == 0 {
		d.Set(key, got)
		return
	}
	for name, value := range children {
		d.Set(key+"."+name, value)
	}
}

// nest wraps v in a dict for each segment of path but the first.
func nest(path string, v any) any {
	for _, key := range slices.Backward(strings.Split(path, ".")[1:]) {
		v = nested.NewDict(nested.Entry{Key: key, Value: v})
	}
	return v
}

func hasDottedKeys(d *nested.Dict) bool {
	for key := range d.Keys() {
		if name, _ := key.(string); strings.Contains(name, ".") {
			return true
		}
	}
	return false
}

// replace puts got at a path that exists, and reports whether it could.
func replace(tree any, path string, got any) bool {
	return splits(tree, path, func(parent any, name string) bool {
		children := childrenOf(parent)
		i := slices.IndexFunc(children, func(c child) bool { return c.segment == name })
		return i >= 0 && setChild(parent, i, children[i], got)
	})
}
