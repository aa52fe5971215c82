// Package structgen writes the Go types that package record can load a file into.
package structgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/cmd/tensorio/internal/display"
	"github.com/tensorio/tensorio/tensor"
)

// maxFields is the most keys that still look like a structure, rather than data.
const maxFields = 200

// Layout holds a file's leaves by the segments of their paths. The zero value has none.
type Layout struct {
	leaves   []any // more than one if a path is ambiguous
	keys     []string
	children map[string]*Layout

	scalarTypes []string // of the children that are plain values
	counted     int      // the items of a long list that have no child, since they tell nothing new
	countedFrom int      // the index of the first of those
}

// AddRoot adds a leaf that is the whole file.
func (l *Layout) AddRoot(leaf any) { l.leaves = append(l.leaves, leaf) }

// Add adds a leaf, and returns about how much memory its new segments and their source take.
func (l *Layout) Add(path string, leaf any) (bytes int64) {
	const segmentBytes, copies = 640, 4 // a key is also in a field's name, in its tag and in the formatted source
	keys := strings.Split(path, ".")
	for i, key := range keys {
		if i == len(keys)-1 && l.onlyCounts(key, leaf) {
			return bytes
		}
		if l.children == nil {
			l.children = map[string]*Layout{}
		}
		if l.children[key] == nil {
			child := l.newChild(key)
			key = strings.Clone(key) // or it would keep all of path alive
			l.keys = append(l.keys, key)
			l.children[key] = child
			bytes += segmentBytes + copies*int64(len(key))
		}
		l = l.children[key]
	}
	l.AddRoot(leaf)
	return bytes
}

// onlyCounts counts leaf if it is the next item of a long list, such as a column of text, and of a type that the list has.
func (l *Layout) onlyCounts(key string, leaf any) bool {
	if _, isTensor := leaf.(*tensor.Tensor); isTensor {
		return false
	}
	if name := leafType(leaf).name; !slices.Contains(l.scalarTypes, name) {
		l.scalarTypes = append(l.scalarTypes, name)
		return false
	}
	if len(l.keys) <= maxFields || key != strconv.Itoa(len(l.keys)+l.counted) {
		return false
	}
	if l.counted == 0 {
		l.countedFrom = len(l.keys)
	}
	l.counted++
	return true
}

// newChild gives an item that was only counted a leaf again, since its key has come a second time.
func (l *Layout) newChild(key string) *Layout {
	child := new(Layout)
	if l.counted == 0 || !isIndex(key) {
		return child
	}
	if index, _ := strconv.Atoi(key); l.countedFrom <= index && index < len(l.keys)+l.counted {
		child.AddRoot(nil)
		l.counted--
	}
	return child
}

func (l *Layout) isAmbiguous() bool {
	return len(l.leaves) > 1 || slices.ContainsFunc(l.keys, func(key string) bool { return l.children[key].isAmbiguous() })
}

func (l *Layout) rootType() *goType {
	if l.isAmbiguous() {
		return &goType{kind: plain, name: "any", note: "two values have one path, which no struct can tell apart"}
	}
	if len(l.leaves) > 0 {
		return leafType(l.leaves[0])
	}
	return l.containerType()
}

func leafType(leaf any) *goType {
	t := &goType{kind: plain, name: "any"}
	switch leaf := leaf.(type) {
	case *tensor.Tensor:
		shape := append([]int{}, leaf.Shape()...) // never nil
		return &goType{kind: array, tensors: true, dtypes: []tensor.DType{leaf.DType()}, shapes: []string{display.Shape(shape)}, shape: shape}
	case bool:
		t.name = "bool"
	case int64:
		t.name = "int64"
	case float64:
		t.name = "float64"
	case string:
		t.name = "string"
	}
	return t
}

// containerType returns the type for l's children.
func (l *Layout) containerType() *goType {
	t := &goType{kind: structure}
	for _, key := range l.keys {
		child := l.children[key]
		if len(child.leaves) == 0 {
			t.add(field{key: key, typ: child.containerType()})
			continue
		}
		// A key may be both a leaf and the start of others, which then need their whole paths.
		child.eachLeaf(key, func(path string, leaf any) { t.add(field{key: path, typ: leafType(leaf)}) })
	}
	if repeated := repeatedType(t, len(t.fields)+l.counted); repeated != nil {
		return repeated
	}
	switch many := len(t.fields) > maxFields; {
	case l.counted > 0 || !t.tensors && (many || t.hasKeys(isIndex)):
		return &goType{kind: plain, name: "any"}
	case many && !slices.ContainsFunc(t.fields, func(f field) bool { return f.typ.kind != array }):
		return &goType{kind: byName, tensors: true, element: merged(t.fields), least: len(t.fields), most: len(t.fields)}
	}
	return t
}

func (l *Layout) eachLeaf(path string, visit func(path string, leaf any)) {
	for _, leaf := range l.leaves {
		visit(path, leaf)
	}
	for _, key := range l.keys {
		l.children[key].eachLeaf(path+"."+key, visit)
	}
}

// repeatedType returns a slice or a map of n items for a struct of similar fields that are named by numbers, or else nil.
func repeatedType(t *goType, n int) *goType {
	if !t.hasKeys(isIndex) {
		return nil
	}
	repeated := &goType{kind: sequence, tensors: t.tensors, element: merged(t.fields), least: n, most: n}
	if repeated.element == nil {
		return nil
	}
	if !t.hasKeys(func(key string) bool { index, _ := strconv.Atoi(key); return index < n }) {
		repeated.kind = byNumber
		if n <= 16 {
			repeated.note = "keys " + strings.Join(t.keys(), ", ")
		}
	}
	return repeated
}

func isIndex(key string) bool {
	n, err := strconv.ParseInt(key, 10, 32)
	return err == nil && n >= 0 && strconv.FormatInt(n, 10) == key
}
