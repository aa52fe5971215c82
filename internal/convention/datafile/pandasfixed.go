package datafile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/python/classes/numpy"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// In pandas' fixed format, each index and each block of columns is an array of its own.

func (r frameReader) fixedSeries() *nested.Dict {
	series := r.newFrame(r.fixedIndex("index"))
	for _, column := range r.fixedBlock(r.group.child("values"), 1) {
		series.Set(pandas.ValuesKey, column)
	}
	return series
}

func (r frameReader) fixedFrame() *nested.Dict {
	frame, columns := r.newFrame(r.fixedIndex("axis1")), blocks{}
	count, _ := r.attribute(r.group, "nblocks").(int64)
	for i := int64(0); i < count && r.Err == nil; i++ {
		labels := r.fixedLabels(fmt.Sprintf("block%d_items", i))
		columns.add(r, labels, r.fixedBlock(r.group.child(fmt.Sprintf("block%d_values", i)), len(labels)))
	}
	columns.moveTo(r, frame, r.fixedLabels("axis0"))
	return frame
}

// fixedIndex returns the labels of the rows. A MultiIndex has levels and codes, as in a pickle.
func (r frameReader) fixedIndex(key string) any {
	levels, codes := r.fixedLevels(key)
	if codes == nil {
		return r.fixedLevel(r.group.child(key))
	}
	return nested.NewDict(nested.Entry{Key: "levels", Value: numbered(levels)}, nested.Entry{Key: "codes", Value: numbered(codes)})
}

// numbered is like a list, which could not hold a value that is still unread.
func numbered(values []any) *nested.Dict {
	d := new(nested.Dict)
	for i, v := range values {
		d.Set(strconv.Itoa(i), v)
	}
	return d
}

func (r frameReader) fixedLabels(key string) (labels []any) {
	levels, codes := r.fixedLevels(key)
	if codes == nil {
		return r.labels(r.fixedLevel(r.group.child(key)))
	}
	for i := 0; i < len(levels) && r.Check(r.file.count(codes[i], budget.Tensor)); i++ {
		picked := r.Integers(codes[i])
		if i == 0 {
			labels = make([]any, len(picked))
		}
		r.AddLevel(labels, r.labels(levels[i]), picked)
	}
	return labels
}

// fixedLevels returns the parts of a MultiIndex, and none for another index.
func (r frameReader) fixedLevels(key string) (levels, codes []any) {
	count, _ := r.attribute(r.group, key+"_nlevels").(int64)
	for i := int64(0); i < count && r.Err == nil; i++ {
		levels = append(levels, r.fixedLevel(r.group.child(fmt.Sprint(key, "_level", i))))
		codes = append(codes, r.fixedArray(r.group.child(fmt.Sprint(key, "_label", i))))
	}
	return levels, codes
}

func (r frameReader) fixedLevel(n *Node) any {
	if r.holdsObjects(n) {
		return r.later(false, func(r frameReader) any { return r.fixedObjects(n) })
	}
	return r.index(r.fixedArray(n), r.text(n, "kind"), r.attribute(n, "freq"))
}

func (r frameReader) holdsObjects(n *Node) bool {
	pickled, err := r.file.holdsPickles(n)
	return r.Check(err) && pickled
}

// fixedObjects returns the array of objects that n has as one pickle.
func (r frameReader) fixedObjects(n *Node) *nested.List {
	objects, err := r.file.objects(n)
	var list *nested.List
	if r.Check(err) && len(objects) == 1 {
		list, _ = objects[0].(*nested.List)
	}
	r.Expect(list != nil)
	return list
}

// fixedArray returns n's tensor. An empty one is stored as a dummy, with its shape and dtype in attributes.
func (r frameReader) fixedArray(n *Node) *tensor.Tensor {
	if !r.Expect(n != nil) {
		return nil
	}
	t, isTensor := n.Value.(*tensor.Tensor)
	name := r.text(n, "value_type")
	if shape := lengths(r.attribute(n, "shape")); slices.Contains(shape, 0) {
		d, err := tensor.ParseDType(name)
		switch {
		case strings.HasPrefix(name, "datetime64"):
			d = tensor.Int64
		case err != nil || d.Size() == 0:
			d = "S1"
		}
		t = r.tensor(tensor.FromBytes(d, nil, shape...))
	} else if !r.Expect(isTensor) || !r.Check(t.Err()) {
		return nil
	} else if n.BitFields {
		name = "bool"
	}
	return r.typed(t, name)
}

// fixedBlock returns the columns of a block.
func (r frameReader) fixedBlock(n *Node, count int) (columns []any) {
	transposed := slices.Equal(numbers(r.attribute(n, "transposed")), []float64{1}) || r.attribute(n, "transposed") == true
	if r.holdsObjects(n) {
		return r.objectColumns(n, count, transposed)
	}
	block := r.fixedArray(n)
	if r.Err == nil && !transposed && len(block.Shape()) == 2 {
		block = r.tensor(block.Permute(1, 0))
	}
	for _, column := range r.split(block, count) {
		columns = append(columns, r.column(column, "", defaultMissing))
	}
	return columns
}

func (r frameReader) objectColumns(n *Node, count int, transposed bool) []any {
	block := r.later(false, func(r frameReader) any { return r.fixedObjects(n) })
	columns := make([]any, count)
	for i := range columns {
		columns[i] = r.later(false, func(r frameReader) any {
			list, _ := r.now(block).(*nested.List)
			if r.Err != nil {
				return nil
			}
			return nested.NewList(r.objectColumn(list, i, count, transposed)...)
		})
	}
	return columns
}

func (r frameReader) objectColumn(block *nested.List, i, count int, transposed bool) (column []any) {
	switch {
	case numpy.ObjectRank(block) != 2:
		r.Expect(count == 1)
		return block.Items
	case transposed && r.Check(r.file.scope.Reserve(budget.Item*int64(len(block.Items)))):
		for _, row := range block.Items {
			if cells, _ := nested.Items(row); r.Expect(len(cells) == count) {
				column = append(column, cells[i])
			}
		}
	case r.Expect(len(block.Items) == count):
		column, _ = nested.Items(block.Items[i])
	}
	return column
}
