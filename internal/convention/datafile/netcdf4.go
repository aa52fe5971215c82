package datafile

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// How NetCDF-4 keeps its dimensions in HDF5.
const (
	dimensionID   = "_Netcdf4Dimid"
	coordinateIDs = "_Netcdf4Coordinates"
	dimensionList = "DIMENSION_LIST"
	bareDimension = "This is a netCDF dimension but not a netCDF variable"
	// A variable gets this prefix if it has the name of a dimension, but other axes.
	nonCoordinate = "_nc4_non_coord_"
)

func isBare(n *Node) bool { return strings.HasPrefix(n.text("NAME"), bareDimension) && isScale(n) }

func isScale(n *Node) bool { return n.Children == nil && n.text("CLASS") == "DIMENSION_SCALE" }

// dimension is an axis that variables share.
type dimension struct {
	name   string
	length int // of the longest of them
}

// resolveDimensions changes the nodes of a NetCDF-4 file to those that netCDF-C shows. Unlike the
// conventions of the table it needs the whole file, and no save undoes it, since NetCDF is not written.
func (f *file) resolveDimensions() error {
	isNetCDF := f.root.attribute("_NCProperties") != nil
	var groups, variables []*Node
	f.root.each(func(n *Node) {
		isNetCDF = isNetCDF || isBare(n) || n.attribute(dimensionID) != nil
		if n.Children != nil {
			groups = append(groups, n)
		} else if !isBare(n) {
			variables = append(variables, n)
		} else {
			n.untrack()
		}
	})
	if !isNetCDF {
		return nil
	}
	axes := f.axesOf(groups, variables)
	for _, group := range groups {
		shown := new(nested.Dict)
		for name, child := range group.children() {
			if plain, ok := strings.CutPrefix(name, nonCoordinate); ok && (group.child(plain) == nil || isBare(group.child(plain))) {
				name = plain
			}
			if !isBare(child) {
				shown.Set(name, child)
			}
		}
		group.Children = shown
	}
	f.root.each(unwrapStrings)
	for i, v := range variables {
		if err := f.setAxes(v, axes[i]); err != nil {
			return fault.AtKey(err, v.Path)
		}
	}
	return nil
}

// unwrapStrings gives an attribute of one string as that, since NetCDF does not tell it from an array of one.
func unwrapStrings(n *Node) {
	for name, v := range n.Attributes.All() {
		if items, _ := nested.Items(v); len(items) == 1 {
			if text, ok := items[0].(string); ok {
				n.Attributes.Set(name, text)
			}
		}
	}
}

// axesOf returns the dimensions of each variable, or none for one that does not name them all.
func (f *file) axesOf(groups, variables []*Node) [][]*dimension {
	byNode, byID := map[*Node]*dimension{}, map[float64]*dimension{}
	for _, group := range groups {
		for name, n := range group.children() {
			if isScale(n) {
				byNode[n] = &dimension{name: name}
			}
			if id := numbers(n.attribute(dimensionID)); len(id) == 1 && isScale(n) {
				byID[id[0]] = byNode[n]
			}
		}
	}
	all := make([][]*dimension, len(variables))
	for i, v := range variables {
		var axes []*dimension
		switch lists, _ := nested.Items(v.attribute(dimensionList)); {
		case len(lists) > 0:
			for _, list := range lists {
				if scales, _ := nested.Items(list); len(scales) > 0 {
					axes = append(axes, byNode[f.target(scales[0])])
				}
			}
		case len(v.Shape) == 1:
			axes = []*dimension{byNode[v]}
		default:
			for _, id := range numbers(v.attribute(coordinateIDs)) {
				axes = append(axes, byID[id])
			}
		}
		if len(axes) != len(v.Shape) || slices.Contains(axes, nil) {
			continue
		}
		for k, axis := range axes {
			axis.length = max(axis.length, v.Shape[k])
		}
		all[i] = axes
	}
	return all
}

