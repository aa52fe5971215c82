package tensortest

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/npyfile"
	"github.com/tensorio/tensorio/internal/python/everyday"
	"github.com/tensorio/tensorio/internal/tree/bridge"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// AssertTree reports whether got and want have the same paths, with close tensors and
// numbers, and all else equal. Each is a tree, or any Go value that record.Save
// takes. It does not matter where a dict ends and a dotted key begins.
func AssertTree(t TB, got, want any, opts ...Option) bool {
	t.Helper()
	return passes(t, checkTrees(got, want, opts))
}

// AssertTreeFile is [AssertTree] against what a file has at key. The empty key is the whole file.
func AssertTreeFile(t TB, got any, path, key string, opts ...Option) bool {
	t.Helper()
	s := newSettings(opts)
	if s.update {
		tree, err := record.Encode(got, record.With(codec.Format(filepath.Ext(path))))
		if err == nil {
			err = rewrite(path, key, tree, func(any) bool { return true }, s)
		}
		if !passes(t, fault.InFile(err, path)) {
			return false
		}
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
	return passes(t, inFixture(checkTrees(got, want, opts), path, key))
}

// AssertFiles is [AssertTreeFile] for the values of two whole files, of any formats.
func AssertFiles(t TB, got, want string, opts ...Option) bool {
	t.Helper()
	optional := codec.Optional(newSettings(opts).codec...) // an option may suit just one of the files
	a, err := registry.Open(got, optional)
	if err != nil {
		return passes(t, err)
	}
	defer a.Close()
	if ignored := a.Ignored(); len(ignored) > 0 {
		if err := checkApplies(ignored, want, optional); err != nil {
			return passes(t, err)
		}
	}
	return AssertTreeFile(t, a.Root(), want, "", append(slices.Clip(opts), func(s *settings) { s.codec = []codec.Option{optional} })...)
}

// checkApplies returns an error if the file at path also ignores one of the named options.
func checkApplies(names []string, path string, optional codec.Option) error {
	f, err := registry.Open(path, optional)
	if err != nil {
		return err
	}
	defer f.Close()
	for _, name := range f.Ignored() {
		if slices.Contains(names, name) {
			return fault.Unsupported("%s applies to neither file", name)
		}
	}
	return nil
}

// leaves are a tree's values by their paths.
type leaves struct {
	tree   any
	paths  []string
	values map[string]any
}

func leavesOf(v any) (*leaves, error) {
	tree, err := record.Encode(v)
	if err != nil {
		return nil, err
	}
	if err := checkDecoded(tree); err != nil {
		return nil, err
	}
	l := &leaves{tree: tree, values: map[string]any{}}
	return l, nested.WalkAll(tree, func(path string, leaf any, _ bool) error {
		if _, twice := l.values[path]; twice {
			return fault.AtKey(fault.New(fault.ErrAmbiguous, "two values have this path"), path)
		}
		l.paths = append(l.paths, path)
		l.values[path] = leaf
		return nil
	})
}

// checkDecoded refuses a tree with an opaque object, which may differ from one that looks the same.
func checkDecoded(tree any) error {
	seen := map[walk.ID]bool{}
	for todo := []any{tree}; len(todo) > 0; todo = todo[1:] {
		v := todo[0]
		children, isContainer := nested.Children(v)
		if !isContainer || seen[walk.IDOf(v)] {
			continue
		}
		seen[walk.IDOf(v)] = true
		if o, ok := v.(*nested.Object); ok && o.Opaque {
			return fault.Unsupported("the value of a %s is not decoded, so it cannot be compared", o.Class)
		}
		for _, child := range children {
			todo = append(todo, child)
		}
		for _, extra := range nested.Extras(v) {
			todo = append(todo, extra)
		}
	}
	return nil
}

// foldLists makes one leaf of each list that has the path of one of other's tensors.
func (l *leaves) foldLists(other *leaves) {
	var paths []string
	for _, path := range l.paths {
		above, ok := other.tensorAbove(path)
		list, folded := l.values[above]
		if ok && !folded {
			list, _ = nested.Lookup(l.tree, above)
		}
		if _, isList := nested.Items(list); !ok || !isList {
			paths = append(paths, path)
			continue
		}
		delete(l.values, path)
		if !folded {
			paths = append(paths, above)
			l.values[above] = list
		}
	}
	l.paths = paths
}

// tensorAbove returns the path of the tensor that path would lead into.
func (l *leaves) tensorAbove(path string) (string, bool) {
	for path != "" {
		path = path[:max(0, strings.LastIndexByte(path, '.'))]
		if _, ok := l.values[path].(*tensor.Tensor); ok {
			return path, true
		}
	}
	return "", false
}

func checkTrees(gotTree, wantTree any, opts []Option) error {
	got, errGot := leavesOf(gotTree)
	want, errWant := leavesOf(wantTree)
	if err := errors.Join(errGot, errWant); err != nil {
		return err
	}
	got.foldLists(want)
	want.foldLists(got)
	var findings []string
	add := func(path string, err error) {
		if err != nil {
			findings = append(findings, fault.Quote(path)+": "+strings.ReplaceAll(err.Error(), "\n", "\n  "))
		}
	}
	for _, path := range want.paths {
		if value, ok := got.values[path]; ok {
			add(path, checkLeaves(value, want.values[path], opts))
		} else {
			add(path, fmt.Errorf("got nothing, want %s", nested.Describe(want.values[path])))
		}
	}
	for _, path := range got.paths {
		if _, ok := want.values[path]; !ok {
			add(path, fmt.Errorf("got %s, want nothing", nested.Describe(got.values[path])))
		}
	}
	const maxListed = 10
	if more := len(findings) - maxListed; more > 0 {
		findings = append(findings[:maxListed], fmt.Sprintf("... and %d more paths differ", more))
	}
	if findings == nil {
		return nil
	}
	return errors.New(strings.Join(findings, "\n"))
}

func checkLeaves(got, want any, opts []Option) error {
	if sameValue(got, want) {
		return nil
	}
	a, aPlain := asTensor(got, want)
	b, bPlain := asTensor(want, got)
	if a == nil || b == nil || aPlain && bPlain && (a.DType() == tensor.Bool) != (b.DType() == tensor.Bool) {
		return fmt.Errorf("got %s, want %s", nested.Describe(got), nested.Describe(want))
	}
	if aPlain || bPlain {
		opts = append(slices.Clip(opts), IgnoreDType())
	}
	return check(a, b, opts)
}

// asTensor returns v as a tensor to compare with other, or nil. A plain one had no dtype of its own.
func asTensor(v, other any) (t *tensor.Tensor, plain bool) {
	if t, ok := v.(*tensor.Tensor); ok {
		return t, false
	}
	if text, ok := other.(*tensor.Tensor); ok && text.DType().Kind() == tensor.KindText {
		if items, isList := nested.Items(v); isList {
			v = nested.Tuple(items) // a MATLAB cell of strings counts too
		}
		if a, err := npyfile.ArrayOf(v, scope.Default.Fresh()); a != nil && err == nil {
			return bridge.Tensor(a), true
		}
	}
	return numbersAsTensor(v)
}

// sameValue reports whether two leaves other than tensors are equal. A Path, say, equals its text.
func sameValue(got, want any) bool {
	if _, ok := got.(*tensor.Tensor); ok {
		return false
	}
	return reflect.DeepEqual(got, want) || reflect.DeepEqual(comparableForm(got), comparableForm(want))
}

func comparableForm(v any) any {
	if simple, ok := everyday.Value(v); ok {
		v = simple
	}
	if items, ok := nested.Items(v); ok {
		return append([]any{}, items...)
	} else if d, ok := v.(*nested.Dict); ok && d.Len() == 0 {
		return new(nested.Dict)
	}
	return v
}
