package datafile

import (
	"cmp"
	"slices"

	"github.com/tensorio/tensorio/internal/core/budget"
	"github.com/tensorio/tensorio/internal/python/classes/pandas"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// In pandas' table format, the index and each block of columns is a field of one array of records.

// dropSearchIndex removes what PyTables can make again, and which a save would spoil, since it does not keep chunks.
func dropSearchIndex(n *Node) {
	const name = "_i_table"
	if index := n.child(name); index != nil && isPandas(n) {
		n.Children.Delete(name)
		for _, column := range index.children() {
			for _, part := range column.children() {
				part.untrack()
			}
		}
	}
}

func (r frameReader) table() *nested.Dict {
	table := r.group.child("table")
	info, _ := r.attribute(r.group, "info").(*nested.Dict)
	frequency, _ := nested.Lookup(info, "index.freq")
	frame := r.newFrame(r.index(r.field(table, "index"), r.text(table, "index_kind"), frequency))
	columns := blocks{}
	fields, _ := nested.Items(r.attribute(r.group, "values_cols"))
	for _, field := range fields {
		name, _ := field.(string)
		labels := r.Labels(r.attribute(table, name+"_kind"))
		columns.add(r, labels, r.tableBlock(table, name, len(labels)))
	}
	order, _ := nested.Lookup(r.attribute(r.group, "non_index_axes"), "0.1")
	labels := r.Labels(order)
	if r.group.text(pandasKey) == "series_table" {
		labels = r.nameSeries(columns, labels)
	}
	columns.moveTo(r, frame, labels)
	return frame
}

// nameSeries renames the last column, which has the series' values. Any others are the levels of its index.
func (r frameReader) nameSeries(columns blocks, labels []any) []any {
	if !r.Expect(len(labels) > 0) {
		return nil
	}
	last := len(labels) - 1
	values := columns[nested.Repr(labels[last])]
	delete(columns, nested.Repr(labels[last]))
	columns.add(r, []any{pandas.ValuesKey}, values)
	return append(slices.Clone(labels[:last]), pandas.ValuesKey)
}

func (r frameReader) field(table *Node, name string) *tensor.Tensor {
	if !r.Expect(table != nil) {
		return nil
	}
	records, isTensor := table.Value.(*tensor.Tensor)
	if !r.Expect(isTensor) || !r.Check(records.Err()) {
		return nil
	}
	field, err := records.Field(name)
	r.Expect(err == nil)
	return field
}

// tableBlock returns the columns of a field.
func (r frameReader) tableBlock(table *Node, field string, count int) (columns []any) {
	name := r.text(table, field+"_dtype")
	missing := cmp.Or(r.text(r.group, "nan_rep"), defaultMissing)
	for _, column := range r.split(r.typed(r.field(table, field), name), count) {
		if r.text(table, field+"_meta") == "category" {
			columns = append(columns, r.categorical(column, field))
		} else {
			columns = append(columns, r.column(column, name, missing))
		}
	}
	return columns
}

// categorical looks codes up in the series meta/FIELD/meta. A column with no categories has none.
func (r frameReader) categorical(codes any, field string) any {
	var categories any = nested.NewList()
	if meta := r.group.child("meta").child(field).child("meta"); meta != nil {
		inner := frameReader{r.Builder, r.file, meta}
		table := meta.child("table")
		name := inner.text(table, "values_dtype")
		categories = inner.column(inner.typed(inner.field(table, "values"), name), name, "\x00") // no category is missing
	}
	_, isTensor := categories.(*tensor.Tensor)
	return r.later(isTensor, func(r frameReader) any {
		if !r.Check(r.file.count(codes, budget.Item)) {
			return nil
		}
		return r.Categorical(codes, r.now(categories))
	})
}
