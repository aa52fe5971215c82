package tensortest

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// updating keeps parallel tests from losing each other's updates. Readers need no lock, since a save is atomic.
var updating sync.Mutex

// rewrite saves got at key, if what is there is replaceable, and keeps all else that the file holds.
func rewrite(path, key string, got any, replaceable func(old any) bool, opts []codec.Option) error {
	updating.Lock()
	defer updating.Unlock()
	opts, several, err := optionsToKeep(path, opts)
	var root any = new(nested.Dict)
	switch {
	case err == nil:
		root, err = registry.Load(path, opts...)
	case errors.Is(err, fs.ErrNotExist) && key == "":
		return registry.Save(path, got, opts...)
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	if err != nil {
		return err
	}
	first := &root
	if values, _ := nested.Items(root); several && len(values) > 0 {
		first = &values[0]
	}
	if err := put(first, key, got, replaceable); err != nil {
		return err
	}
	return registry.Save(path, root, opts...)
}

// optionsToKeep adds the options that load all of a file and save it as it was.
func optionsToKeep(path string, opts []codec.Option) (_ []codec.Option, several bool, err error) {
	f, err := registry.Open(path, opts...)
	if err != nil {
		return opts, false, err
	}
	defer f.Close()
	opts = slices.Clip(opts)
	if f.HasMore() {
		opts = append(opts, codec.AllValues())
	}
	if isCompressed(path) {
		opts = append(opts, codec.Compress())
	}
	return opts, f.HasMore(), nil
}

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

func isNumbers(v any) bool {
	_, isTensor := v.(*tensor.Tensor)
	_, plain := numbersAsTensor(v)
	return isTensor || plain
}

// isCompressed reports whether a file was saved as by codec.Compress: a zip with a
// deflated member, or a MAT-file that starts with a compressed variable.
func isCompressed(path string) bool {
	if archive, err := zip.OpenReader(path); err == nil {
		defer archive.Close()
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Method == zip.Deflate })
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var head [132]byte // ends with the mark of the byte order, and the first variable's type
	_, err = io.ReadFull(f, head[:])
	mark := string(head[126:])
	return err == nil && (mark == "IM\x0f\x00\x00\x00" || mark == "MI\x00\x00\x00\x0f")
}

// splits calls try with each value on the way to path, the deepest first, and the
// rest of the path, until it returns true.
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

// setFlat gives d the entries of a dict in place of the keys that start with key, and any other value at key.
func setFlat(d *nested.Dict, key string, got any) {
	group, ok := got.(*nested.Dict)
	if !ok || group.Len() == 0 {
		d.Set(key, got)
		return
	}
	for _, old := range slices.Collect(d.Keys()) {
		if name, _ := old.(string); strings.HasPrefix(name, key+".") {
			d.Delete(old)
		}
	}
	children, _ := nested.Children(group)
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
		if d, ok := parent.(*nested.Dict); ok {
			for key := range d.Keys() {
				if text, isString := key.(string); text == name && isString || !isString && nested.Repr(key) == name {
					d.Set(key, got)
					return true
				}
			}
		}
		items, _ := nested.Items(parent)
		for i := range items {
			if strconv.Itoa(i) == name {
				items[i] = got
				return true
			}
		}
		return false
	})
}
