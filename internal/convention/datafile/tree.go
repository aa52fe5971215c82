// Package datafile has the conventions of files whose groups and arrays have attributes,
// as those of HDF5, Zarr and NetCDF do. It turns their nodes into a tree and its metadata.
package datafile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/scope"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/python/pickle/unpickle"
	"github.com/tensorio/tensorio/internal/tree/metadata"
	"github.com/tensorio/tensorio/internal/tree/stored"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// convention is a row of the table.
type convention struct {
	name    string
	applies func(*Node) bool
	// decode returns the array that n means. Its value may be a frame, or one from file.later.
	decode func(f *file, n, parent *Node) (*Node, error)
	// update, if set, turns an old form of n into the one that decode reads and a save writes.
	update func(f *file, n, parent *Node) (*Node, error)
	// copies says that the meant value shares no memory with the stored one, so a Load does not keep both.
	copies bool
}

// table lists the conventions. The first that applies decodes a node.
func table() []convention {
	return []convention{
		{name: "pandas", applies: isPandas, decode: decodePandas},
		{name: "AnnData's sparse matrix", applies: isSparse, decode: decodeSparse},
		{name: "AnnData's categorical", applies: isCategorical, decode: decodeCategorical, update: groupCategorical},
		{name: "AnnData's strings", applies: isMaskedText, decode: decodeMaskedText},
		{name: "AnnData's None", applies: isNone, decode: decodeNone},
		{name: "NetCDF's packing", applies: isPacked, decode: decodePacked, copies: true},
	}
}

// Tree returns the tree that root means or, with codec.Stored, stores. It gives the file its metadata.
func Tree(in *source.Source, format string, root *Node) (any, error) {
	f := &file{in: in, scope: in.Scope(), root: root}
	b := builder{file: f, format: format, done: map[*Node]*built{}}
	if f.scope.OnGlobal != nil {
		if err := f.reportPickles(); err != nil {
			return nil, err
		}
	}
	if !f.scope.Stored {
		if err := f.resolveDimensions(); err != nil {
			return nil, err
		}
		root.each(dropSearchIndex)
		b.table = table()
		b.asStored = &builder{file: f, done: map[*Node]*built{}}
	}
	result, err := b.build(root, nil, 1)
	if err != nil {
		return nil, err
	}
	tree, err := walk.Read(result.value)
	for _, t := range b.tensors {
		in.TrackTensor((*array.Array)(t).Resolve())
	}
	dict, isDict := tree.(*nested.Dict)
	switch {
	case result.metadata.Len() == 0:
	case isDict:
		metadata.SetMirror(dict, format, result.metadata)
	default:
		in.Metadata().Set(format, result.metadata)
		f.scope.Origin.PassOver("the array's attributes") // only a dict takes its metadata along into a save
	}
	return tree, err
}

// builder makes the two trees. Links to one node share its value and its metadata.
type builder struct {
	*file
	format   string
	table    []convention
	asStored *builder // makes what a save writes back; nil if that is this one
	done     map[*Node]*built
	tensors  []*tensor.Tensor // those that a Load reads

	keyBytes, ownKeyBytes int64 // of all attributes, with and without the dotted copies
}

type built struct {
	value    any
	metadata *nested.Dict // the attributes, and the metadata of the children
	replaced *stored.Replaced
	open     bool // its children are being built
}

func (b *builder) build(n, parent *Node, depth int) (*built, error) {
	if known := b.done[n]; known != nil {
		return known, nil
	}
	result := &built{value: n.Value}
	b.done[n] = result
	for _, c := range b.table {
		if c.applies(n) {
			return result, fault.AtKey(b.decode(c, n, parent, depth, result), n.Path)
		}
	}
	result.metadata = cmp.Or(n.Attributes, new(nested.Dict))
	for name := range n.Attributes.Keys() {
		b.ownKeyBytes += budget.Value + int64(len(name.(string)))
	}
	if n.Children != nil {
		return result, b.group(n, depth, result)
	}
	b.track(n.Value)
	return result, nil
}

