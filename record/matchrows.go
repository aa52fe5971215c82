package record

import (
	"math"
	"reflect"
	"time"

	"github.com/tensorio/tensorio/internal/core/fault"
	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
	"github.com/tensorio/tensorio/tensor"
)

// isTable reports whether the keys below n are the columns of a table or a frame.
func isTable(n *node) bool { return walk.Tree.IsFrame(n.Container) }

func isInTable(n *node) bool { return n.Parent != nil && (isTable(n.Parent) || isInTable(n.Parent)) }

// takesRows reports whether n is a table, and t is a slice or an array of structs.
func takesRows(n *node, t reflect.Type) bool {
	return isListType(t) && isTable(n) && isRow(t.Elem()) && !isWrapper(t.Elem())
}

// isOnlyRow reports whether n is a column that is one string or None, and t is a list.
// MATLAB does not tell a string from an array of one.
func isOnlyRow(n *node, t reflect.Type) bool {
	if !isListType(t) || n.Parent == nil || !isTable(n.Parent) || !n.Scalar() {
		return false
	}
	_, isString := n.Leaf.Value.(string)
	return n.Leaf.Value == nil || isString && t.Elem().Kind() != reflect.Uint8
}

// rowsIn returns the length of a column.
func rowsIn(column *node) int {
	if a := column.Array(); a != nil && len(a.Shape()) > 0 {
		return a.Shape()[0]
	}
	if items, ok := nested.Items(column.Container); ok {
		return len(items)
	}
	return 1
}

// matchRows fills a struct for each row of a table. As for a structured array, a column needs no field.
func (m *objectMatcher) matchRows(n *node, s slot) error {
	info, _ := structs.Of(s.v.Type().Elem())
	count := -1
	for _, f := range info.Fields {
		for _, column := range m.find.field(n, info, &f) {
			if count >= 0 && rowsIn(column) != count {
				return fault.Shape("the column %s has %d rows, and another has %d", fault.Quote(column.KeyBelow(n)), rowsIn(column), count)
			}
			count = rowsIn(column)
		}
	}
	count = max(count, 0)
	if s.v.Kind() == reflect.Array && count != s.v.Len() {
		return fault.Shape("%d rows do not fit %v", count, s.v.Type())
	}
	rows, err := m.place.makeList(s, count)
	if err != nil {
		return err
	}
	var columns []reflect.Value
	_, uses, _ := m.trial(func() { columns = m.matchColumns(n, s) })
	m.problems.noteUnusedColumns(n, uses)
	m.place.atCommit(func() {
		for i := range count { // by row, so that each is brought into the cache once
			row := rows.v.Index(i)
			for field, column := range columns {
				if column.IsValid() && i < column.Len() {
					setCell(row.FieldByIndex(info.Fields[field].Index), column.Index(i))
				}
			}
		}
	})
	return m.uses.each(n, s, nil)
}

// isNullable reports whether t is a pointer to a number, a bool or a time.
func isNullable(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && (t.Elem().Kind() <= reflect.Complex128 || t.Elem() == reflect.TypeFor[time.Time]())
}

// setCell sets a field of a row. A pointer to the cell's type is nil for NaN and NaT.
func setCell(field, cell reflect.Value) {
	switch {
	case field.Type() == cell.Type():
		field.Set(cell)
	case cell.CanFloat() && math.IsNaN(cell.Float()),
		cell.Type() == reflect.TypeFor[time.Duration]() && cell.Int() == int64(tensor.NaT),
		cell.Kind() == reflect.Struct && cell.IsZero():
		field.SetZero()
	default:
		field.Set(cell.Addr())
	}
}
