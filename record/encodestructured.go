package record

import (
	"reflect"
	"time"

	"github.com/tensorio/tensorio/internal/core/dtype"
	"github.com/tensorio/tensorio/internal/tree/prepare"
	"github.com/tensorio/tensorio/record/internal/fields"
	"github.com/tensorio/tensorio/tensor"
)

// structured returns a slice of structs as a structured array, or nil if they hold
// more than numbers, text, times, and arrays and structs of those.
func (e *encoder) structured(rows reflect.Value) (*tensor.Tensor, error) {
	t := rows.Type().Elem()
	if !isRow(t) || e.isAdapted(t) || hasMethods(t, textMarshalerType) {
		return nil, nil
	}
	info, _ := structs.Of(t)
	described := make([]dtype.Field, len(info.Fields))
	columns := make([][]byte, len(info.Fields))
	size := 0
	for i, f := range info.Fields {
		column, err := e.column(rows, f)
		if column == nil || err != nil {
			return nil, err
		}
		columns[i], err = tensor.Bytes(column)
		if err != nil {
			return nil, err
		}
		described[i] = dtype.Field{Name: f.Saved, Type: dtype.Type(column.DType()), Offset: size}
		if shape := column.Shape(); len(shape) > 1 {
			described[i].Shape = shape[1:]
		}
		size += described[i].Count() * column.DType().Size()
	}
	record, err := dtype.RecordOf(size, described)
	if err != nil {
		return nil, err
	}
	data := make([]byte, 0, rows.Len()*size)
	for row := range rows.Len() {
		for _, column := range columns {
			width := len(column) / rows.Len()
			data = append(data, column[row*width:][:width]...)
		}
	}
	return tensor.FromBytes(tensor.DType(record), data, rows.Len())
}

// column returns one field of each row, or nil if a structured array cannot hold it.
func (e *encoder) column(rows reflect.Value, f fields.Field) (*tensor.Tensor, error) {
	column := reflect.MakeSlice(reflect.SliceOf(f.Type), rows.Len(), rows.Len())
	for i := range rows.Len() {
		v, err := rows.Index(i).FieldByIndexErr(f.Index)
		if err != nil {
			return nil, nil //nolint:nilerr // a nil embedded pointer: the rows are saved as dicts
		}
		column.Index(i).Set(v)
	}
	element, _ := prepare.Element(f.Type)
	switch {
	case f.Type == timeType:
		return tensor.FromTimes(column.Interface().([]time.Time))
	case f.Layout != nil, e.isAdapted(element), hasMethods(element, textMarshalerType):
		return nil, nil
	case f.Type.Kind() == reflect.Struct:
		return e.structured(column)
	case f.Type.Kind() == reflect.String:
		texts := make([]string, column.Len())
		for i := range texts {
			texts[i] = column.Index(i).String()
		}
		return tensor.FromStrings(texts)
	}
	a, ok, err := prepare.ArrayOf(column)
	if ok && err == nil && element == durationType {
		a, err = a.Reinterpret("timedelta64[ns]")
	}
	if !ok || err != nil {
		return nil, err
	}
	return (*tensor.Tensor)(a), nil
}
