package datafile

import (
	"strings"
	"sync"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/engine/storage"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// file is what the conventions of one file share.
type file struct {
	in    *source.Source
	scope *scope.Scope
	root  *Node

	targets map[string]*Node // of references, by path
	copies  map[*Node]*Node  // see privateCopy
	inFrame map[*Node]bool   // the nodes that pandas' groups hold besides their own parts
	padded  int64            // the strings of the variables that were too short

	mu           sync.Mutex // for count, which later reads call
	counted      map[*storage.Storage]bool
	made, stored int64 // the bytes of the lists that were made of tensors, and of those tensors in the file
}

// later returns a value that is made when it is first asked for. It must go into a dict, or be a node's value.
func (f *file) later(path string, hasTensors bool, read func(*pandas.Builder) any) any {
	return walk.NewUnread(hasTensors, func() (any, error) {
		b := pandas.NewBuilder(f.scope)
		v := read(b)
		if b.Err == unpickle.ErrInert { //nolint:errorlint // it is never wrapped
			b.Err = fault.Damaged("its parts do not fit together; %w gives them as they are", fault.Cure("codec.Stored"))
		}
		return v, fault.InFile(fault.AtKey(b.Err, path), f.in.Name())
	})
}

// count is called before a list is made of the given size for each element of v, if that is a tensor.
// Such lists must stay in proportion to the file, although many may come from one tensor, or from one that stores nothing.
func (f *file) count(v any, each int64) error {
	const alwaysAllowed = 256 << 20
	t, ok := v.(*tensor.Tensor)
	if !ok || t.Err() != nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.made = saturate.Add(f.made, saturate.Mul(t.Len(), each))
	for _, s := range array.Sources((*array.Array)(t)) {
		if !f.counted[s] {
			f.counted = put(f.counted, s, true)
			f.stored = saturate.Add(f.stored, s.Stored())
		}
	}
	limits := f.scope.Limits
	if f.stored > 0 || f.made > limits.ExpandedBytes { // a Zarr store does not know its size
		limits.ExpandedBytes = min(limits.ExpandedBytes, alwaysAllowed)
	}
	return limits.CheckExpansion(f.made, f.stored)
}

func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// target returns the node of a reference in HDF5, or nil.
func (f *file) target(reference any) *Node {
	o, _ := reference.(*nested.Object)
	if o == nil || len(o.Args) != 1 {
		return nil
	}
	path, _ := o.Args[0].(string)
	if _, known := f.targets[path]; !known {
		f.targets = put(f.targets, path, f.root.find(path))
	}
	return f.targets[path]
}

// find follows a dotted path, whose names may have dots too.
func (n *Node) find(path string) *Node {
	if found := n.child(path); found != nil {
		return found
	}
	for at := strings.IndexByte(path, '.'); at >= 0 && at < len(path); at++ {
		if path[at] != '.' {
			continue
		}
		if group := n.child(path[:at]); group != nil && group.Children != nil {
			return group.find(path[at+1:])
		}
	}
	return nil
}

// newFrame returns an empty dict for columns. index, if it is not nil, has the labels of the rows.
func newFrame(index any) *nested.Dict {
	origin := &nested.Object{Class: nested.Global(walk.Frame), Construction: nested.Named}
	if index != nil {
		origin.Extras = nested.NewDict(nested.Entry{Key: pandas.IndexKey, Value: index})
	}
	return &nested.Dict{Origin: origin}
}
