package matfile

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/core/saturate"
	"github.com/tensorio/tensorio/internal/hdf5file"
	"github.com/tensorio/tensorio/nested"
)

// structure returns a dict for one struct, and a list for any other number.
func (r *reader73) structure(n *node, path string, depth int) (any, error) {
	links, err := n.Links()
	if err != nil {
		return nil, err
	}
	position := map[string]int{}
	for i, name := range n.fields {
		position[name] = i - len(n.fields) // before any link that is not listed
	}
	links = slices.SortedStableFunc(slices.Values(links), func(a, b hdf5file.Link) int { return cmp.Compare(position[a.Name], position[b.Name]) })
	columns, err := r.columns(n, links, path)
	if err != nil {
		return nil, err
	}
	if columns == nil {
		return r.members(n.Object, links, hdf5file.ErrorPath(path, "."), depth+1)
	}
	g := grid(dimensionsOf(columns[0]))
	var items []any
	for k, column := range columns {
		if !slices.Equal(column.Shape, columns[0].Shape) {
			return nil, fault.Damaged("the fields of a struct array have the shapes %v and %v", g, dimensionsOf(column))
		}
		name := links[k].Name
		values, err := r.referenced(column, depth+1+g.levels(), func(i int64) string { return hdf5file.ErrorPath(path, "."+g.path(i)+"."+name) })
		if err == nil && k == 0 {
			items, err = r.emptyStructs(int64(len(values)))
		}
		if err != nil {
			return nil, err
		}
		for i, v := range values {
			items[i].(*nested.Dict).Set(name, v)
		}
	}
	return r.structs(items, g, n)
}

// columns returns the fields of a struct array, and nil for a single struct.
// Each holds a reference for every element and, unlike a cell, has no class.
func (r *reader73) columns(n *node, links []hdf5file.Link, path string) (columns []*hdf5file.Dataset, err error) {
	for _, link := range links {
		o, err := n.Follow(link)
		if err != nil || o == nil || o.IsGroup() {
			return nil, nil //nolint:nilerr // it is reported as that field's error
		}
		field, err := r.node(o)
		if err != nil || field.class != "" {
			return nil, err
		}
		d, err := o.Dataset(path)
		if err != nil || !d.HoldsReferences() {
			return nil, err
		}
		columns = append(columns, d)
	}
	return columns, nil
}

func (r *reader73) emptyStructs(count int64) ([]any, error) {
	if err := cmp.Or(r.reserveUnbacked(saturate.Mul(count, budget.Container)), r.scope.CountValues(count)); err != nil {
		return nil, err
	}
	items := make([]any, count)
	for i := range items {
		items[i] = new(nested.Dict)
	}
	return items, nil
}

func (r *reader73) structs(items []any, g grid, n *node) (any, error) {
	if len(items) == 1 {
		return items[0], nil
	}
	note := shapeNote{kind: structKind, dims: g}
	if len(items) == 0 {
		for _, name := range n.fields {
			note.fields = append(note.fields, name)
		}
	}
	return r.unbackedList(items, note)
}
