package record

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/record/internal/keyspace"
)

// finder looks up the keys that fit a field's name, or a map's entries. It changes and reports nothing.
type finder struct {
	root   *node
	meter  *meter
	custom *customTypes
	folded map[*node]map[string][]*node // the children of wide nodes, by their folded names
}

// missingKey is a key that is not in the file: the deepest node on its path that exists, and the segments after that.
type missingKey struct {
	under *node
	rest  []string
}

func (k missingKey) String() string {
	if k.under.Parent == nil {
		return strings.Join(k.rest, ".")
	}
	return k.under.Key() + "." + strings.Join(k.rest, ".")
}

// path returns the nodes that fit a path best. More than one means that it is ambiguous.
func (f *finder) path(from *node, path ...string) []*node {
	return f.search(from, path, func(*node) bool { return false })
}

// field returns the nodes that fit a field's name best. It skips a key that is the exact name of another field.
func (f *finder) field(under *node, info *fields.Struct, field *fields.Field) []*node {
	return f.search(under, field.Path, func(n *node) bool {
		key := n.KeyBelow(under)
		return key != field.Saved && info.Claimed[key]
	})
}

// fallback looks for a field's fallback key in its own struct, and then from the root. The caller may modify the result.
func (f *finder) fallback(where missingKey, field *fields.Field) (found []*node) {
	if where.rest == nil {
		found = f.path(where.under, field.Fallback...)
	}
	if len(found) == 0 {
		found = f.path(f.root, field.Fallback...)
	}
	return slices.Clone(found)
}

// search tries the exact name of each segment, then its folded name, and then the name as a bytes key.
func (f *finder) search(n *node, path []string, skip func(*node) bool) (found []*node) {
	follow := func(child *node) []*node {
		if len(path) == 1 {
			return []*node{child}
		}
		return f.search(f.meter.unpacked(child), path[1:], skip)
	}
	exact := n.Child(path[0])
	if exact != nil {
		if found = follow(exact); len(found) > 0 {
			return found
		}
	}
	for _, child := range f.foldedMatches(n, path[0]) {
		if child != exact && len(found) < 2 && (len(path) > 1 || !skip(child)) {
			found = append(found, follow(child)...)
		}
	}
	if len(found) > 0 || len(n.Children) == 0 || isBytesKey(path[0]) {
		return found
	}
	found = f.search(n, slices.Concat(asBytesKey(path[:1]), path[1:]), skip)
	if len(found) == 0 && len(path) > 1 {
		return f.search(n, asBytesKey(path), skip)
	}
	return found
}

// foldedMatches returns the children whose names equal name, ignoring letter case and underscores.
func (f *finder) foldedMatches(n *node, name string) (children []*node) {
	const maxScanned = 16
	var wantBuf, buf [64]byte
	want := fields.Fold(wantBuf[:0], name)
	if len(n.Children) <= maxScanned {
		for i, child := range n.Children {
			switch {
			case !bytes.Equal(fields.Fold(buf[:0], child.Name), want):
			case children == nil:
				children = n.Children[i : i+1 : i+1] // no allocation for the usual single match
			default:
				children = append(children, child)
			}
		}
		return children
	}
	index, ok := f.folded[n]
	if !ok {
		index = make(map[string][]*node, len(n.Children))
		for _, child := range n.Children {
			folded := fold(child.Name)
			index[folded] = append(index[folded], child)
		}
		put(&f.folded, n, index)
	}
	return index[string(want)]
}

func fold(name string) string {
	var buf [64]byte
	return string(fields.Fold(buf[:0], name))
}

// extra follows a path through a hidden extra, such as a module's plain attribute.
// At least one segment must be an extra. Passed says that an earlier one was.
func (f *finder) extra(from *node, path []string, passed bool) []*node {
	n, err := keyspace.Expand(from)
	if err != nil {
		return nil
	}
	found := f.path(f.meter.unpacked(n), path[0])
	passed = passed || n != from || len(found) == 0
	if len(found) == 0 && n.Hidden != nil {
		found = f.path(n.Hidden, path[0])
	}
	if len(found) == 0 && keyspace.RefersToItself(n, func(name string) bool { return fold(name) == fold(path[0]) }) {
		found = []*node{n}
	}
	if len(path) == 1 && passed {
		return found
	}
	if len(path) == 1 || len(found) != 1 {
		return nil
	}
	return f.extra(found[0], path[1:], passed)
}

