package tensortest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/registry"
	"github.com/tensorio/tensorio/tensor"
)

// Side is one input of [Match].
type Side struct {
	// Values has the tree to compare. A file of several pickles or arrays has a tree for each.
	Values []any
	// File gives the format, the limits and the metadata. It is nil for values that Go code made.
	File *codec.File
	// Renamed says that rules such as record.Remap rebuilt the containers, whose kinds are then not compared.
	Renamed bool
}

func (s Side) traits() codec.Traits {
	for _, format := range registry.Formats() {
		if format.Name() == s.File.Format() {
			return codec.TraitsOf(format)
		}
	}
	return codec.Traits{}
}

// likeness says how much structure both formats preserve, and so how much can be compared.
type likeness uint8

const (
	unlike     likeness = iota // only paths and values can be compared
	bothPython                 // a pickle and a PyTorch file
	sameFormat
)

// matcher is the state of one Match. Its pairs refer to it for the options.
type matcher struct {
	settings
	got, want Side
	likeness  likeness
	scope     *scope.Scope
}

func newMatcher(got, want Side, opts []Option) *matcher {
	m := &matcher{settings: newSettings(opts), got: got, want: want}
	m.scope = scope.New([]codec.Option{codec.WithLimits(cmp.Or(got.File, want.File).Limits())})
	if got.File != nil && got.File.Format() == want.File.Format() {
		m.likeness = sameFormat
	} else if got.traits().PythonObjects && want.traits().PythonObjects {
		m.likeness = bothPython
	}
	return m
}

// Match pairs the values of two sides by path, in the order of got. It reads no tensor;
// [Pair.Compare] does. The assertions and "tensorio diff" are built on these two calls.
//
// It pairs the leaves and, where both sides have an object, its class, arguments and state.
// Between files of one format, or two that hold Python's objects, it also pairs the kinds of
// containers and their keys. Between files of one format it also pairs the metadata.
func Match(got, want Side, opts ...Option) (pairs []Pair, err error) {
	m := newMatcher(got, want, opts)
	for i := range max(len(got.Values), len(want.Values)) {
		section := ""
		if i > 0 {
			section = fmt.Sprint("value ", i)
		}
		found, err := m.pairTrees(section, valueAt(got.Values, i), valueAt(want.Values, i))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, found...)
	}
	if m.likeness != sameFormat || m.ignoreMetadata {
		return pairs, nil
	}
	found, err := m.pairMetadata()
	if err != nil {
		return nil, err
	}
	return append(pairs, found...), nil
}

// absent stands for the value of a side that lacks the path.
type absent struct{}

func valueAt(values []any, i int) any {
	if i < len(values) {
		return values[i]
	}
	return absent{}
}

func (m *matcher) pair(path string, got, want any) Pair {
	p := Pair{Path: path, Got: got, Want: want, matcher: m, likeness: m.likeness}
	if got == (absent{}) {
		p.Got, p.status = nil, OnlyWant
	} else if want == (absent{}) {
		p.Want, p.status = nil, OnlyGot
	}
	return p
}

const metadataSection = "metadata"

// pairMetadata pairs the configs of two folders, or else the metadata of the files of weights.
func (m *matcher) pairMetadata() ([]Pair, error) {
	files := []*codec.File{m.got.File, m.want.File}
	format := files[0].Format()
	if files[0].FormatMetadata("config") != nil && files[1].FormatMetadata("config") != nil {
		format = "config"
	}
	trees := []any{absent{}, absent{}}
	for i, f := range files {
		metadata, err := f.Metadata()
		// S3 answers 403 for a missing file, so a refused config counts as missing.
		refused := errors.Is(err, fs.ErrPermission) && (*source.File)(f).Source().Scope().FS != nil
		if err != nil && !refused {
			return nil, err
		}
		if refused || f.FormatMetadata("config") != nil {
			metadata = f.FormatMetadata(format)
		}
		if metadata.Len() > 0 {
			trees[i] = metadata
		}
	}
	return m.pairTrees(metadataSection, trees[0], trees[1])
}