func (b *builder) group(n *Node, depth int, result *built) error {
	if err := b.scope.Limits.CheckDepth(depth); err != nil {
		return err
	}
	children := new(nested.Dict)
	children.Grow(n.Children.Len())
	if isDataFrame(n) && b.table != nil {
		children = newFrame(nil)
	}
	result.value, result.metadata = children, metadata.Copy(n.Attributes)
	result.open = true // a link may lead back here
	defer func() { result.open = false }()
	for name, node := range n.children() {
		child, err := b.build(node, n, depth+1)
		if err != nil {
			return err
		}
		children.Set(name, child.value)
		if child.open { // its attributes are listed already
			continue
		}
		if err := b.addMetadata(result.metadata, name, child.metadata, n); err != nil {
			return err
		}
		if child.replaced != nil {
			result.replaced = result.replaced.With(name, child.replaced)
		}
	}
	if result.replaced != nil {
		stored.Mark(children, result.replaced)
	}
	return nil
}

// addMetadata adds a child's attributes to those of its group. If one of those has the child's name, dotted keys keep the paths.
func (b *builder) addMetadata(parent *nested.Dict, name string, child *nested.Dict, group *Node) error {
	if _, taken := group.Attributes.Get(name); !taken {
		if child.Len() > 0 {
			parent.Set(name, child)
		}
		return nil
	}
	for key, v := range child.All() {
		size := budget.Value + int64(len(name)+len(key.(string)))
		b.keyBytes += size
		if err := cmp.Or(b.scope.Limits.CheckCopies(b.keyBytes, b.ownKeyBytes), b.scope.Reserve(size)); err != nil {
			return err
		}
		parent.Set(name+"."+key.(string), v)
	}
	return nil
}

// decode makes the result what n means. If that fails, only n becomes unreadable.
func (b *builder) decode(c convention, n, parent *Node, depth int, result *built) error {
	if c.update != nil {
		updated, err := c.update(b.file, n, parent)
		if err != nil {
			return err
		}
		n = updated
	}
	first := len(b.asStored.tensors)
	was, err := b.asStored.build(n, parent, depth)
	if err != nil {
		return err
	}
	parts := b.asStored.tensors[first:]
	for _, t := range parts {
		(*array.Array)(t).Untrack()
	}
	meant, err := c.decode(b.file, n, parent)
	if err == nil {
		result.value, err = forCaller(meant.Value, b.in.Eager())
	}
	if err = c.explain(err); isUndecodable(err) {
		why := fault.InFile(fault.AtKey(err, n.Path), b.in.Name())
		result.value = (*tensor.Tensor)(array.Deferred(func(*scope.Scope) (*array.Array, error) { return nil, why }).Resolve())
		meant = n.as(result.value)
	} else if err != nil {
		return err
	}
	b.track(result.value)
	result.metadata = metadata.Copy(meant.Attributes)
	r := &stored.Replaced{Format: b.format}
	if !c.copies {
		r.Loss = "how " + c.name + " is stored"
	}
	// After a load that closes the file, only what it has read can be written back. Nor can what refers to another node.
	if (!b.in.Finishes() || b.in.Eager() && !c.copies) && !n.hasReference() {
		b.tensors = append(b.tensors, parts...)
		form := &storedForm{stored: was.metadata, meant: meant.Attributes}
		if c.copies {
			form.unpacked = meant.Value
		}
		stored.Carry(was.value, form)
		r.Value, r.Meant = was.value, unedited(meant.Value, b.in)
	}
	result.replaced = stored.Mark(result.value, r)
	return nil
}

// explain adds the way out to an error about what is stored.
func (c convention) explain(err error) error {
	if errors.Is(err, unpickle.ErrInert) {
		err = fault.Unsupported("its layout is not known")
	}
	if isUndecodable(err) {
		return fmt.Errorf("cannot decode %s (%w gives what is stored): %w", c.name, fault.Cure("codec.Stored"), err)
	}
	return err
}

func isUndecodable(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fault.ErrShape) || errors.Is(err, fault.ErrType)
}

// track notes the tensors of a value, which may be a frame.
func (b *builder) track(v any) {
	switch v := v.(type) {
	case *tensor.Tensor:
		b.tensors = append(b.tensors, v)
	case *nested.Dict:
		children, _ := walk.Tree.ChildrenUnread(v)
		for _, child := range children {
			b.track(child)
		}
		if v.Origin != nil && v.Origin.Extras != nil {
			b.track(v.Origin.Extras)
		}
	}
}
