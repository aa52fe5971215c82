package matfile

import (
	"slices"
	"strings"

	"github.com/tensorio/tensorio/internal/tree/walk"
	"github.com/tensorio/tensorio/nested"
)

// table returns the columns by name, after any names of the rows.
func (r *resolver) table(properties *nested.Dict) (any, bool) {
	more := field(properties, "props")
	names := r.trueNames(field(properties, "varnames"), more, "VariableNames", "Original")
	axes := r.trueNames(field(more, "DimensionNames"), more, "DimensionNames", "Original")
	var labels any
	if rows := field(properties, "rownames"); !isEmpty(rows) {
		labels = rows
	}
	return r.columns(tableClass, field(properties, "data"), names, labels, axes, []nested.Entry{
		{Key: "Description", Value: field(more, "Description")},
		{Key: "VariableDescriptions", Value: field(more, "VariableDescriptions")},
		{Key: "VariableUnits", Value: field(more, "VariableUnits")},
		{Key: "UserData", Value: field(more, "UserData")},
	})
}

// timetable returns the columns by name, after the times of the rows.
func (r *resolver) timetable(properties *nested.Dict) (any, bool) {
	if saved, ok := field(properties, "any").(*nested.Dict); ok {
		properties = saved
	}
	names := r.trueNames(field(properties, "varNames"), properties, "VarNames", "Orig")
	axes := r.trueNames(field(properties, "dimNames"), properties, "DimNames", "Orig")
	times := r.rowTimes(field(properties, "rowTimes"), field(properties, "numRows"))
	more := field(properties, "arrayProps")
	return r.columns(timetableClass, field(properties, "data"), names, times, axes, []nested.Entry{
		{Key: "Description", Value: field(more, "Description")},
		{Key: "VariableDescriptions", Value: field(properties, "varDescriptions")},
		{Key: "VariableUnits", Value: field(properties, "varUnits")},
		{Key: "UserData", Value: field(more, "UserData")},
	})
}

// trueNames returns the names that MATLAB shows. If older releases could not have them,
// then usual has stand-ins, and a flag in s, such as useVarNamesOrig, points to another field.
func (r *values) trueNames(usual, s any, stem, suffix string) any {
	for _, name := range []string{stem + "2048", stem + suffix} {
		if !r.isTrue(field(s, "use"+name)) {
			continue
		}
		if names := field(s, name); names != nil {
			return names
		}
		return field(s, strings.ToLower(name[:1])+name[1:])
	}
	return usual
}

// columns makes the dict of a table. The labels of its rows, if it has any, go under the name
// of its first axis, as in MATLAB. The descriptions that are not empty become its attributes.
func (r *values) columns(class string, data, names, labels, axes any, descriptions []nested.Entry) (any, bool) {
	items, hasData := nested.Items(data)
	if !hasData || names == nil {
		return nil, false
	}
	var keys []any
	for _, name := range r.texts(names) {
		keys = append(keys, name)
	}
	if labels != nil {
		key := "@index" // an old table may have no name for the axis, or a column of that name
		if axes, _ := nested.Items(axes); len(axes) > 0 {
			if name, ok := axes[0].(string); ok && !slices.Contains(keys, any(name)) {
				key = name
			}
		}
		keys = slices.Insert(keys, 0, any(key))
		items = slices.Concat([]any{labels}, items[:min(len(items), len(keys))])
	}
	d := r.dict(class, keys, items)
	d.Origin.Class = walk.Frame
	descriptions = slices.DeleteFunc(descriptions, func(e nested.Entry) bool { return isEmpty(e.Value) })
	if len(descriptions) > 0 {
		d.Origin.State = nested.NewDict(descriptions...)
	}
	return d, true
}

func isEmpty(v any) bool {
	items, isList := nested.Items(v)
	return v == nil || v == "" || isList && len(items) == 0 || arrayOf(v) != nil && arrayOf(v).Count() == 0
}