// pairTrees pairs the leaves of two trees, and then their structure. Either tree may be absent.
func (m *matcher) pairTrees(section string, got, want any) ([]Pair, error) {
	as, errGot := listLeaves(got, m.got.File)
	bs, errWant := listLeaves(want, m.want.File)
	if err := cmp.Or(errGot, errWant); err != nil {
		return nil, err
	}
	pairs := m.pairLeaves(foldLists(as, got, bs), foldLists(bs, want, as))
	if m.got.traits().OnlyTensors || m.want.traits().OnlyTensors {
		pairs = slices.DeleteFunc(pairs, Pair.isLoneEmptyContainer)
	}
	for i := range pairs {
		pairs[i].Listed = section != metadataSection
	}
	switch hasGot, hasWant := got != (absent{}), want != (absent{}); {
	case hasGot && hasWant:
		renamed := (m.got.Renamed || m.want.Renamed) && section != metadataSection
		rest, err := pairStructure(m.pair("", got, want), indexPairs(pairs, renamed))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, rest...)
	case len(pairs) == 0 && (hasGot || hasWant):
		pairs = []Pair{m.pair("", got, want)} // a module without weights
	}
	for i := range pairs {
		pairs[i].Section = section
	}
	return pairs, nil
}

// isLoneEmptyContainer reports whether one side has an empty dict or list here, and the other nothing.
func (p Pair) isLoneEmptyContainer() bool {
	isEmpty := func(leaf any) bool { return isContainer(leaf) && !is[*nested.Object](leaf) }
	return p.isLone() && (isEmpty(p.Got) || isEmpty(p.Want))
}

type leaf struct {
	path  string
	value any
}

// listLeaves returns the entries and the extra tensors of a tree from f, which may be nil.
func listLeaves(tree any, f *codec.File) (leaves []leaf, err error) {
	if tree == (absent{}) {
		return nil, nil
	}
	err = f.Limits().WalkAll(tree, func(path string, value any, extra bool) (int64, error) {
		// As in a state dict, a layer without weights has no key.
		if extra && !is[*tensor.Tensor](value) || isModule(value) {
			return 0, nil
		}
		leaves = append(leaves, leaf{path, value})
		return budget.KeptLeaf + budget.KeptPathByte*int64(len(path)), nil
	})
	return leaves, fault.InFile(err, f.Name())
}

// foldLists replaces a list's items by the whole list, where the other side has a tensor at its path.
func foldLists(leaves []leaf, tree any, others []leaf) (folded []leaf) {
	lists := map[string]any{}
	for _, other := range others {
		if !is[*tensor.Tensor](other.value) {
			continue
		}
		if value, _ := nested.Lookup(tree, other.path); isList(value) {
			lists[other.path] = value
		}
	}
	if len(lists) == 0 {
		return leaves
	}
	for _, l := range leaves {
		path := l.path
		for lists[path] == nil && path != "" {
			path = parentOf(path)
		}
		if lists[path] == nil || is[*tensor.Tensor](l.value) {
			folded = append(folded, l)
		} else if n := len(folded); n == 0 || folded[n-1].path != path {
			folded = append(folded, leaf{path, lists[path]})
		}
	}
	return folded
}

func parentOf(path string) string { return path[:max(strings.LastIndexByte(path, '.'), 0)] }

func (m *matcher) pairLeaves(as, bs []leaf) (pairs []Pair) {
	isOneTensor := func(side Side, leaves []leaf) bool {
		return side.File != nil && len(leaves) == 1 && is[*tensor.Tensor](leaves[0].value)
	}
	if isOneTensor(m.got, as) && isOneTensor(m.want, bs) && (as[0].path == "" || bs[0].path == "") {
		return []Pair{m.pair(as[0].path+bs[0].path, as[0].value, bs[0].value)} // an .npy has no name for its array
	}
	matches, unmatched := matchBy(as, bs, func(l leaf) string { return l.path })
	for i, a := range as {
		want := any(absent{})
		if matches[i] >= 0 {
			want = bs[matches[i]].value
		}
		pairs = append(pairs, m.pair(a.path, a.value, want))
	}
	for _, i := range unmatched {
		pairs = append(pairs, m.pair(bs[i].path, absent{}, bs[i].value))
	}
	return pairs
}

// matchBy returns, for each item of as, the index in bs of the item with the same key, or -1.
// It also returns the indexes in bs that nothing matched.
func matchBy[T any](as, bs []T, key func(T) string) (matches, unmatched []int) {
	waiting := map[string][]int{} // keys may repeat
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
