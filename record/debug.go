package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/record/internal/keyspace"
	"github.com/tensorio/tensorio/tensor"
)

// writeDebug writes the table of the Debug option. For a call that fills no fields, uses is nil.
func (s *settings) writeDebug(space *keyspace.Space, uses []use) error {
	if s.debug == nil {
		return nil
	}
	w := tabwriter.NewWriter(s.debug, 0, 0, 2, ' ', 0)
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
	for i, leaf := range slices.Concat(space.Leaves, space.Hidden) {
		_, err := leaf.Resolve(s.scope)
		if err := cmp.Or(err, s.scope.Poll(int64(i))); err != nil {
			return err
		}
		var t use
		if uses != nil {
			t = uses[leaf.Index]
		}
		switch {
		case t.leaf == nil && leaf.Index >= len(space.Leaves) && !leaf.IsListedTensor():
		case uses == nil:
			rows(leaf, "-")
		case t.leaf == nil:
			rows(leaf, "(unused)")
		case t.at == nil:
			rows(leaf, "(the destination)")
		default:
			rows(leaf, t.at.String())
		}
	}
	for _, drop := range space.Dropped {
		if _, err := drop.Leaf.Resolve(s.scope); err != nil {
			return err
		}
		row(drop.Leaf, drop.Key, "(dropped)")
	}
	if err := w.Flush(); err != nil {
		return fmt.Errorf("writing the table of record.Debug: %w", err)
	}
	return nil
}