// extend appends key to where, and descends through the segments that exist.
func (f *finder) extend(where missingKey, key string) missingKey {
	where.rest = slices.Concat(where.rest, strings.Split(key, "."))
	for len(where.rest) > 1 {
		found := f.path(where.under, where.rest[0])
		if len(found) != 1 {
			break
		}
		where = missingKey{found[0], where.rest[1:]}
	}
	return where
}

// entries returns the nodes below n that become the entries of a map whose elements are of type t.
// Where a key ends depends on t: tensors keep their dotted names, and a struct takes the segments that are its fields.
func (f *finder) entries(n *node, t reflect.Type) (entries []*node) {
	t = pointee(t)
	if t.Kind() == reflect.Interface && f.custom.variants[t] == nil || isTreeType(t) {
		return n.Entries()
	}
	fits, isLeaf := f.entryTest(n, t)
	var collect func(n *node)
	collect = func(n *node) {
		fit := fits(n)
		if fit {
			entries = append(entries, n)
		}
		if isLeaf && (!fit || n.Scalar()) || !fit && n.Container == nil {
			for _, child := range n.Children {
				collect(child)
			}
		}
	}
	for _, child := range n.Children {
		before := len(entries)
		collect(child)
		if len(entries) == before && !isLeaf {
			entries = append(entries, child)
		}
	}
	return entries
}

// entryTest returns a test of whether a node below top can be a map entry of
// type t, and reports whether such an entry is a single leaf.
func (f *finder) entryTest(top *node, t reflect.Type) (fits func(*node) bool, isLeaf bool) {
	rank, numeric := numericRank(t)
	isNumbers := func(n *node) bool { return n.IsList() && n.Tensors == 0 }
	isValue := func(n *node) bool { return n.Leaf != nil || n.Container != nil }
	isDict := func(n *node) bool { return n.Container != nil && !n.IsList() }
	switch isStruct := t.Kind() == reflect.Struct; {
	case f.custom.variants[t] != nil:
		var tests []func(*node) bool
		for _, variant := range f.custom.variants[t] {
			if variant = pointee(variant); variant.Kind() != reflect.Interface {
				test, _ := f.entryTest(top, variant)
				tests = append(tests, test)
			}
		}
		return func(n *node) bool {
			return slices.ContainsFunc(tests, func(test func(*node) bool) bool { return test(n) })
		}, false
	case isTensorType(t) && top.Tensors > 0:
		return (*node).IsTensor, true
	case isTensorType(t):
		return func(n *node) bool { return n.Leaf != nil || isNumbers(n) }, true
	case f.custom.converts(t), isStruct && structs.Opaque(t), !isStruct && top.Tensors == 0 && hasJSONMethod(t):
		return isValue, true
	case rank > 0 && numeric && top.Tensors > 0:
		return func(n *node) bool { return n.IsTensor() || isNumbers(n) || rank > 1 && mayBeSparse(n) }, true
	case rank > 0:
		return func(n *node) bool { return isValue(n) || n.Child("0") != nil }, false
	case t.Kind() == reflect.Map:
		return isDict, false
	case isStruct:
		info, err := structs.Of(t)
		return func(n *node) bool {
			hasKey := func(field fields.Field) bool { return len(f.foldedMatches(n, field.Path[0])) > 0 }
			return err != nil || isDict(n) || slices.ContainsFunc(info.Fields, hasKey)
		}, false
	}
	return func(n *node) bool { return n.Leaf != nil || n.IsList() || takesText(t) && isText(objectAt(n)) }, true
}

// isBytesKey reports whether name starts like the path of a bytes key, which is its repr.
func isBytesKey(name string) bool {
	return strings.HasPrefix(name, "b'") || strings.HasPrefix(name, `b"`)
}

// asBytesKey returns the path that the segments would have as one bytes key.
func asBytesKey(segments []string) []string {
	return strings.Split(nested.Repr([]byte(strings.Join(segments, "."))), ".")
}

// bytesKeys maps the path of each bytes key of the dict at n, such as b'a', to its text.
// It skips a key whose text is also a string key of the dict, since the two would collide.
func bytesKeys(n *node) (texts map[string]string) {
	if !slices.ContainsFunc(n.Children, func(child *node) bool { return isBytesKey(child.Name) }) {
		return nil
	}
	tree, _ := n.Value()
	dict, _ := tree.(*nested.Dict)
	for key := range dict.Keys() {
		if data, ok := key.([]byte); ok {
			if _, taken := dict.Get(string(data)); !taken && n.Child(string(data)) == nil {
				put(&texts, nested.Repr(key), string(data))
			}
		}
	}
	return texts
}
