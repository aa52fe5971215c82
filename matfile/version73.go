package matfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tensorio/tensorio/codec"
	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/engine/array"
	"github.com/tensorio/tensorio/internal/file/source"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// reader73 reads version 7.3: an HDF5 file whose attributes say what each object is to MATLAB.
type reader73 struct {
	*decoder
	in     *source.Source
	hdf5   *hdf5file.File
	nodes  map[*hdf5file.Object]*node
	values map[*node]any // holds unfinished while a node is being read

	hasOpaque bool
}

type unfinished struct{}

// node is an object, with MATLAB's attributes.
type node struct {
	*hdf5file.Object
	class      string
	empty      bool     // the data is the dimensions
	fields     []string // of a struct, in order; may be missing
	sparse     bool
	rows       int64 // of a sparse matrix
	objectKind int64
	numpyShape []int // what hdf5storage was given; nil for a scalar
}

// The values of the attribute MATLAB_object_decode.
const (
	functionObject = 1
	oldStyleObject = 2
)

const subsystemGroup = "#subsystem#"

// hiddenGroups hold the items of cells, and the contents of objects.
var hiddenGroups = []string{"#refs#", subsystemGroup}

func (d *decoder) version73(in *source.Source) (any, error) {
	if d.file.Size() <= hdf5file.MinUserBlock {
		return nil, fault.Truncated("this MAT-file of version 7.3 ends before its HDF5 data starts")
	}
	f, err := hdf5file.Open((*codec.Source)(in))
	if err != nil {
		return nil, err
	}
	defer f.Release()
	root, err := f.Root()
	if err != nil {
		return nil, err
	}
	links, err := root.Links()
	if err != nil {
		return nil, err
	}
	r := &reader73{decoder: d, in: in, hdf5: f, nodes: map[*hdf5file.Object]*node{}, values: map[*node]any{}}
	links = slices.DeleteFunc(slices.Clone(links), func(l hdf5file.Link) bool { return slices.Contains(hiddenGroups, l.Name) })
	variables, err := r.members(root, links, "", 1)
	if err != nil || !r.hasOpaque || r.scope.Stored {
		return variables, err
	}
	return variables, r.resolveObjects(in, variables, func() (*subsystem, error) { return r.subsystem(root) })
}

// subsystem returns nil if the file has none.
func (r *reader73) subsystem(root *hdf5file.Object) (*subsystem, error) {
	group, err := root.Child(subsystemGroup)
	if err != nil || group == nil || !group.IsGroup() {
		return nil, err
	}
	o, err := group.Child(classdefSystem)
	if o == nil && err == nil {
		return nil, nil
	}
	wrapper, err := r.value(o, err, subsystemGroup, 1)
	if err != nil {
		return nil, err
	}
	// A load reads only the tensors that end up in the tree.
	arrays, _ := walk.Reachable([]any{wrapper})
	for _, a := range arrays {
		a.Untrack()
	}
	return parseSubsystem(wrapper, binary.LittleEndian, r.scope)
}

func (r *reader73) members(group *hdf5file.Object, links []hdf5file.Link, prefix string, depth int) (*nested.Dict, error) {
	d := new(nested.Dict)
	d.Grow(len(links))
	for _, link := range links {
		o, err := group.Follow(link)
		v, err := r.value(o, err, hdf5file.ErrorPath(prefix, link.Name), depth)
		if err != nil {
			return nil, err
		}
		d.Set(link.Name, v)
	}
	return d, nil
}

// value returns the value of o, which was found with the given error, inside depth containers.
func (r *reader73) value(o *hdf5file.Object, err error, path string, depth int) (any, error) {
	var v any
	if err == nil {
		v, err = r.shared(o, path, depth)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return (*codec.Source)(r.in).Track(r.hdf5.Unreadable(path, err)), nil
	}
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Key != "" {
		return nil, err // a value further down has failed
	}
	return v, fault.AtKey(fault.AsDamaged(err), path)
}

// shared reads each object once, however many references lead to it.
func (r *reader73) shared(o *hdf5file.Object, path string, depth int) (any, error) {
	if err := cmp.Or(r.scope.Limits.CheckDepth(depth), r.hdf5.Reserve(int64(len(path)))); err != nil {
		return nil, err
	}
	n, err := r.node(o)
	if err != nil {
		return nil, err
	}
	v, known := r.values[n]
	if _, open := v.(unfinished); open {
		return nil, fault.Damaged("the value contains itself")
	}
	if known {
		return v, nil
	}
	r.values[n] = unfinished{}
	v, err = r.convert(n, path, depth)
	if errors.Is(err, errors.ErrUnsupported) {
		v, err = r.value(nil, err, path, depth)
	}
	r.values[n] = v
	return v, err
}

