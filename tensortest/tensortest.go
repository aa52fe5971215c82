// Package tensortest checks Go code against arrays that Python saved.
//
//	x := tensortest.Values[float32](t, "testdata/softmax.npz", "x")
//	got := tensortest.New(t, softmax(x), 2, 3)
//	tensortest.AssertFile(t, got, "testdata/softmax.npz", "y")
//
// Two tensors are close by the rules of torch.testing.assert_close: their shapes
// and dtypes are equal, no element is NaN, and for each element
//
//	|got - want| <= atol + rtol*|want|
//
// with the tolerances that [DefaultTolerance] gives for the dtype.
//
// A fixture is named by a file, in any format of package registry, and a key.
// The key of a file that is one tensor, such as an .npy, is empty. The package
// registers no flag, and writes a file only under [Update].
package tensortest

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// TB is the part of testing.TB that this package uses.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Load returns a fixture's tensor, or ends the test. Its elements are read when
// they are asked for, and the file is closed when the test ends.
func Load(t TB, path, key string, opts ...codec.Option) *tensor.Tensor {
	t.Helper()
	f, err := registry.Open(path, opts...)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	t.Cleanup(func() { _ = f.Close() }) // it was only read
	fixture, err := f.Tensor(key)
	must(t, err)
	return fixture
}

// Values returns a fixture's elements as tensor.Values does, or ends the test.
func Values[T tensor.Element](t TB, path, key string, opts ...codec.Option) []T {
	t.Helper()
	values, err := tensor.Values[T](Load(t, path, key, opts...))
	must(t, fault.InFile(fault.AtKey(err, key), path))
	return values
}

// New is tensor.New, but ends the test if data does not fill the shape.
func New[T tensor.Element](t TB, data []T, shape ...int) *tensor.Tensor {
	t.Helper()
	made, err := tensor.New(data, shape...)
	must(t, err)
	return made
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// AssertClose reports whether got is close to want. If not, it marks the test
// as failed and lets it continue.
func AssertClose(t TB, got, want *tensor.Tensor, opts ...Option) bool {
	t.Helper()
	return passes(t, check(got, want, opts))
}

// AssertFile is [AssertClose] against a fixture.
func AssertFile(t TB, got *tensor.Tensor, path, key string, opts ...Option) bool {
	t.Helper()
	s := newSettings(opts)
	if s.update {
		if err := rewrite(path, key, got, s.codec); !passes(t, fault.InFile(err, path)) {
			return false
		}
	}
	f, err := registry.Open(path, s.codec...)
	if err != nil {
		return passes(t, err)
	}
	defer f.Close()
	want, err := f.Tensor(key)
	if err != nil {
		return passes(t, err)
	}
	if key != "" {
		path += ": " + fault.Quote(key)
	}
	if err := check(got, want, opts); err != nil {
		return passes(t, fmt.Errorf("%s: %w", path, err))
	}
	return true
}

func passes(t TB, err error) bool {
	t.Helper()
	if err != nil {
		t.Errorf("%v", err)
	}
	return err == nil
}

func check(got, want *tensor.Tensor, opts []Option) error {
	c, err := Compare(got, want, opts...)
	if err == nil && !c.OK() {
		return errors.New(c.String())
	}
	return err
}

// rewrite saves got as a fixture, and keeps all else that the file holds.
func rewrite(path, key string, got *tensor.Tensor, opts []codec.Option) error {
	if got == nil {
		return errNil
	}
	tree, err := registry.Load(path, opts...)
	switch {
	case errors.Is(err, fs.ErrNotExist) && key == "":
		tree = got
	case errors.Is(err, fs.ErrNotExist):
		tree = new(nested.Dict)
	case err != nil:
		return err
	}
	old, err := nested.Find(tree, key)
	_, isTensor := old.(*tensor.Tensor)
	root, isDict := tree.(*nested.Dict)
	switch {
	case errors.Is(err, codec.ErrNotFound) && isDict:
		root.Set(key, got)
	case err != nil:
		return err
	case !isTensor:
		return fault.Type("the key %s holds something other than a tensor, which an update would lose", fault.Quote(key))
	case key == "" && old == tree:
		tree = got
	case !replace(tree, key, got):
		return fault.AtKey(fault.Unsupported("only a tensor in a dict or a list can be updated"), key)
	}
	return registry.Save(path, tree, opts...)
}

// replace puts got at a path that exists, and reports whether it could.
func replace(tree any, path string, got *tensor.Tensor) bool {
	for start := range len(path) + 1 {
		parent := tree
		name := path[start:]
		if start > 0 {
			if path[start-1] != '.' {
				continue
			}
			parent, _ = nested.Lookup(tree, path[:start-1])
		}
		if setChild(parent, name, got) {
			return true
		}
	}
	return false
}

func setChild(parent any, name string, got *tensor.Tensor) bool {
	var items []any
	switch parent := parent.(type) {
	case *nested.Dict:
		for key := range parent.Keys() {
			if text, isString := key.(string); text == name && isString || !isString && nested.Repr(key) == name {
				parent.Set(key, got)
				return true
			}
		}
	case *nested.List:
		items = parent.Items
	case nested.Tuple:
		items = parent
	}
	for i := range items {
		if fmt.Sprint(i) == name {
			items[i] = got
			return true
		}
	}
	return false
}
