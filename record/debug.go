package record

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// writeDebug writes the table of the Debug option.
func (p *planner) writeDebug(uses []use) error {
	if p.debug == nil {
		return nil
	}
	w := tabwriter.NewWriter(p.debug, 0, 0, 2, ' ', 0)
	row := func(leaf *keyspace.Leaf, key, field string) {
		dtype, shape := "-", "-"
		if t, _ := leaf.Value.(*tensor.Tensor); t == nil {
			dtype = fmt.Sprintf("%.40s", nested.Describe(leaf.Value))
		} else if t.Err() == nil {
			dtype = t.DType().String()
			shape = fmt.Sprint(t.Shape())
		}
		cells := []string{leaf.FileKey(), key, dtype, shape, field}
		for i, cell := range cells {
			cells[i] = fault.Printable(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	rows := func(leaf *keyspace.Leaf, field string) {
		for _, source := range leaf.Sources() {
			row(source, leaf.Node.Key(), field)
		}
	}
	fmt.Fprintln(w, "IN THE FILE\tKEY\tDTYPE\tSHAPE\tFIELD")
	for _, leaf := range slices.Concat(p.space.Leaves, p.space.Hidden) {
		switch t := uses[leaf.Index]; {
		case t.leaf == nil && leaf.Index >= len(p.space.Leaves) && !leaf.IsListedTensor():
		case t.leaf == nil:
			rows(leaf, "(unused)")
		case t.at == nil:
			rows(leaf, "(the destination)")
		default:
			rows(leaf, t.at.String())
		}
	}
	for _, drop := range p.space.Dropped {
		row(drop.Leaf, drop.Key, "(dropped)")
	}
	if err := w.Flush(); err != nil {
		return fmt.Errorf("writing the table of record.Debug: %w", err)
	}
	return nil
}
