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
// The key of a file that is one tensor, such as an .npy, is empty. A number, or
// lists of numbers as in JSON, is a tensor whose dtype is not compared.
// [AssertTree], [AssertTreeFile] and [AssertFiles] compare whole trees, and [Match]
// gives their findings as data.
//
// The package registers no flag, and writes a file only under [Update].
package tensortest

import (
	"fmt"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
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
	v, _ := nested.Lookup(f.Root(), key)
	if fixture := numbersAsTensor(v); fixture != nil {
		return fixture
	}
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

// AssertClose reports whether got is close to want, as [Pair.Compare] decides it.
// If not, it marks the test as failed and lets it continue.
func AssertClose(t TB, got, want *tensor.Tensor, opts ...Option) bool {
	t.Helper()
	return passes(t, checkTensor(got, want, opts))
}

// AssertFile is [AssertClose] against a fixture.
func AssertFile(t TB, got *tensor.Tensor, path, key string, opts ...Option) bool {
	t.Helper()
	s := newSettings(opts)
	if s.update && got != nil {
		if err := rewrite(path, key, got, isNumbers, s); !passes(t, fault.InFile(err, path)) {
			return false
		}
	}
	f, err := registry.Open(path, s.codec...)
	if err != nil {
		return passes(t, err)
	}
	defer f.Close()
	want, err := nested.Find(f.Root(), key)
	if err != nil {
		return passes(t, fault.InFile(err, path))
	}
	return passes(t, inFixture(checkTensor(got, want, opts), path, key))
}

// numbersAsTensor converts a number, or lists of numbers in rows of one length. For anything else it returns nil.
func numbersAsTensor(v any, opts ...record.Option) (t *tensor.Tensor) {
	if is[*tensor.Tensor](v) || record.Decode(v, &t, opts...) != nil {
		return nil
	}
	return t
}

func inFixture(err error, path, key string) error {
	switch {
	case err == nil:
		return nil
	case key == "":
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s: %s: %w", path, fault.Quote(key), err)
}

func passes(t TB, err error) bool {
	t.Helper()
	if err != nil {
		t.Errorf("%v", err)
	}
	return err == nil
}

// checkTensor compares a tensor with one value of a tree.
func checkTensor(got *tensor.Tensor, want any, opts []Option) error {
	if got == nil || want == (*tensor.Tensor)(nil) {
		return errNil
	}
	p := newMatcher(Side{}, Side{}, opts).pair("", got, want)
	p.Listed = true
	return checkPairs([]Pair{p})
}