// setAxes gives a variable the names and the full lengths of its axes, in place of the attributes that link them.
func (f *file) setAxes(v *Node, axes []*dimension) (err error) {
	if isScale(v) {
		v.Attributes.Delete("CLASS")
		v.Attributes.Delete("NAME")
	}
	for _, key := range []string{dimensionID, coordinateIDs, dimensionList, "REFERENCE_LIST"} {
		if v.attribute(key) != nil {
			v.Attributes.Delete(key)
		}
	}
	if axes == nil {
		return nil
	}
	names, shape := nested.NewList(), make([]int, len(axes))
	for k, axis := range axes {
		names.Items = append(names.Items, axis.name)
		shape[k] = axis.length
	}
	v.Attributes.Set(dimensionsKey, names)
	switch _, isTensor := v.Value.(*tensor.Tensor); {
	case slices.Equal(shape, v.Shape):
	case v.tensor() != nil:
		v.Value, err = padTensor(v, shape)
	case !isTensor:
		v.Value, err = f.padStrings(v, shape)
	}
	return err
}

// defaultFill returns what netCDF-C gives for unwritten elements of a variable with no _FillValue.
func defaultFill(d tensor.DType) *tensor.Tensor {
	switch bits := 8 * d.Size(); {
	case d == tensor.Int64:
		return tensor.Scalar[int64](-1<<63 + 2)
	case d == tensor.Uint64:
		return tensor.Scalar[uint64](1<<64 - 2)
	case d.Kind() == tensor.KindInt:
		return tensor.Scalar(int64(-1)<<(bits-1) + 1)
	case d.Kind() == tensor.KindUint:
		return tensor.Scalar(int64(1)<<bits - 1)
	}
	return tensor.Scalar(0x1.ep122)
}

// fillElement returns the bytes of v's fill value, or none for zeros.
func fillElement(v *Node) ([]byte, error) {
	d := v.tensor().DType()
	fill, isTensor := v.attribute(fillKey).(*tensor.Tensor)
	switch kind := d.Kind(); {
	case isTensor && fill.Len() == 1:
	case kind == tensor.KindBytes:
		return []byte(v.text(fillKey)), nil
	case kind != tensor.KindInt && kind != tensor.KindUint && kind != tensor.KindFloat:
		return nil, nil
	case len(numbers(v.attribute(fillKey))) == 1:
		fill = tensor.Scalar(numbers(v.attribute(fillKey))[0])
	default:
		fill = defaultFill(d)
	}
	fill, err := fill.Convert(d)
	if err != nil {
		return nil, err
	}
	return tensor.Bytes(fill)
}

func padTensor(v *Node, shape []int) (*tensor.Tensor, error) {
	t := v.tensor()
	v.untrack()
	fill, err := fillElement(v)
	if err != nil {
		return nil, fault.AsDamaged(err)
	}
	for k := 0; k < len(shape) && err == nil; k++ {
		rest := slices.Clone(t.Shape())
		if rest[k] = shape[k] - rest[k]; rest[k] == 0 {
			continue
		}
		var padding *tensor.Tensor
		if padding, err = tensor.ComputeBytes(t.DType(), rest, 1, repeat(fill, t.DType().Size()), t); err == nil {
			t, err = tensor.Concat(k, t, padding)
		}
	}
	return t, fault.AsDamaged(err)
}

func repeat(element []byte, size int) func(*tensor.Pass) (tensor.Fill[byte], error) {
	fill := func(dst []byte, _ int64) error {
		clear(dst)
		for at := 0; at < len(dst); at += size {
			copy(dst[at:at+size], element)
		}
		return nil
	}
	return func(*tensor.Pass) (tensor.Fill[byte], error) { return fill, nil }
}

func (f *file) padStrings(v *Node, shape []int) (any, error) {
	const mostItems = 1 << 24 // the file stores none of them
	count := int64(1)
	for _, n := range shape {
		count = saturate.Mul(count, int64(max(n, 1)))
	}
	if f.padded = saturate.Add(f.padded, count); f.padded > mostItems {
		return nil, fault.Unsupported("padding it to the shape %v makes too many strings; %w gives those that are stored", shape, fault.Cure("codec.Stored"))
	}
	short, fill := *v, v.text(fillKey)
	return f.later(v.Path, false, func(b *pandas.Builder) any {
		list, err := short.read()
		if !b.Check(err) || !b.Check(f.scope.Reserve(count*budget.Item)) {
			return nil
		}
		return padList(list, shape, fill)
	}), nil
}

func padList(list any, shape []int, fill string) any {
	if len(shape) == 0 && list == nil {
		return fill
	} else if len(shape) == 0 {
		return list
	}
	stored, _ := nested.Items(list)
	items := make([]any, shape[0])
	copy(items, stored)
	for i, item := range items {
		items[i] = padList(item, shape[1:], fill)
	}
	return nested.NewList(items...)
}
