package tensortest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
)

// AssertTree reports whether got and want have the same paths, and matching values by the
// rules of [Pair.Compare]. Each is a tree, or any Go value that record.Save takes.
// Nested dicts match dotted keys: {"a": {"b": 1}} is {"a.b": 1}.
func AssertTree(t TB, got, want any, opts ...Option) bool {
	t.Helper()
	want, err := record.Encode(want)
	return passes(t, err) && passes(t, checkValue(got, Side{Values: []any{want}}, opts))
}

// AssertTreeFile is [AssertTree] against what a file has at key. The empty key is the whole file.
func AssertTreeFile(t TB, got any, path, key string, opts ...Option) bool {
	t.Helper()
	s := newSettings(opts)
	if !passes(t, updateTree(got, path, key, s)) {
		return false
	}
	f, err := registry.Open(path, s.codec...)
	if err != nil {
		return passes(t, err)
	}
	defer f.Close()
	want, err := record.Select(f, record.TopLevelKey(key))
	if err != nil {
		return passes(t, err)
	}
	return passes(t, inFixture(checkValue(got, Side{Values: []any{want}, File: f}, opts), path, key))
}

// AssertFiles reports whether two files, of any formats, hold the same values.
// Its verdict is that of "tensorio diff"; see [Match].
func AssertFiles(t TB, got, want string, opts ...Option) bool {
	t.Helper()
	return passes(t, checkFiles(got, want, opts))
}

func updateTree(got any, path, key string, s settings) error {
	if !s.update {
		return nil
	}
	tree, err := record.Encode(got, record.With(codec.Format(filepath.Ext(path))))
	if err == nil {
		err = rewrite(path, key, tree, func(any) bool { return true }, s)
	}
	return fault.InFile(err, path)
}

func checkFiles(gotPath, wantPath string, opts []Option) error {
	s := newSettings(opts)
	s.codec = []codec.Option{codec.Optional(s.codec...)} // an option may suit just one of the files
	got, _, err := openSide(gotPath, s.codec)
	if err != nil {
		return err
	}
	defer got.File.Close()
	if err := updateTree(got.Values[0], wantPath, "", s); err != nil {
		return err
	}
	want, _, err := openSide(wantPath, s.codec)
	if err != nil {
		return err
	}
	defer want.File.Close()
	for _, name := range got.File.Ignored() {
		if slices.Contains(want.File.Ignored(), name) {
			return fault.Unsupported("%s applies to neither file", name)
		}
	}
	return inFixture(checkSides(got, want, opts), wantPath, "")
}

// openSide opens a file with all its values, and reports whether it has several.
func openSide(path string, opts []codec.Option) (side Side, several bool, err error) {
	opts = append(slices.Clip(opts), registry.AllShards())
	f, err := registry.Open(path, opts...)
	if err != nil || !f.HasMore() {
		return Side{Values: []any{f.Root()}, File: f}, false, err
	}
	_ = f.Close() // it was only read
	f, err = registry.Open(path, append(opts, codec.AllValues())...)
	values, _ := nested.Items(f.Root())
	return Side{Values: values, File: f}, true, err
}

// checkValue compares a Go value with want.
func checkValue(got any, want Side, opts []Option) error {
	tree, err := record.Encode(got)
	if err != nil {
		return err
	}
	return checkSides(Side{Values: []any{tree}}, want, opts)
}

func checkSides(got, want Side, opts []Option) error {
	pairs, err := Match(got, want, opts...)
	return cmp.Or(err, checkPairs(pairs))
}

// checkPairs compares the pairs, and returns an error that lists the first few differences.
func checkPairs(pairs []Pair) error {
	const maxListed = 10
	var failures []error
	for _, p := range pairs {
		for _, f := range p.Compare() {
			if !f.OK() {
				failures = append(failures, f.failure())
			}
		}
	}
	if more := len(failures) - maxListed; more > 0 {
		failures = append(failures[:maxListed], fmt.Errorf("... and %d more paths differ", more))
	}
	return errors.Join(failures...)
}

// failure returns the finding as an error that starts with its path. The root has none.
func (f Finding) failure() error {
	place := ""
	if f.Section != "" {
		place = "(" + f.Section + ") "
	}
	if f.Path != "" {
		place += fault.Quote(f.Path) + ": "
	}
	got, want := describeValue(f.Got), describeValue(f.Want)
	switch {
	case f.Err != nil:
		return fmt.Errorf("%s%w", place, f.Err)
	case isNumber(f.Got) && isNumber(f.Want) && f.Comparison != nil:
		return fmt.Errorf("%sgot %s, want %s, with rtol %g and atol %g", place, got, want, f.Comparison.RTol, f.Comparison.ATol)
	case f.Comparison != nil && place == "":
		return errors.New(f.Comparison.String())
	case f.Comparison != nil:
		return errors.New(place + strings.ReplaceAll(f.Comparison.String(), "\n", "\n  "))
	case f.Status == OnlyGot:
		want = "nothing"
	case f.Status == OnlyWant:
		got = "nothing"
	}
	return fmt.Errorf("%sgot %s, want %s", place, got, want)
}

func describeValue(v any) string {
	switch v := v.(type) {
	case Form:
		return fault.Printable(string(v))
	case *nested.Object, []byte: // Describe gives only the class or the length
		return fmt.Sprintf("%.200s", fault.Printable(nested.Repr(v)))
	}
	return nested.Describe(v)
}