func (r *reader73) node(o *hdf5file.Object) (*node, error) {
	if o == nil {
		return nil, fault.Damaged("a part of the value is missing")
	}
	if n := r.nodes[o]; n != nil {
		return n, nil
	}
	attributes, err := o.Attributes()
	if err != nil {
		return nil, err
	}
	n := &node{Object: o}
	for _, a := range attributes {
		number, _ := a.Value.(int64)
		switch a.Name {
		case "MATLAB_class":
			n.class, _ = a.Value.(string)
		case "MATLAB_empty":
			n.empty = number != 0
		case "MATLAB_sparse":
			n.sparse = true
			n.rows = number
		case "MATLAB_object_decode":
			n.objectKind = number
		case "MATLAB_fields":
			n.fields = fieldNamesOf(a.Value)
		case "Python.Shape":
			if !r.scope.Stored {
				n.numpyShape = r.shapeIn(a.Value)
			}
		}
	}
	r.nodes[o] = n
	return n, nil
}

// fieldNamesOf reads a list of vectors of characters.
func fieldNamesOf(attribute any) (names []string) {
	items, _ := nested.Items(attribute)
	for _, item := range items {
		characters, _ := item.(*tensor.Tensor)
		if name, err := tensor.Bytes(characters); err == nil {
			names = append(names, string(name))
		}
	}
	return names
}

// shapeIn returns nil unless the attribute is a shape.
func (r *reader73) shapeIn(attribute any) (shape []int) {
	a := arrayOf(attribute)
	if a == nil || r.scope.Limits.CheckRank(int(min(a.Count(), math.MaxInt32))) != nil {
		return nil
	}
	lengths, _ := array.Elements[int32](a, dtype.Int32)
	for _, length := range lengths {
		if length < 0 {
			return nil
		}
		shape = append(shape, int(length))
	}
	return shape
}

func (r *reader73) convert(n *node, path string, depth int) (any, error) {
	if n.objectKind == 0 {
		return r.plain(n, path, depth)
	}
	contents, err := r.plain(n, path, depth+1)
	switch {
	case err != nil:
		return nil, err
	case n.objectKind == oldStyleObject:
		return newObject(n.class, contents), nil
	case n.objectKind == functionObject:
		return newInert(functionClass, contents), nil
	}
	// Its subsystem data has no form in version 5. Without that argument a save refuses the value.
	o := newInert(n.class, classdefSystem, contents)
	o.Opaque = true // the contents are only numbers that refer to the subsystem
	r.hasOpaque = true
	return o, nil
}

func (r *reader73) plain(n *node, path string, depth int) (any, error) {
	switch {
	case n.sparse:
		return r.sparse(n, path)
	case n.IsGroup():
		return r.structure(n, path, depth)
	}
	d, err := n.Dataset(path)
	switch {
	case err != nil:
		return nil, err
	case n.empty:
		return r.empty(n, d, depth)
	case d.HoldsReferences():
		g := grid(dimensionsOf(d))
		items, err := r.referenced(d, depth+g.levels(), func(i int64) string { return hdf5file.ErrorPath(path, "."+g.path(i)) })
		if err != nil {
			return nil, err
		}
		return r.unbackedList(items, shapeNote{kind: cellKind, dims: g})
	case !d.IsTensor():
		return d.Value()
	case n.class == charKind:
		return r.char(n, d, depth)
	}
	return r.dense(n, d)
}

// dimensionsOf returns MATLAB's dimensions, which are a dataset's in reverse.
func dimensionsOf(d *hdf5file.Dataset) []int {
	dims := slices.Clone(d.Shape)
	slices.Reverse(dims)
	for len(dims) < 2 {
		dims = append(dims, 1)
	}
	return dims
}

// referenced returns the values that d refers to, in column-major order.
func (r *reader73) referenced(d *hdf5file.Dataset, depth int, pathOf func(int64) string) ([]any, error) {
	addresses, err := d.References()
	if err == nil {
		err = r.scope.CountValues(int64(len(addresses)))
	}
	if err != nil {
		return nil, err
	}
	items := make([]any, len(addresses))
	for i, address := range addresses {
		o, err := r.hdf5.Object(address)
		items[i], err = r.value(o, err, pathOf(int64(i)), depth)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}
